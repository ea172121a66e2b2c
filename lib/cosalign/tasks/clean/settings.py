"""What `filter` is to keep."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from cosalign.errors import InputError
from cosalign.tasks.clean.histogram import ScoreHistogram
from cosalign.tasks.clean.rules import RULES, LanguageFacts, Limits, Rule
from cosalign.tasks.fit.settings import FitSettings


@dataclass(frozen=True, kw_only=True)
class FilterSettings:
    threshold: float | None = None
    keep_share: float | None = None
    keep_words: int | None = None
    skip: tuple[str, ...] = ()  # the names of rules, "duplicate" and "low_score"
    exclude: tuple[str, ...] = ()
    unique: str = "pair"
    repair: bool = False
    max_length: int = 2000
    max_ratio: float = 3.0
    score_column: str = "score"
    training: FitSettings = field(default_factory=FitSettings)  # where it learns from the corpus

    def check(self) -> None:
        known = (*(rule.name for rule in RULES), "duplicate", "low_score")
        if unknown := set(self.skip) - set(known):
            raise InputError(f"{min(unknown)!r} cannot be skipped; there are {', '.join(known)}")
        if self.unique not in ("pair", "template", "sentence"):
            raise InputError("--unique is pair, template or sentence")
        if self.unique != "pair" and "duplicate" in self.skip:
            raise InputError("give --unique or --skip duplicate, not both")

    def choose_threshold(self, default: float, count: Callable[[], tuple[ScoreHistogram, int]]) -> float:
        """`count` gives the candidates' scores and the number of all rows; it is called only to keep an amount."""
        least = 0.0 if "low_score" in self.skip else self.threshold
        if self.keep_share is None and self.keep_words is None:
            return default if least is None else least
        histogram, rows = count()
        share = 1 if self.keep_share is None else self.keep_share
        return max(least or 0.0, histogram.lowest_threshold(share * rows, self.keep_words or math.inf))

    def rules(self, facts: LanguageFacts) -> list[Rule]:
        limits = Limits(self.max_length, self.max_ratio)
        return [rule(facts, limits) for rule in RULES if rule.name not in self.skip]
