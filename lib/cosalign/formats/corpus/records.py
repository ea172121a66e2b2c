"""What readers yield: batches of kept rows, with the rows left out and why."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, as_mask, one_chunk
from cosalign.core.runtime.without_pandas import load_pandas_for
from cosalign.core.text.pairs import Pairs
from cosalign.errors import InputError
from cosalign.formats.text.streams import Stream

PLACE = pa.schema([("source_file", pa.string()), ("source_line", pa.int64())])
# The two columns that carry a batch's rejections when it is one table.
REASON = "cosalign reason"
LINE = "cosalign line"

# The reasons that count towards --max-rejected, and what to do about each.
UNREADABLE = {
    "invalid_encoding": "name the encoding with --encoding",
    "nul_byte": "if the file is UTF-16 without a byte-order mark, say --encoding utf-16-le",
    "wrong_columns": "the rows do not all have the same number of fields",
    "malformed": "check the format with `cosalign info FILE`; CSV that Spark wrote needs --csv-escape backslash",
    "too_long": "split the texts into sentences",
}
BATCH_ROWS = 8192


@dataclass(frozen=True)
class TextColumn:
    """A column of text, in one language or in the one that another column names."""

    name: str
    lang: str | None = None
    lang_column: str | None = None


@dataclass(frozen=True)
class Dialect:
    """How the cells of a line are set apart."""

    delimiter: str = "\t"
    backslashes: bool = False  # a quote within a quoted cell is \" and not ""
    padded: bool = False  # a space follows each delimiter


@dataclass(frozen=True)
class Source:
    """One input (a file, or a set of aligned files), and all that was decided about reading it."""

    form: str
    streams: tuple[Stream, ...]
    fields: tuple[str, ...]  # as the file names them; empty where it does not
    schema: pa.Schema  # a field for each column of the file, under the name it is given
    texts: tuple[TextColumn, ...] = ()
    skip: int = 0  # lines above the data
    dialect: Dialect = field(default_factory=Dialect)
    partitions: Mapping[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        load_pandas_for(self.schema)

    def __str__(self) -> str:
        return self.streams[0].label

    def making_way_for(self, added: Iterable[str]) -> Source:
        """With the prefix `input_` on each column that a command is about to add, as often as makes the name new."""
        clashing = {name.casefold() for name in added}
        taken = clashing | {name.casefold() for name in self.schema.names}
        columns = []
        for column in self.schema:
            name = column.name
            while column.name.casefold() in clashing and name.casefold() in taken:
                name = f"input_{name.casefold()}"
            columns.append(column.with_name(name))
        return replace(self, schema=pa.schema(columns))

    @property
    def size(self) -> int:
        return sum(stream.size for stream in self.streams)

    @property
    def text_size(self) -> int:
        return sum(stream.text_size for stream in self.streams)

    @property
    def columns(self) -> pa.Schema:
        """The columns of its batches."""
        columns = [column.with_nullable(True) for column in self.schema if column.name not in PLACE.names]
        return pa.schema([*PLACE, *columns, *((name, pa.string()) for name in self.partitions)])


@dataclass(frozen=True)
class Rejection:
    """Rows that were left out for one reason, with all the columns that they had by then."""

    reason: str
    rows: pa.Table
    order: Array  # of each among all the rows of its batch
    lines: Strings | None = None  # as they stood in the file, where they could not be read

    def evidence(self, texts: Sequence[TextColumn]) -> Strings:
        if self.lines is not None:
            return self.lines
        sides = [one_chunk(self.rows[text.name]) for text in texts if text.name in self.rows.column_names]
        return pc.binary_join_element_wise(*sides, "\t", null_handling="replace")


@dataclass(frozen=True)
class Batch:
    rows: pa.Table
    texts: tuple[TextColumn, ...]
    rejections: tuple[Rejection, ...] = ()

    def __len__(self) -> int:
        return len(self.rows) + sum(len(rejection.rows) for rejection in self.rejections)

    @property
    def order(self) -> Array:
        """Of each kept row among all the rows."""
        rejected = [rejection.order for rejection in self.rejections]
        return np.delete(np.arange(len(self)), np.concatenate(rejected)) if rejected else np.arange(len(self))

    def text(self, column: TextColumn) -> Strings:
        return one_chunk(self.rows[column.name])

    def pairs(self) -> Pairs:
        first, second = self.texts
        return Pairs(self.text(first), self.text(second))

    def with_column(self, name: str, values: Any) -> Batch:
        """Added, or in place of the column of that name."""
        if name in self.rows.column_names:
            return replace(self, rows=self.rows.set_column(self.rows.column_names.index(name), name, values))
        return replace(self, rows=self.rows.append_column(name, values))

    def with_columns_by_rows(self, columns: pa.Schema, parts: Sequence[tuple[Array, pa.Table]]) -> Batch:
        """Each part is some of the rows, with their values. Together they are all the rows."""
        order = np.argsort(np.concatenate([np.zeros(0, np.int64), *(rows for rows, _ in parts)]))
        table = pa.concat_tables([columns.empty_table(), *(values for _, values in parts)])
        table = table.take(order) if len(parts) > 1 else table
        batch = self
        for name in columns.names:
            batch = batch.with_column(name, table[name])
        return batch

    def reject(self, mask: Array, reason: str, lines: Strings | None = None) -> Batch:
        if not mask.any():
            return self
        shown = None if lines is None else lines.filter(mask)
        rejection = Rejection(reason, self.rows.filter(mask), self.order[mask], shown)
        return replace(self, rows=self.rows.filter(~mask), rejections=(*self.rejections, rejection))

    def reject_each(self, reasons: Strings, lines: Strings | None = None) -> Batch:
        """`reasons` has a value for each kept row: null if it stays."""
        order = self.order
        rejections = list(self.rejections)
        for reason in reasons.drop_null().unique().to_pylist():
            mask = as_mask(pc.equal(reasons, reason))
            shown = None if lines is None else lines.filter(mask)
            has_lines = shown is not None and not shown.null_count
            rejections.append(Rejection(reason, self.rows.filter(mask), order[mask], shown if has_lines else None))
        rows = self.rows if reasons.null_count == len(reasons) else self.rows.filter(reasons.is_null())
        return Batch(rows, self.texts, tuple(rejections))

    def only_rejected(self) -> Batch:
        """For a job that keeps its rows somewhere else."""
        kept = self.order
        rejections = [replace(one, order=one.order - np.searchsorted(kept, one.order)) for one in self.rejections]
        return Batch(self.rows.slice(0, 0), self.texts, tuple(rejections))

    def is_like(self, other: Batch) -> bool:
        return self.texts == other.texts and self.rows.schema == other.rows.schema

    @classmethod
    def join(cls, batches: Sequence[Batch]) -> Batch:
        """Batches that are alike, one after another."""
        if not any(batch.rejections for batch in batches):
            return cls(pa.concat_tables([batch.rows for batch in batches]).combine_chunks(), batches[0].texts)
        return cls.of_whole(pa.concat_tables([batch.whole() for batch in batches]).combine_chunks(), batches[0].texts)

    def whole(self) -> pa.Table:
        """All rows in their order, with two more columns: REASON, and LINE for a row that could not be read."""
        nothing = pa.nulls(len(self.rows), pa.string())
        tables = [self.rows.append_column(REASON, nothing).append_column(LINE, nothing)]
        for rejection in self.rejections:
            count = len(rejection.rows)
            lines = pa.nulls(count, pa.string()) if rejection.lines is None else rejection.lines.cast(pa.string())
            table = rejection.rows.append_column(REASON, pa.repeat(rejection.reason, count)).append_column(LINE, lines)
            tables.append(conform(table, tables[0].schema))
        if not self.rejections:
            return tables[0]
        order = np.concatenate([self.order, *(rejection.order for rejection in self.rejections)])
        return pa.concat_tables(tables).take(np.argsort(order))

    @classmethod
    def of_whole(cls, table: pa.Table, texts: tuple[TextColumn, ...]) -> Batch:
        rows = table.drop_columns([REASON, LINE])
        return cls(rows, texts).reject_each(one_chunk(table[REASON]), one_chunk(table[LINE]))


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The same rows under the schema of the whole output: columns that this input lacks are null."""
    have = set(table.column_names)
    columns = [
        table[column.name].cast(column.type) if column.name in have else pa.nulls(len(table), column.type)
        for column in schema
    ]
    return pa.table(columns, schema=schema)


