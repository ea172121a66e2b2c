"""A sentence's length as part of its vector.

Translations have similar lengths, but scaling a vector to unit length forgets that. So a learned model's last few
values are waves of the logarithm of the length, whose product between two sentences falls as their lengths part.
"""

from __future__ import annotations

import math

import numpy as np
import pyarrow.compute as pc

from cosalign.core.embed.pooling import scale_to_unit
from cosalign.core.runtime.arrays import Array, Strings, Utf8, holds, string_buffers
from cosalign.core.runtime.jit import bare_kernel, kernel
from cosalign.core.text.characters import IDEOGRAPH, decode
from cosalign.core.text.vocabulary import Vocabulary

VALUES = 4
_FREQUENCIES = (1.2, 2.6)
_AMPLITUDE = 0.22
# How many letters of English a character stands for, from Chinese, Japanese and Korean training pairs.
_LETTERS_A_CHARACTER = {r"^\p{Han}": 3.4, r"^[\p{Hiragana}\p{Katakana}]": 1.5, r"^\p{Hangul}": 2.3}
_SHORTEST = 5.0  # added to every length, since short sentences vary most


@bare_kernel
def _sizes(data: Array, bounds: Array, classes: Array, out: Array) -> None:
    for word in range(len(out)):
        i = bounds[word]
        size = 0
        unspaced = 0
        while i < bounds[word + 1]:
            code, step = decode(data, i, bounds[word + 1])
            i = i + step
            size = size + 1
            unspaced = unspaced + (classes[code] >= IDEOGRAPH)
        out[word] = size + 1 if unspaced == 0 else size if unspaced == 1 else 0


def word_sizes(words: Strings | Utf8, classes: Array) -> Array:
    """Of folded words, with the space. A run of unspaced characters has none: each of them is a token too."""
    data, bounds = string_buffers(words)
    sizes = np.empty(len(bounds) - 1, np.float32)
    _sizes(data, bounds, classes, sizes)
    return sizes


@kernel
def log_lengths(sizes: Array, rows: Array, offsets: Array) -> Array:
    # A running total, because a loop over one text would gather its sizes with slow instructions.
    totals = np.empty(offsets[-1] - offsets[0] + 1, np.int64)
    total = totals[0] = np.int64(0)
    for t, row in enumerate(rows[offsets[0] : offsets[-1]]):
        total = totals[t + 1] = total + np.int64(sizes[np.uint32(row)])
    out = np.empty(len(offsets) - 1)
    for i in range(len(out)):
        out[i] = math.log(np.float32(_SHORTEST + totals[offsets[i + 1] - offsets[0]] - totals[offsets[i] - offsets[0]]))
    return out


@bare_kernel
def add_lengths(vectors: Array, logs: Array) -> None:
    """Overwrite each row's last values, and make it of unit length. A zero row stays zero."""
    share = 1 / math.sqrt(1 + len(_FREQUENCIES) * _AMPLITUDE**2)
    for i in range(len(vectors)):
        row = vectors[i]
        amplitude = _AMPLITUDE * share if scale_to_unit(row[:-VALUES], share) else 0.0
        for n, frequency in enumerate(_FREQUENCIES):
            row[len(row) - VALUES + 2 * n] = amplitude * math.cos(np.float32(frequency * logs[i]))
            row[len(row) - VALUES + 2 * n + 1] = amplitude * math.sin(np.float32(frequency * logs[i]))


def length_by_script(vocabulary: Vocabulary) -> float:
    """All that can be told with no pair to measure: the logarithm of a text's length over its length in letters."""
    common = vocabulary.head(5000)
    lengths = pc.utf8_length(common.words).to_numpy()
    is_unspaced = holds(common.words, r"^[\p{Han}\p{Hiragana}\p{Katakana}]")
    sizes = common.counts * np.where(is_unspaced, lengths == 1, lengths + 1)
    extra = sum(
        (letters - 1) * sizes[holds(common.words, script)].sum() for script, letters in _LETTERS_A_CHARACTER.items()
    )
    return -math.log(1 + extra / max(1, sizes.sum()))
