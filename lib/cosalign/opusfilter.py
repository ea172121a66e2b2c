"""A filter for OpusFilter. A configuration names it as `CosalignFilter`, with `module: cosalign.opusfilter`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice, tee
from typing import Any

from opusfilter import CLEAN_HIGH, ConfigurationError, FilterABC

from cosalign.api.model import Model
from cosalign.errors import InputError

__all__ = ["CosalignFilter"]

_BATCH_PAIRS = 8192

Pair = Sequence[str]


class CosalignFilter(FilterABC):  # type: ignore[misc]
    """Keeps the pairs whose probability of being translations is at least `threshold`, by default the scorer's own.

    `model` is a URI, or a folder, which counts from OpusFilter's output directory as its own filters' files do.
    `languages` are those of the two inputs, in their order.
    """

    score_direction = CLEAN_HIGH
    accept_threshold = 0
    reject_threshold = 1 + 1e-6

    def __init__(
        self,
        model: str,
        languages: Sequence[str],
        threshold: float | None = None,
        threads: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        try:
            self.model = Model.load(model if "://" in model else os.path.join(self.workdir, model))
            self.languages = self.model._two_languages(languages)
            scorer = self.model._fitted.require_scorer()
        except InputError as error:
            raise ConfigurationError(f"CosalignFilter: {error}") from None
        self.threshold = scorer.threshold if threshold is None else threshold
        self.threads = threads

    def score(self, pairs: Iterable[Pair]) -> Iterator[float]:
        remaining = iter(pairs)
        while batch := list(islice(remaining, _BATCH_PAIRS)):
            if len(batch[0]) != 2:
                raise ConfigurationError(f"CosalignFilter takes two inputs, not {len(batch[0])}")
            sources, targets = zip(*batch, strict=True)
            yield from self.model.score(sources, targets, self.languages, threads=self.threads).tolist()

    def accept(self, score: float) -> bool:
        return score >= self.threshold

    def filter(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """OpusFilter's own would score one pair at a time."""
        pairs, scored = tee(pairs)
        return compress(pairs, self.decisions(scored))

    def filterfalse(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        pairs, scored = tee(pairs)
        return compress(pairs, (not is_kept for is_kept in self.decisions(scored)))
