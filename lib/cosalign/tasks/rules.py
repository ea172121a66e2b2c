"""The cheap reasons to drop a pair: it is in a test set, a copy, of odd length, or in the wrong language."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from cosalign.core.match.evidence import copied_share
from cosalign.core.runtime.arrays import Array, Strings
from cosalign.core.runtime.hashing import SortedKeys, combine
from cosalign.core.text.spelling import Spelling, is_foreign
from cosalign.core.text.tokens import Tokenizer, Tokens
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.core.train.training import Pairs
from cosalign.tasks.sampling import Langs

_COPIED = 0.8


def log_ratios(pairs: Pairs) -> Array:
    left, right = (pc.utf8_length(side).to_numpy() + 10.0 for side in (pairs.left, pairs.right))
    return np.asarray(np.log(left / right))


def _in_own_row(tokens: Tokens) -> Array:
    return combine(tokens.hashes, np.repeat(np.arange(len(tokens.offsets) - 1), np.diff(tokens.offsets)))


@dataclass(frozen=True)
class Rules:
    tokenizer: Tokenizer
    vocabularies: Mapping[str, Vocabulary]
    usual_ratios: Mapping[Langs, float]
    skip: tuple[str, ...]
    excluded: Array  # sorted keys of sentences
    max_length: int
    max_ratio: float

    @cached_property
    def _spellings(self) -> dict[str, Spelling]:
        return {lang: Spelling(words, self.tokenizer) for lang, words in self.vocabularies.items()}

    def _is_excluded(self, texts: Strings) -> Array:
        return np.asarray(SortedKeys(self.excluded).find(self.tokenizer.keys(texts)) >= 0)

    def broken(self, langs: Langs, pairs: Pairs) -> Iterator[tuple[str, Array]]:
        """Each reason with the pairs that it applies to. A pair is rejected for the first."""
        left = self.tokenizer.scan(pairs.left)
        right = self.tokenizer.scan(pairs.right)
        if len(self.excluded):
            yield "excluded", self._is_excluded(pairs.left) | self._is_excluded(pairs.right)
        if "copy" not in self.skip:
            same = self.tokenizer.keys(pairs.left) == self.tokenizer.keys(pairs.right)
            yield "copy", same | (copied_share(left, right, self.tokenizer.classes) > _COPIED)
        if "length" not in self.skip:
            usual = self.usual_ratios.get(langs, -self.usual_ratios.get((langs[1], langs[0]), 0.0))
            longest = np.maximum(pc.utf8_length(pairs.left).to_numpy(), pc.utf8_length(pairs.right).to_numpy())
            yield "length", (longest > self.max_length) | (np.abs(log_ratios(pairs) - usual) > np.log(self.max_ratio))
        if "wrong_language" not in self.skip:
            # Names and numbers stand on both sides, and say nothing of the language.
            own = _in_own_row(left)
            other = _in_own_row(right)
            in_left, in_right = (SortedKeys(np.sort(keys)) for keys in (own, other))
            first, second = (self._spellings[lang] for lang in langs)
            foreign = is_foreign(left, in_right.find(own) >= 0, first, second)
            yield "wrong_language", foreign | is_foreign(right, in_left.find(other) >= 0, second, first)

    def passed(self, langs: Langs, pairs: Pairs) -> Array:
        masks = [mask for _, mask in self.broken(langs, pairs)]
        return ~np.asarray(np.logical_or.reduce([np.zeros(len(pairs), np.bool_), *masks]))
