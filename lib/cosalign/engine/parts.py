"""The parts that a job's input is cut into."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar, cast

import pyarrow as pa

from cosalign.core.runtime.arrays import spans
from cosalign.engine import progress
from cosalign.engine.job import Job
from cosalign.engine.runner import Messages, Shared, Step
from cosalign.engine.stage import bundle, new_file
from cosalign.formats.corpus.records import BATCH_ROWS, Batch, Source, TextColumn
from cosalign.formats.corpus.small_files import is_small, read_small
from cosalign.formats.corpus.splits import SPLIT_BYTES, Split, can_split, default_partitions, plan
from cosalign.formats.store.storage import Location

T = TypeVar("T")
_WORTH_SPREADING = 2 << 20


class Part(Protocol):
    """Consecutive rows, which one task reads."""

    @property
    def count(self) -> int | None:
        """Of its rows, if that is known before they are read."""

    @property
    def size(self) -> int:
        """About how many bytes it holds."""

    def batches(self) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class SpilledPart:
    """Batches in the staging folder, with their rejected rows."""

    file: Location
    count: int
    size: int

    @classmethod
    def write(cls, staging: Location, batches: Iterable[Batch], most_bytes: float = math.inf) -> SpilledPart:
        """Takes batches until it holds `most_bytes`."""
        file = new_file(staging, ".arrows")
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        count = 0
        size = 0
        with file.create() as sink:
            for batch in batches:
                table = batch.whole()
                # Each batch may come from another file, and so have other text columns.
                table = table.replace_schema_metadata({"texts": json.dumps([asdict(text) for text in batch.texts])})
                with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
                    writer.write_table(table)
                count += len(table)
                size += table.nbytes
                if size >= most_bytes:
                    break
        return cls(file, count, size)

    def tables(self) -> Iterator[tuple[pa.Table, tuple[TextColumn, ...]]]:
        """Each batch as one table, with its text columns."""
        with self.file.open_native() as source:
            end = source.size()
            while source.tell() < end:
                table = pa.ipc.open_stream(source).read_all()
                texts = tuple(TextColumn(**text) for text in json.loads(table.schema.metadata[b"texts"]))
                yield table.replace_schema_metadata(), texts

    def batches(self) -> Iterator[Batch]:
        return (Batch.of_whole(table, texts) for table, texts in self.tables())


@dataclass(frozen=True)
class JoinedPart:
    """Small files as one part, in batches of the usual size."""

    parts: Sequence[Part]

    @property
    def count(self) -> int | None:
        return total_rows(self.parts)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def _read(self) -> Iterator[Batch]:
        for are_small, parts in itertools.groupby(self.parts, lambda part: isinstance(part, Split) and is_small(part)):
            if are_small:
                yield from read_small([cast(Split, part).source for part in parts])
            else:
                yield from (batch for part in parts for batch in part.batches())

    def batches(self) -> Iterator[Batch]:
        held: list[Batch] = []
        rows = 0
        for batch in self._read():
            if held and (rows + len(batch) > BATCH_ROWS or not batch.is_like(held[0])):
                yield Batch.join(held)
                held = []
                rows = 0
            held.append(batch)
            rows += len(batch)
        if held:
            yield Batch.join(held)


@dataclass(frozen=True)
class SourcePart:
    """A part that lies within one source."""

    source: Source
    first: int  # rows or lines before it
    part: Part


def read(part: Part) -> Iterator[Batch]:
    for batch in part.batches():
        yield batch
        progress.advance(len(batch))


def total_rows(parts: Sequence[Part]) -> int | None:
    counts = [part.count for part in parts]
    return None if None in counts else sum(filter(None, counts))


def _slices(batch: Batch, most_bytes: int) -> Iterator[Batch]:
    """Where the work is costly, a part is smaller than a batch."""
    if batch.rows.nbytes <= most_bytes:
        yield batch
        return
    table = batch.whole()
    for span in spans(len(table), max(1, len(table) * most_bytes // table.nbytes // 4)):
        yield Batch.of_whole(table[span], batch.texts)


def _unpack(staging: Location, most_bytes: int, source: Source) -> list[SpilledPart]:
    batches = (piece for batch in read(Split(source)) for piece in _slices(batch, most_bytes))
    return [SpilledPart.write(staging, chain([head], batches), most_bytes) for head in batches]


def cut_each(sources: Sequence[Source], job: Job, cost: int = 1) -> list[SourcePart]:
    """Parts in the order of the input. A large source that cannot be split is unpacked first, to spread its rows.

    `cost` says how many times slower than usual the work on a byte is.
    """
    asked = job.execution.partitions
    total = sum(source.text_size for source in sources)
    # Costly work gets more parts than its bytes would, but no more than a few for each core.
    partitions = asked or min(default_partitions(cost * total, job.cores), max(4 * job.cores, total // SPLIT_BYTES + 1))
    least = total / asked if asked else max(_WORTH_SPREADING / cost, total / job.cores / 2)
    spread = [source for source in sources if not can_split(source) and source.text_size > least]
    if not asked and job.cores == 1:
        spread = []
    unpacked = job.stage("unpacking").map(
        partial(_unpack, job.staging, total // partitions),
        spread,
        keys=[repr((source, partitions)) for source in spread],
    )
    parts: dict[str, list[SourcePart]] = {str(source): [] for source in sources}
    for source, spilled in zip(spread, unpacked, strict=True):
        firsts = itertools.accumulate((part.count for part in spilled), initial=0)
        parts[str(source)] = [SourcePart(source, first, part) for first, part in zip(firsts, spilled, strict=False)]
    spread_names = set(map(str, spread))
    for split in plan([source for source in sources if str(source) not in spread_names], job.runner.map, partitions):
        parts[str(split.source)].append(SourcePart(split.source, split.first, split))
    return list(chain.from_iterable(parts.values()))


def cut(sources: Sequence[Source], job: Job, cost: int = 1) -> list[Part]:
    """As `cut_each`, with small files put together."""
    parts = [piece.part for piece in cut_each(sources, job, cost)]
    bundles = bundle(parts, [part.size for part in parts], job.cores)
    return [JoinedPart(members) if len(members) > 1 else members[0] for members in bundles]


class Corpus(Protocol):
    """Rows that can be read any number of times: the parts of files, or a DataFrame."""

    def share(self, value: T) -> Shared[T]: ...

    def scan(self, label: str, function: Callable[[Iterator[Batch]], T], merge: Callable[[T, T], T]) -> T: ...

    def group_by(self, label: str, send: Callable[[Iterator[Batch]], Messages], step: Step) -> list[Any]: ...


@dataclass(frozen=True)
class PartedCorpus:
    parts: Sequence[Part]
    job: Job

    def share(self, value: T) -> Shared[T]:
        return self.job.share(value)

    def scan(self, label: str, function: Callable[[Iterator[Batch]], T], merge: Callable[[T, T], T]) -> T:
        if not self.parts:
            return function(iter(()))
        stage = self.job.stage(label, total_rows(self.parts))
        return stage.reduce(lambda part: function(read(part)), self.parts, merge)

    def group_by(self, label: str, send: Callable[[Iterator[Batch]], Messages], step: Step) -> list[Any]:
        return self.job.stage(label, total_rows(self.parts)).group_by(lambda part: send(read(part)), self.parts, step)
