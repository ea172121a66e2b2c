"""Finding the rows that repeat an earlier one, by a shuffle of their keys."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cosalign.core.runtime.arrays import Array
from cosalign.formats.corpus.records import Batch, Source
from cosalign.formats.store.storage import Location
from cosalign.tasks import progress
from cosalign.tasks.parts import Part, read, total_rows
from cosalign.tasks.running import Keyed, Runner

_MOST_BUCKETS = 500
_ROW_BITS = np.uint64(40)


@dataclass(frozen=True)
class Deduplicated:
    """A part whose repeated rows are rejected. `file` lists them, by their order among its readable rows."""

    part: Part
    file: Location

    @property
    def source(self) -> Source:
        return self.part.source

    @property
    def first(self) -> int:
        return self.part.first

    @property
    def count(self) -> int | None:
        return self.part.count

    def batches(self) -> Iterator[Batch]:
        with self.file.open() as file:
            repeated = np.frombuffer(file.read(), np.int64)
            at = 0
        for batch in self.part.batches():
            mask = np.zeros(len(batch.rows), np.bool_)
            mask[repeated[slice(*np.searchsorted(repeated, [at, at + len(mask)]))] - at] = True
            at += len(mask)
            yield batch.reject(mask, "duplicate")


def groups(labels: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct label, with the positions that have it."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def deduplicate(
    parts: Sequence[Part], runner: Runner, staging: Location, keys_of: Callable[[Batch], Array]
) -> list[Part]:
    """The first of equal rows stays."""
    buckets = min(len(parts), _MOST_BUCKETS)

    def send(job: tuple[int, Part]) -> Keyed:
        keys = np.concatenate([np.zeros(0, np.uint64), *map(keys_of, read(job[1]))])
        places = np.arange(len(keys), dtype=np.uint64) | np.uint64(job[0]) << _ROW_BITS
        return ((bucket, (keys[rows], places[rows])) for bucket, rows in groups(keys % np.uint64(buckets)))

    def find(_: int, values: Iterator[tuple[Array, Array]]) -> Keyed:
        if received := list(values):
            keys, places = map(np.concatenate, zip(*received, strict=True))
            order = np.lexsort((places, keys))
            later = places[order[1:][np.diff(keys[order]) == 0]]
            for number, rows in groups(later >> _ROW_BITS):
                yield number, later[rows] - (np.uint64(number) << _ROW_BITS)

    def record(number: int, values: Iterator[Array]) -> Keyed:
        if received := list(values):
            with (target := staging / uuid.uuid4().hex).create() as file:
                file.write(np.sort(np.concatenate(received)).astype(np.int64).tobytes())
            yield number, (number, target)

    with progress.stage("finding duplicates", total_rows(parts)):
        files = dict(
            runner.shuffle(send, list(enumerate(parts)), (buckets, find), (len(parts), record)) if parts else ()
        )
    return [Deduplicated(part, files[number]) if number in files else part for number, part in enumerate(parts)]
