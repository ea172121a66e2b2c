"""The cheap reasons to drop a pair, a class for each. A pair is rejected for the first in RULES that it breaks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc

from cosalign.core.match.numbers import number_counts, numbers_conflict
from cosalign.core.runtime.arrays import Array
from cosalign.core.text.keys import copied_shares, is_copied, sentence_keys
from cosalign.core.text.language import LanguageTest, LanguageWords
from cosalign.core.text.markup import bare_text, is_garbled
from cosalign.core.text.pairs import Langs, Pairs, log_ratios
from cosalign.core.text.tokens import Tokenizer, Tokens
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.formats import languages
from cosalign.model.words.source import OnDemand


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
    def copied(self) -> tuple[Array, Array]:
        """Which tokens stand on the other side too."""
        left, right = self.tokens
        return is_copied(left, right), is_copied(right, left)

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
        classes = pairs.tokenizer.classes
        left, right = (copied_shares(*side, classes) for side in zip(pairs.tokens, pairs.copied, strict=True))
        return np.asarray(
            (pairs.keys[0] == pairs.keys[1])
            | (np.minimum(left, right) > self._MOST_COPIED)
            | (np.maximum(left, right) == 1)
        )


class LengthRule(Rule):
    """A side is too long, or far longer than the other."""

    name = reason = "length"

    def mask(self, pairs: PairTexts) -> Array:
        longest = np.maximum(*(pc.utf8_length(side).to_numpy() for side in pairs.bare.sides))
        is_uneven = np.abs(log_ratios(pairs.bare) - self.facts.usual_ratio(pairs.langs)) > np.log(self.limits.max_ratio)
        return np.asarray((longest > self.limits.max_length) | is_uneven)


class LanguageRule(Rule):
    """A side is in another language than it should be; or neither has a known word, as with tags run together."""

    name = reason = "wrong_language"

    @cached_property
    def _on_demand(self) -> OnDemand:
        return OnDemand()

    def _words(self, lang: str) -> LanguageWords:
        language = languages.recognise(lang)
        code = language.language if language else None
        return self._on_demand.get(lang, lambda: LanguageWords(self.facts.vocabularies[lang], code))

    def _test(self, lang: str, other: str) -> LanguageTest:
        return self._on_demand.get((lang, other), lambda: LanguageTest(self._words(lang), self._words(other)))

    def mask(self, pairs: PairTexts) -> Array:
        first, second = pairs.langs
        is_left_foreign, is_left_unknown = self._test(first, second).verdicts(pairs.tokens[0], pairs.copied[0])
        is_right_foreign, is_right_unknown = self._test(second, first).verdicts(pairs.tokens[1], pairs.copied[1])
        return np.asarray(is_left_foreign | is_right_foreign | (is_left_unknown & is_right_unknown))


class NumbersRule(Rule):
    """Each side has a number that the other lacks, in any form."""

    name = reason = "numbers"

    def mask(self, pairs: PairTexts) -> Array:
        return numbers_conflict(number_counts(pairs.bare))


RULES: tuple[type[Rule], ...] = (GarbledRule, CopyRule, LengthRule, LanguageRule, NumbersRule)
