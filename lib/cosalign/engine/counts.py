"""Rows in = rows kept + rows rejected."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cosalign.errors import InputError
from cosalign.formats.corpus.records import PLACE, UNREADABLE, Batch

DEFAULT_MAX_REJECTED = 0.05


@dataclass
class Counts:
    kept: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # the first place of each reason

    def see(self, batch: Batch) -> None:
        self.kept += len(batch.rows)
        for rejection in batch.rejections:
            self.rejected[rejection.reason] += len(rejection.rows)
            if rejection.reason not in self.examples:
                place = (str(rejection.rows[column][0]) for column in PLACE.names)
                self.examples[rejection.reason] = ":".join(place)

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.kept + other.kept, self.rejected + other.rejected, other.examples | self.examples)

    @property
    def total(self) -> int:
        return self.kept + self.rejected.total()

    def as_json(self) -> dict[str, Any]:
        reasons = dict(sorted(self.rejected.items(), key=lambda item: (-item[1], item[0])))
        return {
            "rows_in": self.total,
            "rows_kept": self.kept,
            "rows_rejected": self.rejected.total(),
            "rejected": reasons,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Counts:
        return cls(stored["rows_kept"], Counter(stored["rejected"]))

    def check(self, most: float | None) -> None:
        """Fail if too many rows were unreadable. By default, ten or fewer are borne unless they are half of all."""
        unreadable = Counter({reason: count for reason, count in self.rejected.items() if reason in UNREADABLE})
        rows = self.total - self.rejected["empty"]
        allowed = max(DEFAULT_MAX_REJECTED * rows, min(10, rows / 2)) if most is None else most * rows
        if unreadable.total() > allowed:
            reason = unreadable.most_common(1)[0][0]
            limit = f"the default limit of {DEFAULT_MAX_REJECTED:.0%}" if most is None else "--max-rejected allows"
            raise InputError(
                f"{self.examples[reason]}: {unreadable.total():,} of {rows:,} rows are unreadable, more than {limit}; "
                f"the commonest reason is {reason}: {UNREADABLE[reason]}"
            )


def total_counts(counts: Iterable[Counts]) -> Counts:
    return sum(counts, Counts())
