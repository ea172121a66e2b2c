"""Finding the rows that repeat another, by a shuffle of their keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from cosalign.core.runtime.arrays import Array, Floats, groups
from cosalign.engine.job import Job
from cosalign.engine.parts import Part, read
from cosalign.engine.runner import Messages, Step
from cosalign.engine.stage import load_arrays, save_arrays
from cosalign.formats.corpus.records import Batch
from cosalign.formats.store.storage import Location

T = TypeVar("T")

_MOST_BUCKETS = 2000
_ROW_BITS = np.uint64(40)


@dataclass(frozen=True)
class RowKeys:
    """Some of a part's rows, each with a key. Of rows with equal keys, that with the highest merit stays."""

    rows: Array
    keys: Array
    merits: Floats | None = None  # without them, the first stays


def _losers(keys: Array, places: Array, merits: Array) -> Array:
    order = np.lexsort((places, -merits, keys))
    return np.asarray(places[order[1:][np.diff(keys[order]) == 0]])


def find_repeats(job: Job, label: str, items: Sequence[T], keys_of: Callable[[T], RowKeys]) -> list[Location | None]:
    """For each item, a file of the rows that lose to another; None if it has none."""
    buckets = min(len(items), _MOST_BUCKETS)
    staging = job.staging

    def send(numbered: tuple[int, T]) -> Messages:
        number, item = numbered
        keyed = keys_of(item)
        places = keyed.rows.astype(np.uint64) | np.uint64(number) << _ROW_BITS
        merits = np.zeros(len(places), np.float32) if keyed.merits is None else keyed.merits
        for bucket, rows in groups(keyed.keys % np.uint64(buckets)):
            yield bucket, (keyed.keys[rows], places[rows], merits[rows])

    def compare(_: int, values: Iterator[tuple[Array, Array, Array]]) -> Messages:
        if received := list(values):
            losers = _losers(*map(np.concatenate, zip(*received, strict=True)))
            for number, rows in groups(losers >> _ROW_BITS):
                yield number, losers[rows] - (np.uint64(number) << _ROW_BITS)

    def record(number: int, values: Iterator[Array]) -> Messages:
        if received := list(values):
            yield number, (number, save_arrays(staging, np.sort(np.concatenate(received)).astype(np.int64)))

    stage = job.stage(label)
    files = dict(stage.group_by(send, list(enumerate(items)), Step(buckets, compare), Step(len(items), record)))
    return [files.get(number) for number in range(len(items))]


def repeated_rows(file: Location | None) -> Array:
    return np.zeros(0, np.int64) if file is None else load_arrays(file, 1)[0]


@dataclass(frozen=True)
class _Deduplicated:
    part: Part
    repeats: Location  # by their order among the part's readable rows

    @property
    def count(self) -> int | None:
        return self.part.count

    @property
    def size(self) -> int:
        return self.part.size

    def batches(self) -> Iterator[Batch]:
        repeated = repeated_rows(self.repeats)
        first = 0
        for batch in self.part.batches():
            mask = np.zeros(len(batch.rows), np.bool_)
            start, stop = np.searchsorted(repeated, [first, first + len(mask)])
            mask[repeated[start:stop] - first] = True
            first += len(mask)
            yield batch.reject(mask, "duplicate")


def deduplicate(parts: Sequence[Part], job: Job, keys_of: Callable[[Batch], Array]) -> list[Part]:
    """The parts, with all but the first of equal rows rejected."""

    def part_keys(part: Part) -> RowKeys:
        keys = np.concatenate([np.zeros(0, np.uint64), *map(keys_of, read(part))])
        return RowKeys(np.arange(len(keys)), keys)

    files = find_repeats(job, "finding duplicates", parts, part_keys)
    return [_Deduplicated(part, file) if file else part for part, file in zip(parts, files, strict=True)]
