"""Maps between languages, solved from cross-products, whether the rows were words or sentences."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cosalign.core.embed.pooling import empty_rows
from cosalign.core.runtime.arrays import Array, Floats

RIDGE = 0.01  # of the mean eigenvalue


@dataclass(frozen=True)
class Moments:
    """Sums over pairs of rows (x in a language, y in the pivot), in float64."""

    count: float
    x: Array
    y: Array
    xx: Array
    yy: Array
    xy: Array

    @classmethod
    def of(cls, x: Array, y: Array) -> Moments:
        x = x.astype(np.float64)
        y = y.astype(np.float64)
        return cls(len(x), x.sum(axis=0), y.sum(axis=0), x.T @ x, y.T @ y, x.T @ y)

    def __add__(self, other: Moments) -> Moments:
        return Moments(*(getattr(self, name) + getattr(other, name) for name in self.__dataclass_fields__))


@dataclass(frozen=True)
class Map:
    """`x @ matrix + shift`. No matrix is the identity."""

    matrix: Floats | None = None
    shift: Floats | None = None

    def apply(self, rows: Floats, out: Floats | None = None) -> Floats:
        """Zero rows stay zero: they stand for texts with no usable token."""
        if self.matrix is None:
            return rows
        out = np.matmul(rows, self.matrix, out=out)
        if self.shift is not None:
            empty = empty_rows(rows)
            out += self.shift
            out[empty] = 0
        return out


def _map(matrix: Array, mean: Array | None = None) -> Map:
    return Map(np.ascontiguousarray(matrix, np.float32), None if mean is None else (-mean @ matrix).astype(np.float32))


def orthogonal(moments: Moments) -> Map:
    """Procrustes; semi-orthogonal where the widths differ."""
    left, _, right = np.linalg.svd(moments.xy, full_matrices=False)
    return _map(left @ right)


def _ridged(square: Array, share: float) -> Array:
    return np.asarray(square + np.eye(len(square)) * (share * np.trace(square) / len(square) + 1e-12))


def linear(moments: Moments) -> Map:
    """Least squares, with just enough ridge to be solvable."""
    return _map(np.linalg.solve(_ridged(moments.xx, 1e-6), moments.xy))


def _whitening(covariance: Array) -> Array:
    values, directions = np.linalg.eigh(_ridged(covariance, RIDGE))
    return np.asarray(directions / np.sqrt(np.maximum(values, 1e-12)) @ directions.T)


def leading_directions(square: Array, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues and their vectors, each with its largest entry positive, whatever LAPACK chose."""
    values, vectors = np.linalg.eigh(square)
    values = np.maximum(values[::-1][:count], 0)
    vectors = vectors[:, ::-1][:, :count]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])


def procrustes_maps(moments: Mapping[str, Moments], pivot: str, dim: int | None = None) -> dict[str, Map]:
    """Each language rotated into the pivot's space; to be narrower, into its main directions."""
    maps = {lang: orthogonal(sums) for lang, sums in moments.items()} | {pivot: Map()}
    spread = sum(sums.yy for sums in moments.values())
    if dim is None or dim >= len(np.asarray(spread)):
        return maps
    main = leading_directions(np.asarray(spread), dim)[1]
    return {lang: _map(main if rotation.matrix is None else rotation.matrix @ main) for lang, rotation in maps.items()}


def whitened_maps(moments: Mapping[str, Moments], pivot: str, dim: int) -> dict[str, Map]:
    """Centre and whiten each side, and weight directions by how well the languages agree on them.

    The pivot is whitened once and each language regressed on to it. With two languages, that is Procrustes weighted
    by its singular values.
    """
    share = 1 / len(moments)
    pivot_mean = np.sum([sums.y / sums.count * share for sums in moments.values()], axis=0)
    second = np.sum([sums.yy / sums.count * share for sums in moments.values()], axis=0)
    pivot_white = _whitening(second - np.outer(pivot_mean, pivot_mean))
    fits = {}
    for lang, sums in moments.items():
        mean = sums.x / sums.count
        white = _whitening(sums.xx / sums.count - np.outer(mean, mean))
        fits[lang] = mean, white, white @ (sums.xy / sums.count - np.outer(mean, sums.y / sums.count)) @ pivot_white
    dim = min(dim, max(len(mean) for mean, _, _ in fits.values()))
    values, directions = leading_directions(
        np.sum([cross.T @ cross * share for _, _, cross in fits.values()], axis=0), dim
    )
    maps = {lang: _map(white @ cross @ directions, mean) for lang, (mean, white, cross) in fits.items()}
    return maps | {pivot: _map(pivot_white @ directions * np.sqrt(values), pivot_mean)}


def affine(moments: Moments) -> Map:
    """Ridge regression, with a shift."""
    x_mean = moments.x / moments.count
    y_mean = moments.y / moments.count
    spread = _ridged(moments.xx / moments.count - np.outer(x_mean, x_mean), RIDGE)
    matrix = np.linalg.solve(spread, moments.xy / moments.count - np.outer(x_mean, y_mean))
    return Map(np.ascontiguousarray(matrix, np.float32), (y_mean - x_mean @ matrix).astype(np.float32))
