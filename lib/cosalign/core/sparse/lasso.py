"""Non-negative lasso by an active-set method: minimise |x - a D|^2 / 2 + penalty * sum(a) with a >= 0.

One matrix product gives every correlation; after that a word needs only rows of the Gram matrix. Each round admits
the several atoms that violate optimality most, and solves on the active ones by an updated Cholesky factor.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosalign.core.runtime.arrays import Array, Floats, aligned, offsets_of, spans
from cosalign.core.runtime.jit import inlined, kernel
from cosalign.core.runtime.simd import weighted_sum
from cosalign.core.runtime.threads import thread_pool
from cosalign.errors import InputError

# BLAS rounds a row by its place in a block, so equal codes need work that is cut at multiples of this.
BLOCK = 128
_ADMITTED = 8
_RIDGE = 1e-6  # of an atom's square norm: keeps the factor regular when active atoms depend on one another


@inlined
def _append(factor: Array, gram: Array, active: Array, size: int) -> None:
    """Row `size` of the Cholesky factor; its diagonal is kept inverted."""
    atom = gram[active[size]]
    row = factor[size]
    rest = atom[active[size]] * (1 + _RIDGE)
    for i in range(size):
        value = np.float64(atom[active[i]])
        above = factor[i]
        for j in range(i):
            value -= above[j] * row[j]
        row[i] = value * above[i]
        rest -= row[i] * row[i]
    row[size] = 1 / math.sqrt(max(rest, atom[active[size]] * _RIDGE))


@inlined
def _solve(factor: Array, correlations: Array, penalty: float, active: Array, size: int, out: Array) -> None:
    for i in range(size):
        value = correlations[active[i]] - penalty
        row = factor[i]
        for j in range(i):
            value -= row[j] * out[j]
        out[i] = value * row[i]
    for i in range(size - 1, -1, -1):
        row = factor[i]
        value = out[i] = out[i] * row[i]
        for j in range(i):
            out[j] -= row[j] * value


@inlined
def _violators(correlations: Array, fitted: Array, least: float, most: int, violators: Array, values: Array) -> int:
    count = 0
    bar = np.float32(least)
    for start in range(0, len(fitted), 32):
        block = correlations[start : start + 32]
        explained = fitted[start : start + 32]
        above = 0
        for j in range(len(block)):
            above += block[j] - explained[j] > bar
        for j in range(len(block) if above else 0):
            value = block[j] - explained[j]
            if value > bar:
                count = min(count + 1, most)
                at = count - 1
                while at and values[at - 1] < value:
                    violators[at] = violators[at - 1]
                    values[at] = values[at - 1]
                    at -= 1
                violators[at] = start + j
                values[at] = value
                if count == most:
                    bar = values[most - 1]
    return count


@inlined
def _descend(
    factor: Array,
    gram: Array,
    correlations: Array,
    penalty: float,
    active: Array,
    size: int,
    weights: Array,
    best: Array,
) -> int:
    """Move the weights to the optimum on the active atoms, dropping each that reaches zero on the way."""
    while True:
        _solve(factor, correlations, penalty, active, size, best)
        step = 1.0
        blocking = -1
        for i in range(size):
            if best[i] <= 0 and weights[i] <= step * (weights[i] - best[i]):
                step = weights[i] / max(weights[i] - best[i], 1e-300)
                blocking = i
        kept = 0
        for i in range(size):
            weight = weights[i] + step * (best[i] - weights[i])
            if i != blocking and (weight > 0 or best[i] > 0):
                active[kept] = active[i]
                weights[kept] = max(weight, 0.0)
                if kept < i:
                    _append(factor, gram, active, kept)
                kept += 1
        size = kept
        if blocking < 0:
            return size


@kernel
def _code(block: Array, gram: Array, penalty: float, room: int) -> tuple[Array, Array, Array]:
    """`block` (words, atoms) holds correlations. Returns each word's count of atoms, then all atoms and weights."""
    counts = np.zeros(len(block), np.int64)
    atoms = np.empty(len(block) * room, np.int32)
    values = np.empty(len(block) * room, np.float32)
    factor = np.empty((room, room))
    weights = np.empty(room)
    best = np.empty(room)
    active = np.empty(room, np.int32)
    narrow = np.empty(room, np.float32)
    fitted = np.empty(len(gram), np.float32)
    violators = np.empty(_ADMITTED, np.int32)
    violations = np.empty(_ADMITTED, np.float32)
    at = 0
    for word in range(len(block)):
        correlations = block[word]
        size = 0
        gain = 0.0
        least = penalty
        most = _ADMITTED
        fitted[:] = 0
        for round_ in range(20 * room):
            count = (
                _violators(correlations, fitted, least, min(most, room - size), violators, violations)
                if size < room
                else 0
            )
            if not count:
                break
            if not round_:
                least = penalty + 2e-6 * violations[0]  # what float32 can tell from zero
            for atom in violators[:count]:
                active[size] = atom
                weights[size] = 0
                _append(factor, gram, active, size)
                size += 1
            size = _descend(factor, gram, correlations, penalty, active, size, weights, best)
            before = gain
            gain = 0.0
            for i in range(size):
                narrow[i] = weights[i]
                gain += weights[i] * (correlations[active[i]] - penalty)
            if gain <= before and most == 1:
                break
            # One atom at a time always makes progress, short of rounding.
            most = _ADMITTED if gain > before else 1
            weighted_sum(fitted, 0, gram, active, narrow, 0, size)
            for i in range(size):
                fitted[active[i]] = correlations[active[i]]
        for i in range(size):
            if narrow[i] > 0:
                place = at + counts[word]
                while place > at and atoms[place - 1] > active[i]:
                    atoms[place] = atoms[place - 1]
                    values[place] = values[place - 1]
                    place -= 1
                atoms[place] = active[i]
                values[place] = narrow[i]
                counts[word] += 1
        at += counts[word]
    return counts, atoms[:at].copy(), values[:at].copy()


