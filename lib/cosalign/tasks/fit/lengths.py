"""How much longer than the pivot's each language's sentences are, as a logarithm."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from cosalign.core.embed.length import length_by_script
from cosalign.core.runtime.arrays import Array, Strings
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.model.words.unmapped import UnmappedWords
from cosalign.tasks.fit.sampling import PairSets

U = TypeVar("U", bound=UnmappedWords)

_MEASURED_PAIRS = 1024


def _log_lengths(words: UnmappedWords, texts: Strings, lang: str) -> Array:
    texts = texts[:_MEASURED_PAIRS]
    return words.embedder(lang).embed(texts, words.tokenizer.scan(texts)).log_lengths()


def with_lengths(words: U, pair_sets: PairSets, vocabularies: Mapping[str, Vocabulary]) -> U:
    """A language that has its offset keeps it."""
    if not words.has_room_for_length:
        return words
    spec = words.spec
    offsets = {spec.pivot: 0.0} | {
        lang: known for lang in spec.langs if (known := words.length_offset(lang)) is not None
    }
    for first, second in sorted(pair_sets, key=lambda langs: langs[1] not in offsets):
        pairs = pair_sets[first, second].pairs
        if len(pairs):
            longer = float(np.median(_log_lengths(words, pairs.left, first) - _log_lengths(words, pairs.right, second)))
            offsets.setdefault(second, offsets.get(first, longer) - longer)
            offsets.setdefault(first, offsets[second] + longer)
    for lang in set(spec.langs) - set(offsets):
        offsets[lang] = length_by_script(vocabularies[lang]) - length_by_script(vocabularies[spec.pivot])
    return words.with_length_offsets(offsets)
