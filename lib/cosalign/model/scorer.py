"""What judges a pair. A scorer has its own version and signature, so a better one leaves stored vectors valid."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from cosalign.core.runtime.arrays import Floats, chunks
from cosalign.core.text.pairs import Langs, Pairs
from cosalign.errors import InputError
from cosalign.model.encoder import Encoder
from cosalign.model.words.source import Stored

DEFAULT_THRESHOLD = 0.5
_CHUNK_PAIRS = 2048


class Scorer(ABC):
    version: ClassVar[int]
    features: ClassVar[tuple[str, ...]]  # the names of the columns of `evidence`
    threshold: ClassVar[float]  # the least score that `filter` keeps by default

    def __init__(self, encoder: Encoder, stored: Stored) -> None:
        self.encoder = encoder
        self.stored = stored

    @abstractmethod
    def _evidence(self, pairs: Pairs, langs: Langs) -> Floats:
        """(pairs, features) of one chunk; NaN for a pair with a side that has no usable token."""

    @abstractmethod
    def probabilities(self, evidence: Floats, langs: Langs) -> Floats: ...

    def knows(self, lang: str) -> bool:
        return True

    def check_language(self, lang: str) -> None:
        if not self.knows(lang):
            raise InputError(f"the model cannot score {lang}: it was fitted with too few pairs of sentences in it")

    def usual_ratio(self, langs: Langs) -> float | None:
        """The logarithm of how much longer a text in the first language is, if the scorer knows."""
        return None

    def is_in_order(self, langs: Langs) -> bool:
        """A scorer is fitted with the pivot on the right."""
        spec = self.encoder.spec
        first, second = ((lang == spec.pivot, spec.langs.index(lang)) for lang in langs)
        return first <= second

    def evidence(self, pairs: Pairs, langs: Langs, threads: int | None = None) -> Floats:
        if len(pairs) <= 1:
            return self._evidence(pairs, langs)
        spans_of_rows = chunks(*pairs.sides, rows=_CHUNK_PAIRS)
        with self.encoder.pool(len(pairs), threads) as pool:
            return np.concatenate(pool.map(lambda span: self._evidence(pairs[span], langs), spans_of_rows))

    def score(self, pairs: Pairs, langs: Langs, threads: int | None = None) -> Floats:
        """The probability that each pair's sides are translations; 0 if one has no usable token."""
        if not self.is_in_order(langs):
            pairs = pairs.swapped()
            langs = langs[1], langs[0]
        return self.probabilities(self.evidence(pairs, langs, threads), langs)
