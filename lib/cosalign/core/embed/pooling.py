"""The DCT kernel: word vectors to sentence vectors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.runtime.jit import bare_kernel, inlined, kernel
from cosalign.core.runtime.simd import streamed_sum, two_streamed_sums
from cosalign.errors import InputError


@dataclass(frozen=True)
class Pooling:
    """The first DCT coefficients, each times its gain; or the mean."""

    gains: tuple[float, ...] = (1.0,)
    mean: bool = False

    @classmethod
    def dct(cls, coefficients: int) -> Pooling:
        return cls((1.0,) * coefficients)

    @property
    def coefficients(self) -> int:
        return len(self.gains)

    def __str__(self) -> str:
        return "mean" if self.mean else "c[0]" if self.coefficients == 1 else f"c[0:{self.coefficients - 1}]"

    def apply(
        self,
        vectors: Array,
        rows: Array,
        offsets: Array,
        out: Floats | None = None,
        unit: bool = False,
        scales: Floats | None = None,
    ) -> Floats:
        """Pool `vectors[rows]`, each times its scale, between offsets. Row 0 is an unknown word, which is dropped."""
        if out is None:
            out = np.empty((len(offsets) - 1, self.coefficients * vectors.shape[1]), np.float32)
        _pool(vectors, scales, rows, offsets, np.array(self.gains), self.mean, unit, out)
        return out


@inlined
def basis(out: Array, at: int, count: int, k: int, gains: Array, mean: bool) -> None:
    """Write the weight of each of `count` tokens in coefficient `k`. Short sentences count as padded with zeros."""
    length = max(count, len(gains))
    if k == 0:
        weight = gains[0] / (length if mean else math.sqrt(length))
        for n in range(count):
            out[at + n] = weight
    else:
        # cos((n + 1/2) t) by the Chebyshev recurrence: one cosine per sentence, not per token.
        half = math.cos(0.5 * math.pi * k / length)
        twice = 4.0 * half * half - 2.0
        current = before = half * gains[k] * math.sqrt(2.0 / length)
        for n in range(count):
            out[at + n] = current
            current, before = twice * current - before, current


@inlined
def scale_to_unit(row: Array, norm: float = 1.0) -> float:
    """Returns the factor applied; a zero row stays zero."""
    total = np.float32(0)
    for j in range(len(row)):
        total += row[j] * row[j]
    factor = np.float32(norm / math.sqrt(total) if total > 0 else 0)
    for j in range(len(row)):
        row[j] *= factor
    return float(factor)


@kernel
def _pool(
    vectors: Array, scales: Array | None, rows: Array, offsets: Array, gains: Array, mean: bool, unit: bool, out: Array
) -> None:
    """Text `i` is `vectors[rows[offsets[i] : offsets[i + 1]]]`; `out` is (texts, coefficients * width)."""
    width = vectors.shape[1]
    known = np.empty(offsets[-1] - offsets[0], np.int32)
    factors = np.ones(len(known), np.float32)
    starts = np.zeros(len(out) + 1, np.int64)
    longest = 0
    total = 0
    for i in range(len(out)):
        for t in range(offsets[i], offsets[i + 1]):
            row = known[np.uint64(total)] = rows[np.uint64(t)]
            if scales is not None:
                factors[np.uint64(total)] = scales[np.uint32(row)]
            total += row > 0
        starts[i + 1] = total
        longest = max(longest, total - starts[i])
    # Texts of one length share their basis.
    bases = np.empty(len(gains) * total, np.float32)
    basis_at = np.full(longest + 1, -1)
    filled = 0
    weights = np.empty(len(gains) * longest, np.float32)
    for i in range(len(out)):
        count = starts[i + 1] - starts[i]
        if basis_at[count] < 0:
            basis_at[count] = filled
            for k in range(len(gains)):
                basis(bases, filled, count, k, gains, mean)
                filled += count
        for k in range(len(gains)):
            first = basis_at[count] + k * count
            for n in range(count):
                weights[np.uint64(k * count + n)] = bases[np.uint64(first + n)] * factors[np.uint64(starts[i] + n)]
        onward = known[starts[i] : total]
        for k in range(0, len(gains), 2):
            at = (i * len(gains) + k) * width
            if k + 1 < len(gains):
                two_streamed_sums(out, at, vectors, onward, weights[k * count :], count)
            else:
                streamed_sum(out, at, vectors, onward, weights[k * count :], 0, count)
        if unit:
            scale_to_unit(out[i])


@kernel
def make_unit(rows: Array) -> None:
    for i in range(len(rows)):
        scale_to_unit(rows[i])


@kernel
def empty_rows(rows: Array) -> Array:
    out = np.ones(len(rows), np.bool_)
    for i in range(len(rows)):
        for value in rows[i]:
            if value != 0:
                out[i] = False
                break
    return out


@inlined
def quantise(row: Array, out: Array) -> float:
    """Scale a row until its largest value is 127, which leaves its cosines as they were. Returns the way back."""
    # Compared as integers, which a loop can do many at a time; as floats it could not, for fear of NaN.
    largest = np.float32(1e-30).view(np.int32)
    for j in range(len(row)):
        largest = max(largest, np.int32(np.float32(row[j]).view(np.int32) & 0x7FFFFFFF))
    factor = np.float32(127) / np.int32(largest).view(np.float32)
    for j in range(len(row)):
        out[j] = np.int8(np.rint(row[j] * factor))
    return float(1 / factor)


@kernel
def to_int8(rows: Array) -> Array:
    out = np.empty(rows.shape, np.int8)
    for i in range(len(rows)):
        quantise(rows[i], out[i])
    return out


def dct_encode(word_vectors: ArrayLike, coefficients: int = 2) -> Floats:
    """One sentence's first DCT-II coefficients, end to end: (tokens, d) -> float32 (coefficients * d,).

    A sentence with fewer tokens than coefficients is padded with zero vectors first.
    """
    given = np.asarray(word_vectors, np.float32)
    if given.ndim != 2:
        raise InputError(f"word_vectors must have the shape (tokens, d), not {given.shape}")
    if coefficients < 1:
        raise InputError(f"coefficients must be at least 1, not {coefficients}")
    vectors = np.zeros((len(given) + 1, given.shape[1]), np.float32)
    vectors[1:] = given
    rows = np.arange(1, len(vectors), dtype=np.int32)
    offsets = np.array([0, len(given)], np.int64)
    return Pooling.dct(coefficients).apply(vectors, rows, offsets).ravel()


@bare_kernel
def join_unit(parts: tuple[Array, ...], weights: tuple[float, ...], out: Array) -> None:
    """Rows of unit length side by side, each with its weight's share of the unit. A zero row gives its share up."""
    for i in range(len(out)):
        column = 0
        for k in range(len(parts)):
            row = parts[k][i]
            target = out[i, column:]
            factor = np.float32(math.sqrt(weights[k]))
            for j in range(len(row)):
                target[j] = row[j] * factor
            column += len(row)
        scale_to_unit(out[i])
