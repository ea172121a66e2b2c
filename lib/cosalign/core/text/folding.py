"""The folding of a word's spellings into one."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, make_strings, offsets_of, string_buffers
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.characters import decode

_INVISIBLE = (0xAD, 0x34F, 0x61C, *range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x2060, 0x206A), 0xFEFF)
_SELECTORS = range(0xFE00, 0xFE10)
# Hebrew and Arabic vowel points and the Arabic stretching stroke: writers may leave them all out.
_POINTS = (*range(0x591, 0x5BE), 0x5BF, 0x5C1, 0x5C2, 0x5C4, 0x5C5, 0x5C7, 0x640, *range(0x64B, 0x653), 0x670)
_ZEROS = (0x660, 0x6F0, *range(0x966, 0xE00, 0x80), 0xE50, 0xED0, 0xF20, 0x1040, 0x17E0)
_PLAIN: dict[int, str | None] = dict.fromkeys((*_INVISIBLE, *_SELECTORS))
_FOLDED = _PLAIN | dict.fromkeys(_POINTS) | {zero + n: str(n) for zero in _ZEROS for n in range(10)}
for _plain, _variants in {
    "'": "‘’‚‛ʼ",
    '"': "“”„‟«»「」『』",
    "-": "‐‑‒–—―−",
    ".": "。।۔",
    ",": "、،",
    "?": "؟",
}.items():
    _FOLDED |= dict.fromkeys(map(ord, _variants), _plain)


def rewrite(words: Strings, change: Callable[[str], str]) -> Strings:
    """Apply `change` to all words as one string, which makes no Python object per word. Words hold no line feed."""
    if not len(words):
        return pa.array([], pa.large_string())
    data, offsets = string_buffers(words)
    lined = np.insert(data[offsets[0] : offsets[-1]], offsets[1:] - offsets[0], 10)
    changed = np.frombuffer(change(lined.tobytes().decode("utf-8", "replace")).encode(), np.uint8)
    breaks = changed == 10
    return make_strings(changed[~breaks], offsets_of(np.diff(np.flatnonzero(breaks), prepend=-1) - 1))


@kernel
def _rewrite_simple(data: Array, bounds: Array, changed: Array, lengths: Array) -> tuple[Array, Array, Array]:
    """`changed[code]` holds the `lengths[code]` bytes that a character becomes; -1 if it cannot be changed alone.

    Returns the words' new bytes and offsets, and which words have such a character.
    """
    out = np.empty(changed.shape[1] * (bounds[-1] - bounds[0] + 1), np.uint8)
    offsets = np.zeros(len(bounds), np.int64)
    is_hard = np.zeros(len(bounds) - 1, np.bool_)
    at = 0
    for word in range(len(is_hard)):
        i = bounds[word]
        while i < bounds[word + 1]:
            code, size = decode(data, i, bounds[word + 1])
            if 0x4E00 <= code <= 0x9FFF:
                for j in range(size):
                    out[at + j] = data[i + j]
                at += size
            elif code < len(lengths) and lengths[code] >= 0 and (code != 32 or data[i] == 32):
                for j in range(changed.shape[1]):
                    out[at + j] = changed[code, j]
                at += lengths[code]
            else:
                is_hard[word] = True
                break
            i += size
        offsets[word + 1] = at
    return out[:at], offsets, is_hard


class Rewriter:
    """A change of spelling that leaves the common Chinese characters alone.

    In Latin, Greek and Cyrillic, a character without combining marks changes alike wherever it stands, so a table
    does it. Only other words go through Python.
    """

    _SIMPLE = (*range(0x530), *range(0x1E00, 0x2070), *range(0x3000, 0x3020))
    _MOST_BYTES = 4

    def __init__(self, change: Callable[[str], str]) -> None:
        self._change = change

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        characters = [char for char in map(chr, self._SIMPLE) if unicodedata.category(char)[0] != "M" and char != "\n"]
        results = self._change("\n".join(characters)).encode().split(b"\n")
        codes = np.array([ord(char) for char in characters])
        sizes = np.array([len(result) for result in results])
        changed = np.zeros((self._SIMPLE[-1] + 1, self._MOST_BYTES), np.uint8)
        changed[codes] = np.array(results, f"S{self._MOST_BYTES}").view(np.uint8).reshape(len(codes), -1)
        lengths = np.full(len(changed), -1, np.int8)
        lengths[codes] = np.where(sizes <= self._MOST_BYTES, sizes, -1)
        return changed, lengths

    def __call__(self, words: Strings) -> Strings:
        data, offsets, is_hard = _rewrite_simple(*string_buffers(words), *self._table)
        simple = make_strings(data, offsets)
        if not is_hard.any():
            return simple
        return pc.replace_with_mask(simple, is_hard, rewrite(words.filter(is_hard), self._change))


# NFKC, without invisible characters.
normalise = Rewriter(lambda text: unicodedata.normalize("NFKC", text.translate(_PLAIN)))


def lower(words: Strings) -> Strings:
    return rewrite(words, str.lower)


# NFKC in lower case, with one form of each quote, dash and digit, and no optional vowel points.
fold = Rewriter(lambda text: unicodedata.normalize("NFKC", text).casefold().translate(_FOLDED))