def is_blank(texts: Strings) -> Array:
    return as_mask(pc.or_(pc.equal(pc.binary_length(texts), 0), pc.utf8_is_space(texts)), null=True)


def make_batch(
    source: Source, lines: Array, columns: list[pa.Array], faults: Mapping[str, Array], raw: Strings | None = None
) -> Batch:
    """Rows from parsed columns. A row is rejected for its first fault, else if one of its texts is blank."""
    named = {"source_file": pa.repeat(str(source), len(lines)), "source_line": pa.array(lines, pa.int64())}
    named |= zip(source.schema.names, columns, strict=True)
    named |= {name: pa.repeat(pa.scalar(value, pa.string()), len(lines)) for name, value in source.partitions.items()}
    schema = source.columns
    batch = Batch(pa.table([named[name] for name in schema.names], schema=schema), source.texts)
    blank = np.logical_or.reduce([is_blank(named[text.name]) for text in source.texts])
    alive = np.ones(len(lines), np.bool_)
    for reason, mask in [*faults.items(), ("empty", blank)]:
        if (mask & alive).any():
            batch = batch.reject(mask[alive], reason, None if raw is None else raw.filter(alive))
            alive &= ~mask
    return batch


def text_columns(sources: Sequence[Source]) -> list[TextColumn]:
    return list({text.name: text for source in sources for text in source.texts}.values())


def input_languages(sources: Sequence[Source]) -> tuple[str, ...]:
    """Empty if they vary by row."""
    langs = tuple(dict.fromkeys(text.lang for source in sources for text in source.texts))
    return () if None in langs else tuple(filter(None, langs))


def streams_of(sources: Sequence[Source]) -> list[Stream]:
    return [stream for source in sources for stream in source.streams]


def with_new_columns(schema: pa.Schema, columns: Sequence[pa.Field], cure: str = "") -> pa.Schema:
    for column in columns:
        if column.name.casefold() in map(str.casefold, schema.names):
            raise InputError(f"the input already has a column {column.name!r}{cure}")
    return pa.schema([*schema, *columns])
