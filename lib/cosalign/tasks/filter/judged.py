"""A part whose rows are judged: the rows lie in the staging folder, beside a small array of verdicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array
from cosalign.engine import progress
from cosalign.engine.counts import Counts
from cosalign.engine.duplicates import repeated_rows
from cosalign.engine.parts import SpilledPart
from cosalign.engine.stage import load_arrays
from cosalign.formats.corpus.records import REASON, Batch, TextColumn
from cosalign.formats.store.storage import Location
from cosalign.tasks.filter.columns import (
    BAD_NEIGHBOURS,
    DUPLICATE,
    EXPLANATION,
    LOW_SCORE,
    OTHER_REASON,
    REVIEWER,
    STOCK_PHRASES,
)

_RULINGS = (None, LOW_SCORE, BAD_NEIGHBOURS, REVIEWER)


@dataclass(frozen=True)
class JudgedPart:
    rows: SpilledPart
    verdicts: Location
    wording: Location
    readable: int  # rows, each with a verdict
    scored: int  # rows
    counts: Counts
    excluded: Counter[str]
    repeats: tuple[Location, ...] = ()  # files of the rows that lose to another

    def load_verdicts(self) -> Array:
        """With the repeats that have been found so far."""
        verdicts = load_arrays(self.verdicts, 1)[0]
        for file in self.repeats:
            verdicts["repeats"][np.searchsorted(verdicts["row"], repeated_rows(file))] = True
        return verdicts

    def candidates(self) -> Array:
        """The verdicts of the rows that only the threshold can still reject."""
        verdicts = self.load_verdicts()
        return np.asarray(verdicts[verdicts["passed"] & ~verdicts["repeats"]])


def taken(tables: Iterator[tuple[pa.Table, Sequence[TextColumn]]], rows: Array) -> Iterator[tuple[pa.Table, Any]]:
    """Some of a part's rows, by their ascending numbers, with the text columns of each table."""
    first = 0
    for table, texts in tables if len(rows) else ():
        start, stop = np.searchsorted(rows, [first, first + len(table)])
        yield table.take(rows[start:stop] - first), texts
        first += len(table)


def _with(table: pa.Table, name: str, values: pa.ChunkedArray) -> pa.Table:
    return Batch(table, ()).with_column(name, values).rows


def _explained(table: pa.Table) -> pa.Table:
    """Every rejected row says something, and a duplicate says only that."""
    reasons = table[REASON]
    stock = pa.array(list(STOCK_PHRASES.values())).take(pc.index_in(reasons, pa.array(list(STOCK_PHRASES))))
    own = pc.if_else(pc.equal(reasons, DUPLICATE).fill_null(False), None, table[EXPLANATION.name])
    return _with(table, EXPLANATION.name, pc.coalesce(own, stock, pc.replace_substring(reasons, "_", " ")))


@dataclass(frozen=True)
class DecidedPart:
    """With a threshold, every row has its final reason."""

    judged: JudgedPart
    threshold: float
    explains: bool

    @property
    def count(self) -> int:
        return self.judged.rows.count

    @property
    def size(self) -> int:
        return self.judged.rows.size

    def _rulings(self, verdicts: Array) -> Array:
        """For each row, a place in _RULINGS; or -1, where the reason that it was judged with stands."""
        least = np.float32(self.threshold)
        cases = {
            REVIEWER: verdicts["reviewed"] & ~verdicts["passed"],
            None: verdicts["passed"] & (verdicts["merit"] >= least),
            BAD_NEIGHBOURS: verdicts["passed"] & (verdicts["score"] >= least),
            LOW_SCORE: verdicts["passed"],
        }
        rulings = np.full(self.count, -1, np.int8)
        rulings[verdicts["row"]] = np.select(list(cases.values()), list(map(_RULINGS.index, cases)), -1)
        return rulings

    def tables(self) -> Iterator[tuple[pa.Table, tuple[TextColumn, ...]]]:
        """A repeat is rejected as such, whatever else is wrong with it."""
        verdicts = self.judged.load_verdicts()
        rulings = self._rulings(verdicts)
        is_repeat = np.zeros(self.count, np.bool_)
        is_repeat[verdicts["row"]] = verdicts["repeats"]
        first = 0
        for table, texts in self.judged.rows.tables():
            span = slice(first, first + len(table))
            first += len(table)
            ruled = pa.array(_RULINGS).take(np.maximum(rulings[span], 0))
            reasons = pc.if_else(rulings[span] < 0, table[REASON], ruled)
            table = _with(table, OTHER_REASON.name, pc.if_else(is_repeat[span], reasons, None))
            table = _with(table, REASON, pc.if_else(is_repeat[span], DUPLICATE, reasons))
            yield _explained(table) if self.explains else table, texts

    def batches(self) -> Iterator[Batch]:
        for table, texts in self.tables():
            yield Batch.of_whole(table, texts)
            progress.advance(len(table))
