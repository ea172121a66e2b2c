"""Translation retrieval: is the nearest sentence on the other side the translation?"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cosalign.core.runtime.arrays import Array, Floats, spans
from cosalign.core.search.neighbours import nearest

CSLS_NEIGHBOURS = 10
# Equal vectors may get scores that differ in their last bits, by their place in a matrix product.
_TIE = 1e-6


@dataclass(frozen=True)
class Ranking:
    ranks: Array  # of each query's translation, from 1; infinite for a zero vector
    retrieved: Array  # the best wrong candidate


def hubness(candidates: Floats, queries: Floats) -> Floats:
    """What CSLS subtracts from a candidate's scores. The query's own term changes no ranking."""
    return nearest(candidates, queries, CSLS_NEIGHBOURS).mean() / np.float32(2)


def rank(queries: Floats, candidates: Floats, texts: Array, csls: bool = False) -> Ranking:
    """Row `i` of each side is a pair of unit vectors. Candidates with equal `texts` are equally right; a tie loses."""
    penalty = hubness(candidates, queries) if csls else np.float32(0)
    ranks = np.empty(len(queries))
    retrieved = np.empty(len(queries), np.int64)
    for span in spans(len(queries), max(1, (1 << 22) // max(1, len(candidates)))):
        scores = queries[span] @ candidates.T - penalty
        partner_scores = scores[:, span].diagonal().copy()
        scores[texts[span, None] == texts] = -np.inf
        ranks[span] = 1 + (scores >= partner_scores[:, None] - _TIE).sum(axis=1)
        retrieved[span] = scores.argmax(axis=1)
    ranks[~(queries.any(axis=1) & candidates.any(axis=1))] = np.inf
    return Ranking(ranks, retrieved)
