"""A map between two languages' word vectors from seed pairs, refined by self-learning."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cosalign.core.embed.maps import Map, Moments, linear, orthogonal
from cosalign.core.embed.pooling import make_unit
from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.runtime.threads import ThreadPool
from cosalign.core.search.neighbours import nearest
from cosalign.core.search.retrieval import CSLS_NEIGHBOURS

FREQUENT = 10_000  # words of each language that self-learning draws on


@dataclass(frozen=True)
class Seeds:
    """Pairs of vectors, and a number for each pair's left word: a word may have several translations."""

    left: Floats
    right: Floats
    words: Array

    def where(self, mask: Array) -> Seeds:
        return Seeds(self.left[mask], self.right[mask], self.words[mask])


def _unit(rows: Floats) -> Floats:
    rows = np.array(rows, np.float32)
    make_unit(rows)
    return rows


def _penalised(candidates: Floats, queries: Floats, pool: ThreadPool) -> Floats:
    """With one more column, so that a product with queries that end in a 1 ranks by CSLS."""
    return np.column_stack([candidates, -nearest(candidates, queries, CSLS_NEIGHBOURS, pool).mean() / np.float32(2)])


def _best(queries: Floats, penalised: Floats, pool: ThreadPool) -> Array:
    return nearest(np.column_stack([queries, np.ones(len(queries), np.float32)]), penalised, 1, pool).ids[:, 0]


def fit_word_map(kind: str, seeds: Seeds, source: Floats, pivot: Floats, rounds: int, pool: ThreadPool) -> Map:
    """Each round fits again on the frequent words that are each other's nearest by CSLS, and on the seeds."""
    solve = {"linear": linear, "orthogonal": orthogonal}[kind]
    given = Moments.of(seeds.left, seeds.right)
    word_map = solve(given)
    source = source[:FREQUENT]
    pivot = pivot[:FREQUENT]
    for _ in range(rounds):
        x = _unit(word_map.apply(source))
        y = _unit(pivot)
        forward = _best(x, _penalised(y, x, pool), pool)
        backward = _best(y, _penalised(x, y, pool), pool)
        mutual = np.flatnonzero(backward[forward] == np.arange(len(x)))
        word_map = solve(given + Moments.of(source[mutual], pivot[forward[mutual]]))
    return word_map


def translation_accuracy(word_map: Map, held: Seeds, source: Floats, pivot: Floats, pool: ThreadPool) -> float:
    """The percentage of words whose nearest by CSLS, among the pivot's frequent words, is one of their translations."""
    candidates = np.concatenate([_unit(held.right), _unit(pivot[: 3 * FREQUENT])])
    best = _best(
        _unit(word_map.apply(held.left)), _penalised(candidates, _unit(word_map.apply(source[:FREQUENT])), pool), pool
    )
    right = np.einsum("ij,ij->i", candidates[best], candidates[: len(best)]) > 0.9999
    return round(100 * len(set(held.words[right])) / len(set(held.words)), 2)
