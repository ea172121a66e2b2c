"""Nearest neighbours by blocked matrix products, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cosalign.core.runtime.arrays import Array, Floats, spans
from cosalign.core.runtime.jit import inlined, kernel
from cosalign.core.runtime.simd import prefetch, weighted_sum
from cosalign.core.runtime.threads import ONE_THREAD, ThreadPool

_QUERIES = 512
_CANDIDATES = 2048
MARGIN_NEIGHBOURS = 4
NONE = np.float32(-4)  # below any cosine


@inlined
def insert_neighbour(scores: Array, ids: Array, row: int, score: float, candidate: int) -> None:
    at = scores.shape[1] - 1
    while at and scores[row, at - 1] < score:
        scores[row, at] = scores[row, at - 1]
        ids[row, at] = ids[row, at - 1]
        at -= 1
    scores[row, at] = score
    ids[row, at] = candidate


@kernel
def _keep_best(block: Array, rows: Array, columns: Array, scores: Array, ids: Array) -> None:
    """`block[i, j]` scores candidate `columns[j]` for query `rows[i]`; `scores` and `ids` (queries, k) are updated."""
    for i in range(len(block)):
        line = block[i]
        row = rows[i]
        least = scores[row, -1]
        for start in range(0, len(line), 32):
            part = line[start : start + 32]
            better = 0
            for j in range(len(part)):  # without a branch, so that it is vectorised
                better += part[j] > least
            for j in range(len(part) if better else 0):
                if part[j] > least:
                    insert_neighbour(scores, ids, row, part[j], columns[start + j])
                    least = scores[row, -1]


@kernel
def _merge(scores: Array, ids: Array, rows: Array, new_scores: Array, new_ids: Array) -> None:
    for i in range(len(rows)):
        for j in range(new_scores.shape[1]):
            if new_scores[i, j] > scores[rows[i], -1]:
                insert_neighbour(scores, ids, rows[i], new_scores[i, j], new_ids[i, j])


@dataclass(frozen=True)
class Neighbours:
    """Each query's best candidates so far, best first. An empty place has the id -1."""

    scores: Floats
    ids: Array

    @classmethod
    def empty(cls, queries: int, k: int) -> Neighbours:
        return cls(np.full((queries, k), NONE), np.full((queries, k), -1, np.int64))

    def search(self, queries: Floats, rows: Array, candidates: Floats, ids: Array) -> None:
        """Offer the candidates to the queries, whose places here are `rows`."""
        for query_span in spans(len(queries), _QUERIES):
            for candidate_span in spans(len(candidates), _CANDIDATES):
                _keep_best(
                    queries[query_span] @ candidates[candidate_span].T,
                    rows[query_span],
                    ids[candidate_span],
                    self.scores,
                    self.ids,
                )

    def merge(self, rows: Array, other: Neighbours) -> None:
        _merge(self.scores, self.ids, rows, other.scores, other.ids)

    def mean(self) -> Floats:
        filled = self.ids >= 0
        return np.asarray((self.scores * filled).sum(axis=1) / np.maximum(1, filled.sum(axis=1)), np.float32)


def nearest(queries: Floats, candidates: Floats, k: int, pool: ThreadPool = ONE_THREAD) -> Neighbours:
    neighbours = Neighbours.empty(len(queries), k)
    ids = np.arange(len(candidates))
    pool.split(lambda lo, hi: neighbours.search(queries[lo:hi], np.arange(lo, hi), candidates, ids), len(queries))
    return neighbours


@kernel
def _widen(halves: Array, rows: Array, out: Array) -> None:
    ones = np.ones(len(rows), np.float32)
    for i in range(len(rows)):
        for j in range(0, halves.shape[1] if i + 4 < len(rows) else 0, 32):
            prefetch(halves, np.int64(rows[i + 4]) * halves.shape[1] + j)
        weighted_sum(out, i * halves.shape[1], halves, rows, ones, i, i + 1)


def widened(halves: Array, rows: Array) -> Floats:
    """`halves[rows]`, from float16 to float32."""
    out = np.empty((len(rows), halves.shape[1]), np.float32)
    _widen(halves.view(np.uint16), rows.astype(np.int32), out)
    return out


@kernel
def one_to_one(pairs: Array, left: int, right: int) -> Array:
    """Which pairs are the first to use both of their sides."""
    kept = np.zeros(len(pairs), np.bool_)
    left_used = np.zeros(left, np.bool_)
    right_used = np.zeros(right, np.bool_)
    for i in range(len(pairs)):
        if not left_used[pairs[i, 0]] and not right_used[pairs[i, 1]]:
            kept[i] = left_used[pairs[i, 0]] = right_used[pairs[i, 1]] = True
    return kept
