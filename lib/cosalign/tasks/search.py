"""Each sentence's nearest neighbours in another collection, with no cross join.

Sentences belong to cells: clusters, or the groups of `--within`. Cells are dealt to shards of bounded size. A task
holds one shard and offers it to the sentences that probe its cells, and the findings are shuffled back to those.
In an exact search there is one cell, cut into shards.
"""

from __future__ import annotations

import math
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cosalign.core.match.evidence import NEIGHBOURS
from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.runtime.threads import Team, team
from cosalign.core.search.neighbours import Best, nearest, widened
from cosalign.formats.store.storage import Location
from cosalign.tasks import progress
from cosalign.tasks.duplicates import groups
from cosalign.tasks.running import Keyed, Runner

SHARD_SENTENCES = 250_000
BLOCK_SENTENCES = 65_536


def save_arrays(staging: Location, *arrays: Array) -> Location:
    with (target := staging / uuid.uuid4().hex).create() as file:
        for array in arrays:
            np.lib.format.write_array(file, array)
    return target


def load_arrays(source: Location, count: int) -> list[Array]:
    with source.open() as file:
        return [np.lib.format.read_array(file) for _ in range(count)]


@dataclass(frozen=True)
class Block:
    """Sentences of one collection: float16 vectors, and the cells that each probes, its own first."""

    file: Location
    rows: Location
    count: int
    first: int = 0  # the number of its first sentence in the collection

    def load(self) -> list[Array]:
        return load_arrays(self.file, 2)


class _Shard:
    def __init__(self, blocks: Sequence[Block], shard: int, shards: int, exact: bool) -> None:
        parts = []
        for block in blocks:
            (vectors, probes) = block.load()
            numbers = block.first + np.arange(block.count)
            own = (numbers if exact else probes[:, 0]) % shards == shard
            parts.append((vectors[own], numbers[own], probes[own, 0]))
        vectors, numbers, cells = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        order = np.argsort(cells, kind="stable")
        self.vectors = widened(vectors, order)
        self.numbers = numbers[order]
        self._cells, starts = np.unique(cells[order], return_index=True)
        self._bounds = np.append(starts, len(order))

    def offer(self, block: Block, workers: Team) -> Best:
        (vectors, probes) = block.load()
        best = Best.empty(block.count, NEIGHBOURS)

        def search(lo: int, hi: int) -> None:
            rows, columns = np.nonzero(np.isin(probes[lo:hi], self._cells))
            for cell, places in groups(np.searchsorted(self._cells, probes[lo:hi][rows, columns])):
                members = slice(self._bounds[cell], self._bounds[cell + 1])
                for start in range(0, len(places), 512):
                    own = lo + rows[places[start : start + 512]]
                    best.search(widened(vectors, own), own, self.vectors[members], self.numbers[members])

        workers.split(search, block.count)
        return best


@dataclass(frozen=True)
class Found:
    """A block's neighbours, in a staged file, and each of its sentences' mean cosine to them."""

    file: Location
    means: Floats

    def load(self) -> Best:
        return Best(*load_arrays(self.file, 2))


def search(
    sides: Sequence[Sequence[Block]], exact: bool, checked: Floats, runner: Runner, staging: Location
) -> tuple[list[list[Found]], Best]:
    """Both ways. `checked` are vectors of the first side, whose neighbours are also found exactly."""
    blocks = [(side, block) for side in range(2) for block in sides[side]]
    sizes = [sum(block.count for block in own) for own in sides]
    shards = [max(math.ceil(size / SHARD_SENTENCES), min(runner.cores // 2, size // 5000)) for size in sizes]

    def offer(job: tuple[int, int]) -> Keyed:
        held_side, number = job
        shard = _Shard(sides[held_side], number, shards[held_side], exact)
        with team() as workers:
            for bucket, (side, block) in enumerate(blocks):
                if side != held_side:
                    best = shard.offer(block, workers)
                    rows = np.flatnonzero(best.ids[:, 0] >= 0)
                    yield bucket, (rows, Best(best.scores[rows], best.ids[rows]))
                    progress.advance(block.count)
            if held_side == 1:
                best = nearest(checked, shard.vectors, NEIGHBOURS, workers)
                ids = np.append(shard.numbers, -1)[best.ids]
                yield len(blocks), (np.arange(len(checked)), Best(best.scores, ids))

    def merge(bucket: int, values: Iterator[tuple[Array, Best]]) -> Keyed:
        best = Best.empty(blocks[bucket][1].count if bucket < len(blocks) else len(checked), NEIGHBOURS)
        for rows, found in values:
            best.merge(rows, found)
        yield bucket, (bucket, Found(save_arrays(staging, best.scores, best.ids), best.mean()))

    jobs = [(side, number) for side in range(2) for number in range(shards[side])]
    with progress.stage("searching", sizes[0] * shards[1] + sizes[1] * shards[0]):
        done = dict(runner.shuffle(offer, jobs, (len(blocks) + 1, merge)))
    ordered = [done[bucket] for bucket in range(len(blocks))]
    return [ordered[: len(sides[0])], ordered[len(sides[0]) :]], done[len(blocks)].load()
