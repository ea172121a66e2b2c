"""From neighbours to pairs: each sentence's candidate with the greatest margin, and then a choice of one to one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cosalign.core.runtime.arrays import Array, Floats, groups
from cosalign.core.search.neighbours import Neighbours, one_to_one
from cosalign.engine.job import Job
from cosalign.engine.runner import Messages, Step
from cosalign.engine.stage import Stage, load_arrays, save_arrays
from cosalign.formats.store.storage import Location
from cosalign.tasks.mine.blocks import SentenceBlocks
from cosalign.tasks.mine.search import Neighbourhood

EDGES_A_TASK = 2_000_000
EDGE = np.dtype([("source", np.int64), ("target", np.int64), ("margin", np.float32)])
_MARGIN_BINS = np.linspace(0, 4, 2049)


@dataclass(frozen=True)
class EdgeFile:
    """Candidate pairs, by the numbers of their sentences."""

    file: Location
    count: int

    @classmethod
    def save(cls, staging: Location, edges: Array) -> EdgeFile:
        return cls(save_arrays(staging, edges), len(edges))

    def __len__(self) -> int:
        return self.count

    def load(self) -> Array:
        return load_arrays(self.file, 1)[0]

    def histogram(self) -> Array:
        """Of the margins."""
        return np.bincount(margin_bins(self.load()), minlength=len(_MARGIN_BINS))


def margin_bins(edges: Array) -> Array:
    return np.searchsorted(_MARGIN_BINS[1:], edges["margin"])


def _joined(parts: Iterable[Array]) -> Array:
    return np.concatenate([np.zeros(0, EDGE), *parts])


def best_first(edges: Array) -> Array:
    return np.lexsort((edges["target"], edges["source"], -edges["margin"]))


def _firsts(values: Array) -> Array:
    is_first = np.zeros(len(values), np.bool_)
    is_first[np.unique(values, return_index=True)[1]] = True
    return is_first


def _means_without_nearest(neighbours: Neighbours) -> Floats:
    """The farthest neighbour stands in for the next, which was not searched for."""
    columns = [*range(1, neighbours.ids.shape[1]), -1]
    means = Neighbours(neighbours.scores[:, columns], neighbours.ids[:, columns]).mean()
    return np.where(neighbours.ids[:, 1] >= 0, means, neighbours.mean())


def best_candidates(
    queries: Sequence[Neighbourhood],
    others: Sequence[Neighbourhood],
    role: str,
    least_margin: float,
    stage: Stage,
    decoys: bool = False,
) -> list[EdgeFile]:
    """A margin needs both sentences' neighbourhoods, so each candidate visits the other's block and comes back.

    `role` is what the queries are in an edge: "source" or "target". `decoys` are the candidates that there would be
    without the sentences' nearest neighbours.
    """
    other_role = "target" if role == "source" else "source"
    other_blocks = SentenceBlocks([neighbourhood.block for neighbourhood in others])
    staging = stage.staging

    def send(number: int) -> Messages:
        neighbours = queries[number].load()
        rows, columns = np.nonzero(neighbours.ids >= 0)
        edges = np.zeros(len(rows), EDGE)
        edges[role] = queries[number].block.numbers[rows]
        edges[other_role] = neighbours.ids[rows, columns]
        edges["margin"] = neighbours.scores[rows, columns]  # the cosine, until the other's mean is known
        means = (_means_without_nearest(neighbours) if decoys else neighbours.mean())[rows]
        for block, places in groups(other_blocks.blocks_of(edges[other_role])):
            yield block, (number, edges[places], means[places], columns[places] == 0)

    def divide(block: int, values: Iterator[tuple[int, Array, Floats, Array]]) -> Messages:
        theirs = others[block].load() if decoys else None
        other_means = _means_without_nearest(theirs) if theirs else others[block].means()
        for number, edges, means, is_nearest in values:
            cosines = edges["margin"]
            edges = edges.copy()
            other_rows = edges[other_role] - others[block].block.first
            edges["margin"] = cosines / np.maximum((means + other_means[other_rows]) / 2, 1e-6)
            is_candidate = edges["margin"] >= least_margin
            if theirs:
                was_found_first = theirs.ids[other_rows, 0] == edges[role]
                # An approximate search may have missed the query, which is then nearer than all that it found.
                was_missed = cosines > theirs.scores[other_rows, 0]
                is_mutual = is_nearest & (was_found_first | was_missed)
                is_candidate &= ~is_mutual
            yield number, edges[is_candidate]

    def choose(number: int, values: Iterator[Array]) -> Messages:
        edges = _joined(values)
        edges = edges[best_first(edges)]
        if len(edges):
            yield number, EdgeFile.save(staging, edges[_firsts(edges[role])])

    return stage.group_by(send, range(len(queries)), Step(len(others), divide), Step(len(queries), choose))


def _greedy(staging: Location, files: Sequence[EdgeFile]) -> EdgeFile:
    edges = _joined(file.load() for file in files)
    edges = edges[best_first(edges)]
    sources = np.unique(edges["source"], return_inverse=True)[1]
    targets = np.unique(edges["target"], return_inverse=True)[1]
    return EdgeFile.save(staging, edges[one_to_one(np.column_stack([sources, targets]), len(edges), len(edges))])


def _mutual_best(files: Sequence[EdgeFile], stage: Stage) -> list[tuple[EdgeFile, EdgeFile]]:
    """Edges that are the best of both their sentences, which a greedy choice takes too; and those still open."""
    buckets = 2 * math.ceil(sum(map(len, files)) / EDGES_A_TASK)
    staging = stage.staging

    def to(role: str, edges: Array, flags: Array) -> Messages:
        return ((bucket, (edges[rows], flags[rows])) for bucket, rows in groups(edges[role] % buckets))

    def gathered(values: Iterator[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Best first; of an edge that came twice, the flagged copy first."""
        received = list(values)
        edges = _joined(edges for edges, _ in received)
        flags = np.concatenate([np.zeros(0, np.bool_), *(flags for _, flags in received)])
        order = np.lexsort((~flags, edges["target"], edges["source"], -edges["margin"]))
        return edges[order], flags[order]

    def send(file: EdgeFile) -> Messages:
        return to("source", file.load(), np.zeros(len(file), np.bool_))

    def flag_best_of_source(_: int, values: Iterator[tuple[Array, Array]]) -> Messages:
        edges = gathered(values)[0]
        return to("target", edges, _firsts(edges["source"]))

    def accept(_: int, values: Iterator[tuple[Array, Array]]) -> Messages:
        edges, is_best_of_source = gathered(values)
        accepted = is_best_of_source & _firsts(edges["target"])
        alive = accepted | ~np.isin(edges["target"], edges["target"][accepted])
        return to("source", edges[alive], accepted[alive])

    def save(bucket: int, values: Iterator[tuple[Array, Array]]) -> Messages:
        edges, accepted = gathered(values)
        still_open = ~np.isin(edges["source"], edges["source"][accepted])
        yield bucket, (EdgeFile.save(staging, edges[accepted]), EdgeFile.save(staging, edges[still_open]))

    return stage.group_by(send, files, *(Step(buckets, step) for step in (flag_best_of_source, accept, save)))


def choose_one_to_one(candidates: Sequence[EdgeFile], job: Job) -> list[EdgeFile]:
    """As if the edges were taken best first, each unless one of its sentences is taken already."""
    chosen: list[EdgeFile] = []
    rounds = itertools.count(1)
    while sum(map(len, candidates)) > EDGES_A_TASK:
        results = _mutual_best(candidates, job.stage(f"choosing pairs, round {next(rounds)}"))
        chosen += [accepted for accepted, _ in results]
        candidates = [still_open for _, still_open in results]
    return chosen + job.stage("choosing pairs").map(partial(_greedy, job.staging), [candidates])
