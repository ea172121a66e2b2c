"""Small files read together. One by one, the calls into Arrow and the waits for a store cost more than the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np
import pyarrow as pa

from cosalign.formats.corpus.delimited import read_aligned
from cosalign.formats.corpus.records import Batch, Source
from cosalign.formats.corpus.splits import Split, line_batches
from cosalign.formats.store.storage import for_each
from cosalign.formats.text.lines import split_lines
from cosalign.formats.text.streams import BLOCK

_ROW_A_LINE = ("text", "tsv", "pipes", "jsonl")
_MOST_AT_ONCE = 256


@dataclass(frozen=True)
class _Lines:
    """All the rows of a source."""

    source: Source
    texts: Sequence[bytes]  # of each of its files: whole lines
    count: int


def _fetch(source: Source) -> _Lines | None:
    """None for a source that must be read by itself."""
    if source.form not in _ROW_A_LINE:
        source.streams[0].head(1)  # a remote file's start is at hand from then on
        return None
    texts = []
    for stream in source.streams:
        blocks = list(islice(stream.blocks(), 2))
        if len(blocks) != 1:
            return None
        text = blocks[0] if blocks[0].endswith(b"\n") else blocks[0] + b"\n"
        texts.append(text.split(b"\n", source.skip)[-1])
    counts = {text.count(b"\n") for text in texts}
    return _Lines(source, texts, counts.pop()) if len(counts) == 1 else None


def _layout(lines: _Lines | None) -> object:
    """Equal for sources whose lines are parsed in the same way."""
    if lines is None or not lines.count:
        return None
    source = lines.source
    return source.form, source.fields, source.schema, source.texts, source.dialect, list(source.partitions)


def _parse_together(files: Sequence[_Lines]) -> Batch:
    first = files[0].source
    sides = [split_lines([b"".join(texts)], first) for texts in zip(*(file.texts for file in files), strict=True)]
    (batch,) = read_aligned(first, sides, 0) if first.form == "text" else line_batches(first, sides[0], 0)
    owners = np.repeat(np.arange(len(files)), [file.count for file in files])
    numbers = [file.source.skip + np.arange(1, file.count + 1) for file in files]
    places = {
        "source_file": pa.array([str(file.source) for file in files]).take(owners),
        "source_line": pa.array(np.concatenate(numbers)),
    }
    for name in first.partitions:
        places[name] = pa.array([file.source.partitions[name] for file in files], pa.string()).take(owners)
    table = batch.whole()
    for name, column in places.items():
        table = table.set_column(table.column_names.index(name), name, column)
    return Batch.of_whole(table, batch.texts)


def _chunks(sources: Sequence[Source]) -> Iterator[list[Source]]:
    chunk: list[Source] = []
    size = 0
    for source in sources:
        chunk.append(source)
        size += source.text_size
        if size >= BLOCK or len(chunk) == _MOST_AT_ONCE:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk


def is_small(split: Split) -> bool:
    return not split.positions and split.source.text_size < BLOCK // 2


def read_small(sources: Sequence[Source]) -> Iterator[Batch]:
    """The rows that reading each in turn would give."""
    for chunk in _chunks(sources):
        fetched = for_each(_fetch, chunk, chunk[0].streams[0].location)
        for layout, alike in groupby(zip(chunk, fetched, strict=True), lambda pair: _layout(pair[1])):
            if layout:
                yield _parse_together([lines for _, lines in alike if lines])
            else:
                yield from (batch for source, _ in alike for batch in Split(source).batches())
