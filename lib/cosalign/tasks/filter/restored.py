"""The rows of an earlier output, with those that it rejected put back in their places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.errors import InputError
from cosalign.formats.corpus.export import parquet_batches
from cosalign.formats.corpus.records import LINE, PLACE, REASON, Batch, Source, TextColumn, conform
from cosalign.formats.corpus.rejected import KEPT_BEFORE, stored_name
from cosalign.formats.corpus.splits import Split
from cosalign.formats.text.streams import Stream
from cosalign.model.scorer import DEFAULT_THRESHOLD
from cosalign.tasks.filter.columns import (
    CUTS,
    DUPLICATE,
    EARLIER,
    EXCLUDED,
    EXPLANATION,
    KEPT,
    LOW_SCORE,
    MATCHED,
    OTHER_REASON,
    PASSED,
    REPEATS,
    REVIEWER,
    STOCK_PHRASES,
)
from cosalign.tasks.filter.rules import RULES
from cosalign.tasks.filter.settings import FilterSettings

FILTER_REASONS = (*(rule.reason for rule in RULES), *CUTS, DUPLICATE, EXCLUDED, REVIEWER)
_FAULTS = {
    "invalid_encoding": "is not UTF-8, as it was when it was written",
    "wrong_columns": "does not have as many fields as its header",
}


def _among(column: pa.ChunkedArray, values: Sequence[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(values, pa.string()))


def _interleaved(kept: Iterator[pa.Table], rejected: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Each rejected row goes after as many kept rows as its KEPT_BEFORE says."""
    waiting = next(kept, None)
    done = 0  # kept rows
    for rows in rejected:
        while len(rows):
            before = rows[KEPT_BEFORE].to_numpy()
            taken = 0 if waiting is None else int(np.clip(before[-1] - done, 0, len(waiting)))
            ready = len(rows) if waiting is None else int(np.searchsorted(before, done + taken, side="right"))
            tables = [rows[:ready].drop_columns(KEPT_BEFORE)]
            if waiting is not None:
                tables.append(waiting[:taken])
                waiting = waiting[taken:] if taken < len(waiting) else next(kept, None)
            # A rejected row sorts just before the kept row that followed it.
            places = np.concatenate([before[:ready] - 0.5, done + np.arange(taken)])
            yield pa.concat_tables(tables).take(np.argsort(places, kind="stable"))
            done += taken
            rows = rows[ready:]
    if waiting is not None:
        yield from chain([waiting], kept)


def tsv_tables(stream: Stream, header: Sequence[str], texts: Sequence[TextColumn]) -> Iterator[pa.Table]:
    """Of a file that we wrote, every column as text. The rejected rows' own places take those of their lines."""
    names = [f"stored {name}" if name in PLACE.names else name for name in header]
    source = Source("tsv", (stream,), tuple(header), pa.schema(dict.fromkeys(names, pa.string())), tuple(texts), skip=1)
    for batch in Split(source).batches():
        for rejection in batch.rejections:
            if rejection.reason in _FAULTS:
                raise InputError(f"{stream}:{rejection.rows['source_line'][0]}: {_FAULTS[rejection.reason]}")
        table = batch.whole().drop_columns([name for name in PLACE.names if name in header])
        yield table.rename_columns([name.removeprefix("stored ") for name in table.column_names])


def parquet_tables(stream: Stream) -> Iterator[pa.Table]:
    row = 1
    for table in map(pa.table, parquet_batches(stream.location)):
        if "source_file" not in table.column_names:  # beads
            table = table.append_column("source_file", pa.repeat(str(stream), len(table)))
            table = table.append_column("source_line", pa.array(row + np.arange(len(table))))
        row += len(table)
        yield table


@dataclass(frozen=True)
class StoredFile:
    stream: Stream
    header: Sequence[str] = ()  # of a TSV file; Parquet has none

    def tables(self, texts: Sequence[TextColumn] = (TextColumn("reason"),)) -> Iterator[pa.Table]:
        return tsv_tables(self.stream, self.header, texts) if self.header else parquet_tables(self.stream)


