"""Where a paragraph's sentences end, or may end, in any script.

The frequent matches keep the GIL (`concurrent=False`), since handing it to another thread takes longer than they do.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex
import sentencex

from cosalign.core.text.breaks import Break

LONGEST_SENTENCE = 1500  # characters; text that runs on for longer is cut at a space

_STOPS = r"\p{Sentence_Terminal}…\u0f0d-\u0f12"  # Unicode does not count the Tibetan shad, which also ends clauses
_STOP = regex.compile(
    rf"""
    (?P<stop>
        [{_STOPS};\u037e:|፡]
        # Signs that are stops only in some scripts, or that keyboards make people type for one.
        (?<=[{_STOPS}\u037e] | \p{{Greek}}\pM*; | \p{{Armenian}}: | [\u0900-\u0b7f]\ ?\| | ፡፡)
        (?:[{_STOPS}|] | \ \.(?!\w) | ល។)*
    )
    (?:
        (?P<closers>(?:[\p{{Pe}}\p{{Pf}}\p{{Pi}}"'⁰¹²³⁴-⁹] | \s[»›](?!\w) | \[\d+\])*+) (?P<space>\s+)
        | (?P<closers>[\p{{Pe}}\p{{Pf}}]*+) (?P<space>)
    )
    (?=[^\s,;:，、] (?<![{_STOPS}]) | \.\.\. | …)
    """,
    regex.VERBOSE,
)
_WORD_BEFORE = regex.compile(r"(?r)[\pL\pM\pN.\u200c\u200d]*")
_WORD_AFTER = regex.compile(r"[\pP\s]{0,4}(\w?)(\.?)")
_ORDINAL = regex.compile(r"(\d+\.)*\d{1,3}|[IVX]{2,5}")
_SMALL_LETTER = regex.compile(r"(?!\p{Georgian})\p{Ll}")  # Georgian starts its sentences with them
_THAI = r"\u0e01-\u0e4e\u0e81-\u0ece"  # and Lao: a space ends a sentence or a phrase, and sets off numbers and names
_HAS_THAI = regex.compile(f"[{_THAI}]")
_THAI_SPACE = regex.compile(
    rf"""(?<=[{_THAI}][\p{{Pf}}"']?)\s+(?![\sๆໆฯ(\d])|\s+(?=[\p{{Pi}}"']?[{_THAI}](?<![ๆໆฯ]))"""
)
_BETWEEN_THAI = regex.compile(rf"""(?<=[{_THAI}\p{{Pf}}"'](?<![ๆໆฯ]))\s+[{_THAI}\p{{Pi}}"']""")

_Place = tuple[int, int, Break]  # where a piece stops, and where the next starts


@lru_cache(1 << 16)
def _is_abbreviation(word: str, code: str) -> bool:
    """By sentencex's lists. It is shown only the word, since it never splits a quotation."""
    return len(word) < 12 and len(sentencex.segment(code, f"and {word}. Xavier came")) == 1


def _after_full_stop(word: str, is_first: bool, following: regex.Match[str], code: str) -> Break | None:
    """`is_first`: whether the word starts its sentence."""
    letter, is_initial = following[1], bool(following[2])
    if _ORDINAL.fullmatch(word, concurrent=False):
        return None if is_first else Break.UNLIKELY if letter.isdigit() else Break.DOUBTFUL
    if word[-1:].isdigit() or not word:
        return Break.UNLIKELY if letter.isdigit() and is_initial else Break.SENTENCE
    if len(word) == 1 and word.isupper() != word.islower():
        return None if is_first or is_initial or letter.isdigit() else Break.UNLIKELY
    if "." in word and max(map(len, word.split("."))) <= 3:
        return None if is_first else Break.UNLIKELY
    if _is_abbreviation(word, code):
        if letter.isdigit() or (word.istitle() and word != "No"):
            return None
        return Break.UNLIKELY if word.upper() == word.lower() else Break.DOUBTFUL
    # No list has every abbreviation, and most languages have no list.
    if word.upper() == word.lower():
        is_short = len(unicodedata.normalize("NFD", word)) <= 4
        if is_short and is_first:
            return Break.UNLIKELY
        return Break.DOUBTFUL if is_short or _HAS_THAI.match(word) else Break.SENTENCE
    is_short = len(word) <= (4 if word.istitle() or letter.isdigit() else 2)
    return Break.DOUBTFUL if is_short else Break.SENTENCE


def _after_stop(match: regex.Match[str], start: int, has_capitals: bool, code: str) -> Break | None:
    """`start` is that of the sentence."""
    text, stop, closers = match.string, match["stop"], match["closers"]
    following = _WORD_AFTER.match(text, match.end(), concurrent=False)
    before = _WORD_BEFORE.match(text, max(start, match.start() - 40), match.start(), concurrent=False)
    assert following and before
    word, letter = before[0], following[1]
    if not match["space"]:
        if (stop.isascii() and stop != "|") or stop[0] == "…":
            return Break.DOUBTFUL if stop[-1] in "!?" and "\u3040" <= text[match.end()] <= "\u9fff" else None
        if (stop == "．" and word[-1:].isdigit() and letter.isdigit()) or (closers and "ぁ" <= letter <= "ゖ"):
            return None
    if has_capitals and _SMALL_LETTER.match(letter, concurrent=False):
        is_plain_word = len(word) > 3 and word.isalpha() and not _is_abbreviation(word, code)
        return Break.UNLIKELY if is_plain_word and not closers and len(stop) == 1 else None
    if stop == "." and not closers:
        return _after_full_stop(word, before.start() <= start + 1, following, code)
    is_open = stop[0] in "…།" or stop.endswith(("..", "ល។"))
    # As in `"Why?" Tom asked.`
    return Break.DOUBTFUL if is_open or (closers and stop != ".") else Break.SENTENCE


def _marked_breaks(text: str, code: str) -> Iterator[_Place]:
    has_capitals = not text.islower()
    start = 0
    for match in _STOP.finditer(text, concurrent=False):
        if match.start() > start and (kind := _after_stop(match, start, has_capitals, code)) is not None:
            stop, start = match.span("space")
            # With no space to tell, a straight quotation mark closes if one is open.
            if stop == start and text[start] == '"' and text.count('"', max(0, start - 2000), start) % 2:
                stop = start = start + 1
                start += text[start : start + 1] == " "
                kind = Break.DOUBTFUL
            if start < len(text):
                yield stop, start, kind


def _thai_breaks(text: str) -> Iterator[_Place]:
    for match in _THAI_SPACE.finditer(text):
        yield match.start(), match.end(), Break.DOUBTFUL if _BETWEEN_THAI.match(text, match.start()) else Break.UNLIKELY


def _forced_breaks(text: str, start: int, stop: int) -> Iterator[_Place]:
    while stop - start > LONGEST_SENTENCE:
        space = text.rfind(" ", start + LONGEST_SENTENCE // 2, start + LONGEST_SENTENCE)
        cut = (space, space + 1) if space > 0 else (start + LONGEST_SENTENCE,) * 2
        yield cut[0], cut[1], Break.SENTENCE
        start = cut[1]


def sentence_breaks(text: str, code: str) -> Iterator[_Place]:
    """In order. The text has no space at either end."""
    places = list(_marked_breaks(text, code))
    if not text.isascii() and _HAS_THAI.search(text, concurrent=False):
        places = sorted({place[0]: place for place in (*_thai_breaks(text), *places)}.values())
    start = 0
    for place in places:
        if place[0] > start:
            yield from _forced_breaks(text, start, place[0])
            yield place
            start = place[1]
    yield from _forced_breaks(text, start, len(text))
