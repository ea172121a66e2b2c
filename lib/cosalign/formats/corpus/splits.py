"""Cutting sources into splits that workers read on their own, with the line numbers of reading them whole."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from cosalign.formats.corpus.delimited import read_aligned, read_csv, split_batch, unequal_lines
from cosalign.formats.corpus.jsonl import json_batch
from cosalign.formats.corpus.parquet import open_parquet, read_parquet
from cosalign.formats.corpus.records import Batch, Source
from cosalign.formats.corpus.tmx import read_tmx
from cosalign.formats.text.lines import LineIndex, Position, count_line_feeds, read_lines
from cosalign.formats.text.streams import BLOCK, Stream

SPLIT_BYTES = 64 << 20
_SMALLEST_SPLIT = 1 << 20
_COUNTED_BYTES = 256 << 20

Map = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Split:
    """`count` rows of a source, from a position in each of its files; or all of it."""

    source: Source
    positions: tuple[Position, ...] = ()
    count: int | None = None

    @property
    def first(self) -> int:
        return self.positions[0].line if self.positions else self.source.skip

    def batches(self) -> Iterator[Batch]:
        source = self.source
        first = self.first
        if source.form == "parquet":
            yield from read_parquet(source, first, self.count)
            return
        if source.form == "tmx":
            yield from read_tmx(source)
            return
        positions = self.positions or (Position(first, 0, first),) * len(source.streams)
        files = [read_lines(stream, at, self.count) for stream, at in zip(source.streams, positions, strict=True)]
        if source.form == "text":
            yield from read_aligned(source, files, first)
        elif source.form == "csv":
            yield from read_csv(source, files[0], first)
        else:
            yield from line_batches(source, files[0], first)


def line_batches(source: Source, blocks: Iterator[Any], first: int) -> Iterator[Batch]:
    for lines in filter(len, blocks):
        yield (json_batch if source.form == "jsonl" else split_batch)(source, lines, first)
        first += len(lines)


def can_split(source: Source) -> bool:
    """A CSV record or a TMX unit may span lines, so only a reader that started at the top knows where one begins."""
    return source.form not in ("csv", "tmx") and all(stream.seekable for stream in source.streams)


def _count(job: tuple[Stream, int, int, int]) -> Any:
    return count_line_feeds(*job)


def _indexes(streams: list[Stream], run: Map, step: int) -> dict[Stream, LineIndex]:
    reach = _COUNTED_BYTES // step * step
    jobs = [(s, start, min(s.size, start + reach), step) for s in streams for start in range(0, s.size, reach)]
    small = sum(stream.size for stream in streams) <= _COUNTED_BYTES
    counts: dict[Stream, list[Any]] = {stream: [np.zeros(0, np.int64)] for stream in streams}
    for job, counted in zip(jobs, map(_count, jobs) if small else run(_count, jobs), strict=True):
        counts[job[0]].append(counted)
    return {stream: LineIndex(stream, np.concatenate(parts), step) for stream, parts in counts.items()}


def plan(
    sources: Sequence[Source], run: Map, cores: int = 1, partitions: int | None = None, step: int = BLOCK
) -> list[Split]:
    """About `partitions` splits; by default, whole rounds for `cores` of at most SPLIT_BYTES each."""
    total = max(1, sum(source.size for source in sources))
    if partitions is None:
        partitions = min(cores * math.ceil(total / SPLIT_BYTES / cores), math.ceil(total / _SMALLEST_SPLIT))
    lined = [source for source in sources if can_split(source) and source.form != "parquet"]
    indexes = _indexes([stream for source in lined for stream in source.streams], run, step)
    splits = []
    for source in sources:
        if not can_split(source):
            splits.append(Split(source))
            continue
        if source.form == "parquet":
            with open_parquet(source.streams[0]) as file:
                lines = file.metadata.num_rows
        else:
            counts = [indexes[stream].lines for stream in source.streams]
            if len(set(counts)) > 1:
                raise unequal_lines(source, counts)
            lines = counts[0]
        pieces = max(1, round(partitions * source.size / total))
        bounds = np.unique(np.linspace(source.skip, lines, pieces + 1).astype(np.int64)).tolist()
        for start, stop in pairwise(bounds):
            at = (indexes[s].position(start) if s in indexes else Position(start) for s in source.streams)
            splits.append(Split(source, tuple(at), stop - start))
    return splits
