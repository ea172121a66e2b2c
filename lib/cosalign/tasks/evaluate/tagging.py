"""A tagger against a treebank."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cosalign.core.runtime.arrays import spans
from cosalign.formats.corpus.conllu import Sentence
from cosalign.tasks.tag.tagger import Tagger

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TagFigures:
    words: int
    precision: float
    recall: float
    f: float


@dataclass(frozen=True)
class TaggingFigures:
    words: int
    accuracy: float
    majority_tag: str
    majority_accuracy: float
    tags: Mapping[str, TagFigures]


def evaluate_tagger(tagger: Tagger, sentences: Sequence[Sentence]) -> TaggingFigures:
    forms = [sentence.forms for sentence in sentences]
    given = (tag for sentence in sentences for tag in sentence.tags)
    guessed = (tag for span in spans(len(forms), 2000) for tags in tagger.tag(forms[span]) for tag in tags)
    pairs = [(gold, guess) for gold, guess in zip(given, guessed, strict=True) if gold != "_"]
    golds = Counter(gold for gold, _ in pairs)
    guesses = Counter(guess for _, guess in pairs)
    right = Counter(gold for gold, guess in pairs if gold == guess)
    if unknown := sorted(set(golds) - set(tagger.tags)):
        hint = "; UD 1 has CONJ where UD 2 has CCONJ" if {"CONJ", "CCONJ"} & set(unknown) else ""
        log.warning(f"the tag sets differ: the tagger never saw {', '.join(unknown)}{hint}")
    by_tag = {
        tag: TagFigures(
            count, right[tag] / max(1, guesses[tag]), right[tag] / count, 2 * right[tag] / (count + guesses[tag])
        )
        for tag, count in golds.most_common()
    }
    majority, count = golds.most_common(1)[0]
    return TaggingFigures(len(pairs), right.total() / len(pairs), majority, count / len(pairs), by_tag)
