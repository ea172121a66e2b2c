"""What each character is to the tokeniser, and the folding of a word's spellings into one."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, make_strings, offsets_of, string_buffers

SPACE, WORD, MARK, SIGN, IDEOGRAPH, UNSPACED = range(6)
CODE_POINTS = 0x110000

# Han and kana; then Thai, Lao, Tibetan, Myanmar and Khmer, whose letters say less, so longer runs are taken.
_IDEOGRAPHS = ((0x3005, 0x3007), (0x3040, 0x30FF), (0x31F0, 0x31FF), (0x3400, 0x9FFF), (0xF900, 0xFAFF))
_UNSPACED = ((0x0E00, 0x0FFF), (0x1000, 0x109F), (0x1780, 0x17FF))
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


def rewrite_non_ascii(words: Strings, change: Callable[[str], str]) -> Strings:
    """For a change that leaves ASCII and the common Chinese characters alone."""
    words = words.cast(pa.large_string())
    others = pc.invert(pc.or_(pc.string_is_ascii(words), pc.match_substring_regex(words, "^[\u4e00-\u9fff]+$")))
    return pc.replace_with_mask(words, others, rewrite(words.filter(others), change))


def normalise(words: Strings) -> Strings:
    """NFKC, without invisible characters."""
    return rewrite_non_ascii(words, lambda text: unicodedata.normalize("NFKC", text.translate(_PLAIN)))


def lower(words: Strings) -> Strings:
    return rewrite(words, str.lower)


def fold(words: Strings) -> Strings:
    """NFKC in lower case, with one form of each quote, dash and digit, and no optional vowel points."""
    return rewrite_non_ascii(
        pc.ascii_lower(words), lambda text: unicodedata.normalize("NFKC", text).casefold().translate(_FOLDED)
    )
