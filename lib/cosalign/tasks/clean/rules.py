"""The cheap reasons to drop a pair, a class for each. A pair is rejected for the first in RULES that it breaks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc

from cosalign.core.match.margin_evidence import copied_share
from cosalign.core.runtime.arrays import Array
from cosalign.core.text.keys import is_copied, sentence_keys
from cosalign.core.text.markup import bare_text, is_garbled
from cosalign.core.text.pairs import Langs, Pairs, log_ratios
from cosalign.core.text.spelling import Spelling, is_foreign
from cosalign.core.text.tokens import Tokenizer, Tokens
from cosalign.core.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class PairTexts:
    """Pairs in two languages, in the forms that the rules look at. Each form is made once."""

    given: Pairs
    langs: Langs
    tokenizer: Tokenizer

    @cached_property
    def bare(self) -> Pairs:
        return Pairs(bare_text(self.given.left), bare_text(self.given.right))

    @cached_property
    def tokens(self) -> tuple[Tokens, Tokens]:
        return self.tokenizer.scan(self.bare.left), self.tokenizer.scan(self.bare.right)

    @cached_property
    def keys(self) -> tuple[Array, Array]:
        return sentence_keys(self.given.left, self.tokenizer), sentence_keys(self.given.right, self.tokenizer)


@dataclass(frozen=True)
class LanguageFacts:
    """What the rules know of the languages, from the model or else from the corpus."""

    tokenizer: Tokenizer
    vocabularies: Mapping[str, Vocabulary]
    usual_ratios: Mapping[Langs, float]  # the logarithm of how much longer the first language is

    def usual_ratio(self, langs: Langs) -> float:
        return self.usual_ratios.get(langs, -self.usual_ratios.get((langs[1], langs[0]), 0.0))


@dataclass(frozen=True)
class Limits:
    max_length: int
    max_ratio: float


@dataclass(frozen=True)
class Rule(ABC):
    name: ClassVar[str]  # for --skip
    reason: ClassVar[str]  # in the rejected rows

    facts: LanguageFacts
    limits: Limits

    @abstractmethod
    def mask(self, pairs: PairTexts) -> Array:
        """Which pairs break it."""


class GarbledRule(Rule):
    """A side is mojibake, or has lost a character."""

    name = reason = "garbled"

    def mask(self, pairs: PairTexts) -> Array:
        return np.asarray(is_garbled(pairs.bare.left) | is_garbled(pairs.bare.right))


class CopyRule(Rule):
    """A side is not translated."""

    name = reason = "copy"
    _MOST_COPIED = 0.8

    def mask(self, pairs: PairTexts) -> Array:
        is_same = pairs.keys[0] == pairs.keys[1]
        return np.asarray(is_same | (copied_share(*pairs.tokens, pairs.tokenizer.classes) > self._MOST_COPIED))


class LengthRule(Rule):
    """A side is too long, or far longer than the other."""

    name = reason = "length"

    def mask(self, pairs: PairTexts) -> Array:
        longest = np.maximum(*(pc.utf8_length(side).to_numpy() for side in pairs.bare.sides))
        is_uneven = np.abs(log_ratios(pairs.bare) - self.facts.usual_ratio(pairs.langs)) > np.log(self.limits.max_ratio)
        return np.asarray((longest > self.limits.max_length) | is_uneven)


class LanguageRule(Rule):
    """A side is in another language than it should be."""

    name = reason = "wrong_language"

    @cached_property
    def _spellings(self) -> dict[str, Spelling]:
        return {lang: Spelling(words, self.facts.tokenizer) for lang, words in self.facts.vocabularies.items()}

    def mask(self, pairs: PairTexts) -> Array:
        left, right = pairs.tokens
        first, second = (self._spellings[lang] for lang in pairs.langs)
        # Names and numbers stand on both sides, and say nothing of the language.
        is_left_foreign = is_foreign(left, is_copied(left, right), first, second)
        return np.asarray(is_left_foreign | is_foreign(right, is_copied(right, left), second, first))


RULES: tuple[type[Rule], ...] = (GarbledRule, CopyRule, LengthRule, LanguageRule)
