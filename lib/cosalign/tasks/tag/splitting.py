"""Cutting text into words as treebanks do: `1,000.5` and `e-mail` stay whole, and `n't` and `l'` stand alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Strings

_LETTER = r"[\pL\pM\pN]"
_WORD = rf"\pN+(?:[.,:]\pN+)+|{_LETTER}+(?:[-'’]{_LETTER}+)*|\.+|-+|[^\s\pZ]"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_LEAST_USES = 5  # of a clitic in a treebank
_LEAST_HOSTS = 10  # distinct words that a clitic clings to in a corpus


def plain_form(form: str) -> str:
    return form.lower().replace("’", "'")


def clitics_in_treebank(forms: Iterable[str]) -> list[str]:
    counts = Counter(map(plain_form, forms))
    common = (form for form, count in counts.items() if count >= _LEAST_USES)
    return sorted(form for form in common if re.fullmatch(r"\w?'\w{1,2}|\w+'", form))


def clitics_in_text(texts: Strings) -> list[str]:
    """What stands on one side of an apostrophe, with many different words on the other."""
    words = {plain_form(word) for words in split_words(texts, ()) for word in words}
    halves = [match.groups() for word in words if (match := re.fullmatch(r"(\w+)'(\w+)", word))]
    hosts = Counter(clitic for head, tail in halves for clitic in (f"{head}'", f"'{tail}"))
    chosen = Counter(max(f"{head}'", f"'{tail}", key=hosts.__getitem__) for head, tail in halves)
    return sorted(clitic for clitic, count in chosen.items() if count >= _LEAST_HOSTS)


def _any_of(clitics: Iterable[str]) -> str:
    return "(?i:" + "|".join(clitic.replace("'", "['’]") for clitic in sorted(clitics, key=len, reverse=True)) + ")"


def spaced_words(texts: Strings, clitics: Sequence[str]) -> Strings:
    """With white space round each word. Chinese and Japanese are cut into characters, unless they have spaces."""
    is_segmented = pc.match_substring_regex(texts, f"{_UNSPACED} {_UNSPACED}")
    texts = pc.if_else(is_segmented, texts, pc.replace_substring_regex(texts, _UNSPACED, r" \0 "))
    words = [_WORD]
    if leading := [clitic for clitic in clitics if clitic.endswith("'")]:
        words.insert(0, _any_of(leading))
    if trailing := [clitic for clitic in clitics if not clitic.endswith("'")]:
        texts = pc.replace_substring_regex(texts, rf"({_LETTER})({_any_of(trailing)})($|[^\pL\pM\pN])", r"\1 \2 \3")
        words.insert(0, rf"{_any_of(trailing)}\b")
    return pc.replace_substring_regex(texts, "|".join(words), r" \0 ")


def split_words(texts: Strings, clitics: Sequence[str]) -> list[list[str]]:
    lists = pc.utf8_split_whitespace(spaced_words(texts, clitics)).to_pylist()
    return [list(filter(None, words)) for words in lists]
