"""The folding of a word's spellings into one."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array, Strings, Utf8, frozen, make_strings, offsets_of, string_buffers
from cosalign.core.runtime.jit import bare_kernel
from cosalign.core.text.characters import decode

_MOST_BYTES = 8  # that a table turns one character into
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


@bare_kernel
def _rewrite_simple(data: Array, bounds: Array, changed: Array, lengths: Array, out: tuple[Array, Array, Array]) -> int:
    """`changed[code]` packs the `lengths[code]` bytes that a character becomes; -1 if it cannot be changed alone.

    `out` is the words' new bytes and offsets, and which words have such a character. Returns how many do.
    """
    new_data, offsets, is_hard = out
    at = 0
    hard_words = 0
    for word in range(len(is_hard)):
        i = bounds[word]
        stop = bounds[word + 1]
        while i < stop:
            code, size = decode(data, i, stop)
            if code < len(lengths) and lengths[np.uint64(code)] >= 0 and (code != 32 or data[i] == 32):
                packed = changed[np.uint64(code)]
                for j in range(_MOST_BYTES):
                    new_data[np.uint64(at + j)] = packed >> np.uint64(8 * j)
                at += lengths[np.uint64(code)]
            elif 0x4E00 <= code <= 0x9FFF:
                for j in range(3):
                    new_data[np.uint64(at + j)] = data[np.uint64(i + j)]
                at += 3
            else:
                is_hard[word] = True
                hard_words += 1
                break
            i += size
        offsets[word + 1] = at
    return hard_words


class Rewriter:
    """A change of spelling that leaves the common Chinese characters alone.

    In most scripts, a character that combines with no other changes alike wherever it stands, so a table does it.
    Only other words go through Python.
    """

    _SIMPLE = (
        *range(0x700),
        *range(0x1E00, 0x2070),
        *range(0x3000, 0x3099),
        *range(0x30A0, 0x3100),
        *range(0xFF01, 0xFF5F),
    )

    def __init__(self, change: Callable[[str], str]) -> None:
        self._change = change

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        characters = [char for char in map(chr, self._SIMPLE) if unicodedata.category(char)[0] != "M" and char != "\n"]
        results = self._change("\n".join(characters)).encode().split(b"\n")
        codes = np.array([ord(char) for char in characters])
        sizes = np.array([len(result) for result in results])
        changed = np.zeros(self._SIMPLE[-1] + 1, np.uint64)
        changed[codes] = np.array(results, f"S{_MOST_BYTES}").view("<u8")
        lengths = np.full(len(changed), -1, np.int8)
        lengths[codes] = np.where(sizes <= _MOST_BYTES, sizes, -1)
        return changed, lengths

    def utf8(self, words: Strings | Utf8) -> Utf8:
        data, bounds = string_buffers(words)
        new_data = np.empty(_MOST_BYTES * (bounds[-1] - bounds[0] + 1), np.uint8)
        offsets = np.zeros(len(bounds), np.int64)
        is_hard = np.zeros(len(bounds) - 1, np.bool_)
        if not _rewrite_simple(data, bounds, *self._table, (new_data, offsets, is_hard)):
            return Utf8(frozen(new_data[: offsets[-1]]), offsets)
        hard = np.flatnonzero(is_hard)
        rewritten = rewrite(make_strings(data, bounds).take(hard), self._change)
        order = np.arange(len(is_hard))
        order[hard] = len(is_hard) + np.arange(len(hard))
        return string_buffers(pa.concat_arrays([make_strings(new_data, offsets), rewritten]).take(order))

    def __call__(self, words: Strings) -> Strings:
        return make_strings(*self.utf8(words))


# NFKC, without invisible characters.
normalise = Rewriter(lambda text: unicodedata.normalize("NFKC", text.translate(_PLAIN)))


def lower(words: Strings) -> Strings:
    return rewrite(words, str.lower)


# NFKC in lower case, with one form of each quote, dash and digit, and no optional vowel points.
fold = Rewriter(lambda text: unicodedata.normalize("NFKC", text).casefold().translate(_FOLDED))