class NativeCoder:
    def __init__(self, atoms: Floats) -> None:
        self._columns = np.ascontiguousarray(atoms.T)
        self._gram = aligned(len(atoms), len(atoms))
        wide = atoms.astype(np.float64)
        self._gram[:] = wide @ wide.T

    def code(self, vectors: Floats, penalty: float, threads: int | None = None) -> Any:
        """CSR, with a row for each vector."""
        from scipy.sparse import csr_matrix

        width, count = self._columns.shape
        room = min(count, width + 2 * _ADMITTED)

        def code_block(span: slice) -> tuple[Array, Array, Array]:
            return _code(vectors[span] @ self._columns, self._gram, float(penalty), room)

        with thread_pool(threads if len(vectors) > BLOCK else 1) as pool:
            coded = pool.map(code_block, list(spans(len(vectors), BLOCK)) or [slice(0, 0)])
        counts, atoms, weights = map(np.concatenate, zip(*coded, strict=True))
        return csr_matrix((weights, atoms, offsets_of(counts)), (len(vectors), count))


def sparse_code(vectors: ArrayLike, atoms: ArrayLike, penalty: float = 0.1) -> Any:
    """Non-negative lasso codes: (n, d) vectors and (k, d) atoms -> scipy.sparse CSR (n, k), float32."""
    rows = np.asarray(vectors, np.float32)
    dictionary = np.asarray(atoms, np.float32)
    if rows.ndim != 2 or dictionary.ndim != 2 or rows.shape[1] != dictionary.shape[1] or not dictionary.size:
        raise InputError(
            f"vectors and atoms must have the shapes (n, d) and (k, d), not {rows.shape} and {dictionary.shape}"
        )
    if not (np.isfinite(rows).all() and np.isfinite(dictionary).all()):
        raise InputError("vectors and atoms must be finite")
    if not 0 <= penalty < math.inf:
        raise InputError(f"penalty must be 0 or more, not {penalty}")
    return NativeCoder(dictionary).code(rows, penalty)
