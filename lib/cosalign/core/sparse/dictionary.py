"""Learning atoms, and the paper's lasso, by SPAMS. It is GPL-3, and only this module imports it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cosalign.core.runtime.arrays import Floats
from cosalign.core.runtime.threads import default_threads, thread_pool
from cosalign.core.sparse.lasso import NativeCoder
from cosalign.errors import missing_extra

_BATCH = 400


def require_spams() -> Any:
    try:
        import spams
    except ImportError:
        raise missing_extra("Learning atoms, or --engine spams,", "sparse") from None
    return spams


def learn_atoms(
    vectors: Floats, count: int, penalty: float, iterations: int, seed: int, start: Floats | None = None
) -> Floats:
    """(count, d), each of norm at most 1."""
    rng = np.random.default_rng(seed)
    if start is None:
        start = vectors[rng.choice(len(vectors), count, replace=count > len(vectors))]
        start = start / np.linalg.norm(start, axis=1, keepdims=True).clip(1e-9)
    shuffled = vectors[rng.permutation(len(vectors))[: iterations * _BATCH]]
    spams = require_spams()
    with thread_pool(1):
        atoms = spams.trainDL(
            np.asfortranarray(shuffled.T),
            D=np.asfortranarray(start.T),
            lambda1=penalty,
            posAlpha=True,
            batchsize=_BATCH,
            iter=iterations,
            numThreads=1,  # more would make the atoms differ from run to run
            verbose=False,
        )
    return np.ascontiguousarray(atoms.T, np.float32)


def penalty_for(vectors: Floats, atoms: Floats, wanted: float) -> float:
    """The penalty that leaves about `wanted` atoms a word, by bisection."""
    coder = NativeCoder(atoms)
    scale = float(np.linalg.norm(vectors, axis=1).mean())
    low = scale / 50
    high = scale
    for _ in range(10):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if coder.code(vectors, middle).nnz > wanted * len(vectors) else (low, middle)
    return float(f"{math.sqrt(low * high):.3g}")


class SpamsCoder:
    def __init__(self, atoms: Floats) -> None:
        self._spams = require_spams()
        self._columns = np.asfortranarray(np.array(atoms).T)

    def code(self, vectors: Floats, penalty: float, threads: int | None = None) -> Any:
        from scipy.sparse import csr_matrix

        if not len(vectors):
            return csr_matrix((0, self._columns.shape[1]), dtype=np.float32)
        options = {"lambda1": penalty, "pos": True, "numThreads": threads or default_threads()}
        with thread_pool(1):
            codes = self._spams.lasso(np.asfortranarray(vectors.T), D=self._columns, **options).T.tocsr()
        codes.data[codes.data < 0] = 0
        codes.eliminate_zeros()
        codes.sort_indices()
        return codes
