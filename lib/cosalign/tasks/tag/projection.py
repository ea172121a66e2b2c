"""Carrying tags over word links. The rules and their numbers were chosen on Czech."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cosalign.formats.corpus.conllu import Sentence
from cosalign.tasks.tag.splitting import plain_form

LINK_THRESHOLD = 0.5
_RARE = 0.3  # of the count of a word's commonest tag
_NOUNS = ("NOUN", "PROPN")

PartialTags = list[str | None]


class Link(NamedTuple):
    source: int
    target: int
    probability: float


@dataclass(frozen=True)
class TaggedPair:
    source_tags: Sequence[str]
    target: Sequence[str]
    links: Sequence[Link]


def _tag_to_carry(tag: str, morphology: str, relation: str) -> str:
    """English treebanks call `my` a pronoun and the `closed` of `a closed door` a verb, where many others do not."""
    if tag == "PRON" and "Poss=Yes" in morphology:
        return "DET"
    if tag == "VERB" and relation in ("amod", "acl") and re.search("VerbForm=(Part|Ger)", morphology):
        return "ADJ"
    return tag


def tags_to_carry(treebank: Sequence[Sentence]) -> Iterator[list[str]]:
    """For each sentence; none is new to the treebank."""
    known = {tag for sentence in treebank for tag in sentence.tags}
    for sentence in treebank:
        changed = map(_tag_to_carry, sentence.tags, sentence.column("FEATS"), sentence.column("DEPREL"))
        yield [new if new in known else old for new, old in zip(changed, sentence.tags, strict=True)]


def carried_tags(pair: TaggedPair) -> PartialTags:
    """Only a source word's surest link counts: its others mostly go to small words that have no partner."""
    surest = {link.source: link for link in sorted(pair.links, key=lambda link: link.probability)}
    tags: PartialTags = [None] * len(pair.target)
    for source, target, _ in sorted(surest.values(), key=lambda link: link.probability):
        tag = pair.source_tags[source]
        if tag == "PROPN" and pair.target[target].islower():
            tag = "NOUN"
        # A noun before a noun is often translated by an adjective.
        is_modifier = tag == "NOUN" and any(after in _NOUNS for after in pair.source_tags[source + 1 : source + 2])
        tags[target] = None if is_modifier else tag
    return tags


def _word_types(forms: Sequence[str]) -> Iterable[str]:
    return [plain_form(forms[0]), *forms[1:]]


def mended_tags(sentences: Sequence[Sequence[str]], carried: Sequence[PartialTags]) -> list[PartialTags]:
    """A missing tag, or one that is rare for its word, gives way to the word's commonest."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for forms, tags in zip(sentences, carried, strict=True):
        for word, tag in zip(_word_types(forms), tags, strict=True):
            if tag:
                counts[word][tag] += 1

    def mended(word: str, tag: str | None) -> str | None:
        if word not in counts:
            return None
        commonest, most = counts[word].most_common(1)[0]
        return tag if tag and counts[word][tag] >= _RARE * most else commonest

    return [list(map(mended, _word_types(forms), tags)) for forms, tags in zip(sentences, carried, strict=True)]
