"""What readers yield: batches of kept rows, with the rows left out and why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, one_chunk
from cosalign.formats.text.streams import Stream

PLACE = pa.schema([("source_file", pa.string()), ("source_line", pa.int64())])
REJECTED = pa.schema([*PLACE, ("reason", pa.string()), ("text", pa.string())])

# The reasons that count towards --max-rejected, and what to do about each.
UNREADABLE = {
    "invalid_encoding": "name the encoding with --encoding",
    "nul_byte": "if the file is UTF-16 without a byte-order mark, say --encoding utf-16-le",
    "wrong_columns": "the rows do not all have the same number of fields",
    "malformed": "check the format with `cosalign info FILE`",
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
class Source:
    """One input (a file, or a set of aligned files), and all that was decided about reading it."""

    form: str
    streams: tuple[Stream, ...]
    fields: tuple[str, ...]  # as the file names them; empty where it does not
    schema: pa.Schema  # a field for each column of the file, under the name it is given
    texts: tuple[TextColumn, ...] = ()
    skip: int = 0  # lines above the data
    delimiter: str = "\t"
    partitions: Mapping[str, str | None] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.streams[0].label

    @property
    def size(self) -> int:
        return sum(stream.size for stream in self.streams)

    @property
    def columns(self) -> pa.Schema:
        """The columns of its batches."""
        own = [column.with_nullable(True) for column in self.schema if column.name not in PLACE.names]
        return pa.schema([*PLACE, *own, *((name, pa.string()) for name in self.partitions)])


@dataclass(frozen=True)
class Batch:
    rows: pa.Table
    texts: tuple[TextColumn, ...]
    rejected: pa.Table = field(default_factory=REJECTED.empty_table)

    def __len__(self) -> int:
        return len(self.rows) + len(self.rejected)

    def text(self, column: TextColumn) -> Strings:
        return one_chunk(self.rows[column.name])

    def reject(self, mask: Array, reason: str, shown: Strings | None = None) -> Batch:
        """Move rows to the rejected ones, with `shown` or else their texts as evidence."""
        if not mask.any():
            return self
        gone = self.rows.filter(mask)
        if shown is None:
            evidence = pc.binary_join_element_wise(
                *(gone[text.name] for text in self.texts), "\t", null_handling="replace"
            )
        else:
            evidence = shown.filter(mask)
        moved = pa.table([*gone.select(PLACE.names).columns, pa.repeat(reason, len(gone)), evidence], schema=REJECTED)
        return replace(self, rows=self.rows.filter(~mask), rejected=pa.concat_tables([self.rejected, moved]))


def as_mask(values: pa.Array | pa.ChunkedArray, null: bool = False) -> Array:
    return np.asarray(one_chunk(values).fill_null(null).to_numpy(zero_copy_only=False))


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
