"""What `filter` is to keep."""

from __future__ import annotations

from dataclasses import dataclass, field

from cosalign.errors import InputError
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

    def rules(self, facts: LanguageFacts) -> list[Rule]:
        limits = Limits(self.max_length, self.max_ratio)
        return [rule(facts, limits) for rule in RULES if rule.name not in self.skip]