@dataclass(frozen=True)
class RestoredPart:
    kept: StoredFile | None
    rejected: StoredFile | None
    columns: pa.Schema
    texts: tuple[TextColumn, ...]
    is_filtered: bool
    settings: FilterSettings  # of the run that reads it
    count: int | None = None

    @property
    def size(self) -> int:
        return sum(file.stream.size for file in (self.kept, self.rejected) if file)

    @property
    def _schema(self) -> pa.Schema:
        notes = [note for note in MATCHED if note.name not in self.columns.names]
        verdicts = [*notes, EARLIER, REPEATS] if self.is_filtered else []
        return pa.schema([*self.columns, *verdicts, (REASON, pa.string()), (LINE, pa.string())])

    def _typed(self, columns: dict[str, pa.ChunkedArray], schema: pa.Schema) -> pa.Table:
        """In a text file, a null is an empty cell."""
        for name in columns.keys() & set(schema.names):
            is_ours = name in (*MATCHED.names, EXPLANATION.name, OTHER_REASON.name)
            if columns[name].type == pa.string() and (is_ours or schema.field(name).type != pa.string()):
                columns[name] = pc.if_else(pc.equal(columns[name], ""), None, columns[name])
        try:
            return conform(pa.table(columns), schema)
        except pa.ArrowInvalid as error:
            file = next(filter(None, (self.kept, self.rejected))).stream
            raise InputError(f"{file}: it, or its file of rejected rows, was edited: {error}") from None

    def _kept(self, table: pa.Table) -> pa.Table:
        columns = dict(zip(table.column_names, table.columns, strict=True))
        return self._typed(columns | {EARLIER.name: pa.repeat(KEPT, len(table))}, self._schema)

    def _other_reasons(self, rejected: pa.Table, scores: pa.ChunkedArray) -> pa.ChunkedArray:
        """Where they were not stored, a duplicate with no score had some other fault, and stays what it is."""
        if OTHER_REASON.name in rejected.column_names:
            return self._typed({OTHER_REASON.name: rejected[OTHER_REASON.name]}, pa.schema([OTHER_REASON]))[0]
        return pc.if_else(scores.is_null(), DUPLICATE, pc.if_else(pc.less(scores, DEFAULT_THRESHOLD), LOW_SCORE, None))

    def _reopened(self, rejected: pa.Table, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
        """The verdicts of `filter` stand, unless a new cut or --skip asks for the row."""
        is_repeat = pc.equal(rejected["reason"], DUPLICATE)
        others = self._other_reasons(rejected, rows[self.settings.score_column])
        earlier = pc.if_else(is_repeat, others.fill_null(KEPT), rejected["reason"])
        if self.settings.asks_for_cut:
            earlier = pc.if_else(_among(earlier, CUTS), PASSED, earlier)
        skipped = [rule.reason for rule in RULES if rule.name in self.settings.skip]
        columns = {
            EARLIER.name: pc.if_else(_among(earlier, skipped), None, earlier),
            REPEATS.name: pc.and_(is_repeat, DUPLICATE not in self.settings.skip),
            REASON: pc.if_else(_among(rejected["reason"], FILTER_REASONS), None, rejected["reason"]),
        }
        if EXPLANATION.name in rows.column_names and rows[EXPLANATION.name].type == pa.string():
            said = rows[EXPLANATION.name]
            columns[EXPLANATION.name] = pc.if_else(_among(said, [*STOCK_PHRASES.values()]), None, said)
        return columns

    def _rejected(self, table: pa.Table) -> pa.Table:
        schema = self._schema.append(pa.field(KEPT_BEFORE, pa.int64()))
        columns = {name: table[stored_name(name)] for name in schema.names if stored_name(name) in table.column_names}
        rows = self._typed(
            columns | {REASON: table["reason"], LINE: table["text"], KEPT_BEFORE: table[KEPT_BEFORE]}, schema
        )
        for name, values in self._reopened(table, rows).items() if self.is_filtered else ():
            rows = rows.set_column(rows.column_names.index(name), name, values)
        return rows

    def batches(self) -> Iterator[Batch]:
        kept = (self._kept(table) for table in (self.kept.tables(self.texts) if self.kept else ()) if len(table))
        rejected = map(self._rejected, self.rejected.tables() if self.rejected else ())
        for table in _interleaved(kept, rejected):
            if len(table):
                yield Batch.of_whole(table.combine_chunks(), self.texts)
