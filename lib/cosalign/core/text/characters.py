"""What each character is to the tokeniser."""

from __future__ import annotations

import unicodedata
from functools import cache
from typing import Any

import numpy as np

from cosalign.core.runtime.arrays import Array
from cosalign.core.runtime.jit import inlined

SPACE, WORD, MARK, SIGN, IDEOGRAPH, UNSPACED = range(6)
CODE_POINTS = 0x110000

# Han and kana; then Thai, Lao, Tibetan, Myanmar and Khmer, whose letters say less, so longer runs are taken.
_IDEOGRAPHS = ((0x3005, 0x3007), (0x3040, 0x30FF), (0x31F0, 0x31FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF))
_UNSPACED = ((0x0E00, 0x0FFF), (0x1000, 0x109F), (0x1780, 0x17FF))
UNSPACED_RUN = r"^[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]\pM*\pL"
_SKIN_TONES = range(0x1F3FB, 0x1F400)


def _class_of(code: int) -> int:
    char = chr(code)
    category = unicodedata.category(char)
    if category[0] == "Z" or category in ("Cc", "Cs") or code == 0x200B:
        return SPACE
    if category[0] == "M" or category == "Cf" or code in _SKIN_TONES or code in (0xFF9E, 0xFF9F):
        return MARK
    if category[0] not in "LN":
        return SIGN
    if category != "Nd":
        if any(lo <= code <= hi for lo, hi in _IDEOGRAPHS) or 0xFF66 <= code <= 0xFF9D:
            return IDEOGRAPH
        if any(lo <= code <= hi for lo, hi in _UNSPACED):
            return UNSPACED
    return WORD


@cache
def _unicode_classes() -> Array:
    classes = np.full(CODE_POINTS, SIGN, np.uint8)
    classes[:0x20000] = [_class_of(code) for code in range(0x20000)]
    classes[0x20000:0x40000] = IDEOGRAPH
    classes[0xE0000:0xE1000] = MARK
    return classes


def class_runs(word_chars: str = "") -> Array:
    """Rows of (first code point, class). A model stores them, so a newer Unicode never changes its tokens."""
    classes = _unicode_classes().copy()
    if set(word_chars) & set("'’"):
        word_chars += "'’"
    classes[[ord(char) for char in word_chars if classes[ord(char)] == SIGN]] = WORD
    starts = np.append(0, np.flatnonzero(np.diff(classes)) + 1)
    return np.stack([starts, classes[starts]], axis=1).astype(np.int32)


def expand_runs(runs: Array) -> Array:
    return np.repeat(runs[:, 1].astype(np.uint8), np.diff(runs[:, 0], append=CODE_POINTS))


@inlined
def decode(data: Array, i: int, stop: int) -> tuple[int, int]:
    """The code point at byte `i` and its length; a space where the bytes are cut short or out of range."""
    lead = np.int64(data[np.uint64(i)])
    size = 1 if lead < 0xC0 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code: Any = lead
    if lead >= 0x80:
        if size == 1 or i + size > stop:
            code = 32
            size = 1
        else:
            # Of a continuation byte, this leaves six bits. Of any other, it leaves more.
            seen = following = np.int64(data[np.uint64(i + 1)] ^ 0x80)
            code = (lead & (0x7F >> size)) << 6 | following
            if size > 2:
                following = np.int64(data[np.uint64(i + 2)] ^ 0x80)
                seen |= following
                code = code << 6 | following
                if size > 3:
                    following = np.int64(data[np.uint64(i + 3)] ^ 0x80)
                    seen |= following
                    code = code << 6 | following
            if seen > 0x3F or code > 0x10FFFF:
                code = 32
    return code, size
