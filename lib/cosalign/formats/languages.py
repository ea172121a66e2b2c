"""Language labels. Any label will do; where one is a code or a name, its other spellings match it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

import langcodes
from langcodes import Language

# Column names and suffixes that happen to be language codes too. They count as languages only when asked for.
_EVERYDAY_WORDS = """
    id src tgt trg doc url uri key idx row ref len num seg txt tsv csv tmx xml raw tok dev tst val tag cat pos set
    sid uid did pid tid day age lid mt hyp sys out new old all bpe spm lc tc dat log tab end top max min avg sum vec bin
    sgm srt vtt xlf arr htm label labels male bench non ass
"""
EVERYDAY = frozenset(_EVERYDAY_WORDS.split())
_CODE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z]{4})?([-_]([A-Za-z]{2}|\d{3}))?")


@cache
def parse(label: str, names: bool = True) -> Language | None:
    """The language that a code or a name stands for."""
    label = label.strip()
    try:
        if _CODE.fullmatch(label) and (language := Language.get(label)).is_valid() and language.language:
            return language if label.lower() in EVERYDAY else language.prefer_macrolanguage()
        if names and 3 < len(label) < 40:
            name, _, place = label.partition("(")
            named = langcodes.find(name)
            spellings = {named.language_name().lower(), Language.make(named.language).autonym().lower()}
            if name.strip().lower() in spellings:
                return _qualified(named, place.strip(") "))
    except (LookupError, ValueError):
        pass
    return None


def _qualified(language: Language, place: str) -> Language:
    """`Chinese (Traditional)`, `English (United States)`."""
    for kind in ("script", "territory") if place else ():
        try:
            return language.update(Language.find_name(kind, place))
        except LookupError:
            continue
    return language


def recognise(label: str, names: bool = True) -> Language | None:
    """As `parse`, for a label that nobody said is a language."""
    return None if label.strip().lower() in EVERYDAY else parse(label, names)


def _closeness(asked: str, given: str) -> int:
    """0: another language. 1: the same, or a kind of it. 2: the same and as specific."""
    if asked.strip().casefold() == given.strip().casefold():
        return 2 if (language := parse(asked)) is None or language.script or language.territory else 1
    first = recognise(asked)
    second = recognise(given)
    if first is None or second is None or first.language != second.language:
        return 0
    if not first.script and not first.territory:
        return 1
    if (second.script or second.territory) and first.maximize().script != second.maximize().script:
        return 0
    if first.territory and second.territory:
        return 2 * (first.territory == second.territory)
    return 2 if first.script and (second.script or second.territory) else 1


def matches(asked: str, labels: Sequence[str]) -> list[int]:
    """The positions of the labels that match best. More than one is ambiguous."""
    scores = [_closeness(asked, label) for label in labels]
    best = max(scores, default=0)
    return [position for position, score in enumerate(scores) if score == best > 0]


def choose(label: str, known: Sequence[str]) -> str | None:
    """Which of a model's languages a label means."""
    if label in known:
        return label
    positions = matches(label, known)
    return known[positions[0]] if len(positions) == 1 else None


def short_labels(labels: Sequence[str]) -> list[str]:
    """`EN-us` and `French` as `en` and `fr`; scripts and regions stay only where they tell two labels apart."""
    languages = [parse(label) for label in labels]
    codes = [language.language if language else None for language in languages]
    return [
        label if not language or not code else code if codes.count(code) == 1 else language.to_tag()
        for label, language, code in zip(labels, languages, codes, strict=True)
    ]
