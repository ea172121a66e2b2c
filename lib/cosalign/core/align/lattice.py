"""The ways through a band, bead by bead: how likely each bead is, and the best way."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cosalign.core.align.band import Band
from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.runtime.jit import bare_kernel, kernel

_Band = tuple[Array, Array, Array]
# What came last. Left sentences are skipped before right ones, so that each alignment is one way.
_BEAD, _LEFT_SKIP, _RIGHT_SKIP = range(3)
NEVER = -1e30


@bare_kernel
def cell_at(band: _Band, row: int, column: int) -> int:
    """-1 outside the band."""
    starts, stops, offsets = band
    return int(offsets[row] + column - starts[row]) if row < len(starts) and starts[row] <= column < stops[row] else -1


@bare_kernel
def _log_sum(first: float, second: float) -> float:
    high = max(first, second)
    apart = min(first, second) - high
    return high + math.log1p(math.exp(apart)) if apart > -20 and high > NEVER else high


@dataclass(frozen=True)
class Lattice:
    """Everything is in nats."""

    band: Band
    shapes: Array  # (shapes, 2): how many sentences a bead has on each side
    gains: Floats  # (cells, shapes): of the bead that starts at the cell; NEVER if it leaves the band
    left_skips: Array  # the gain of leaving out each sentence
    right_skips: Array
    gap: float  # is added for each run of skipped sentences

    @property
    def arrays(self) -> _Lattice:
        return (
            self.shapes,
            self.gains,
            self.left_skips.astype(np.float64),
            self.right_skips.astype(np.float64),
            float(self.gap),
        )

    def best_path(self) -> Array:
        """(steps + 1, 2): the corners between beads and skipped sentences, from (0, 0)."""
        return _best_path(self.band.arrays, self.arrays, _to_the_end(self.band.arrays, self.arrays, True))

    def posteriors(self) -> Lattice:
        """With each bead's and each skip's probability in place of its gain."""
        beads, left, right = _posteriors(
            self.band.arrays, self.arrays, _to_the_end(self.band.arrays, self.arrays, False)
        )
        return Lattice(self.band, self.shapes, beads, left, right, 0.0)

    def along(self, path: Array) -> Floats:
        """The gain of each step."""
        rows, columns = path[:-1].T
        sizes = np.diff(path, axis=0)
        shapes = (sizes[:, None] == self.shapes).all(axis=2).argmax(axis=1)
        gains = self.gains[self.band.offsets[rows] + columns - self.band.starts[rows], shapes]
        gains[sizes[:, 1] == 0] = self.left_skips[rows[sizes[:, 1] == 0]]
        gains[sizes[:, 0] == 0] = self.right_skips[columns[sizes[:, 0] == 0]]
        return np.asarray(gains)


_Lattice = tuple[Array, Array, Array, Array, float]


@bare_kernel
def _add(first: float, second: float, is_best: bool) -> float:
    return max(first, second) if is_best else _log_sum(first, second)


@bare_kernel
def _log_share(totals: Array, count: int, best: float) -> float:
    """What all the ways together add to the best one."""
    share = 0.0
    for way in range(count):
        if totals[way] > best - 14:
            share += math.exp(totals[way] - best)
    return math.log(max(share, 1.0))


@kernel
def _to_the_end(band: _Band, lattice: _Lattice, is_best: bool) -> Array:
    """(cells, what came last): the gain of the best way on from each corner, or of all ways together."""
    starts, stops, offsets = band
    shapes, gains, left_skips, right_skips, gap = lattice
    rest = np.zeros((offsets[-1], 3))
    ends = np.zeros(len(shapes), np.int64)  # the cell at which each shape would end, if it started in column 0
    totals = np.empty(len(shapes))
    for i in range(len(starts) - 1, -1, -1):
        for shape in range(len(shapes)):
            row = min(i + shapes[shape, 0], len(starts) - 1)
            ends[shape] = offsets[row] - starts[row] + shapes[shape, 1]
        for j in range(stops[i] - 1, starts[i] - 1, -1):
            cell = offsets[i] + j - starts[i]
            by_bead = 0.0 if cell == len(rest) - 1 else NEVER
            count = 0
            for shape in range(len(shapes)):
                if gains[cell, shape] > NEVER / 2:
                    totals[count] = gains[cell, shape] + rest[ends[shape] + j, _BEAD]
                    by_bead = max(by_bead, totals[count])
                    count += 1
            if count and not is_best:
                by_bead += _log_share(totals, count, by_bead)
            below = cell_at(band, i + 1, j)
            by_left = left_skips[i] + rest[below, _LEFT_SKIP] if below >= 0 else NEVER
            by_right = right_skips[j] + rest[cell + 1, _RIGHT_SKIP] if j + 1 < stops[i] else NEVER
            rest[cell, _BEAD] = _add(by_bead, gap + _add(by_left, by_right, is_best), is_best)
            rest[cell, _LEFT_SKIP] = _add(by_bead, _add(by_left, gap + by_right, is_best), is_best)
            # The band may be too narrow for all the left skips to come first.
            rest[cell, _RIGHT_SKIP] = _add(by_bead, by_right if j + 1 < stops[i] else by_left, is_best)
    return rest


@kernel
def _best_step(band: _Band, lattice: _Lattice, rest: Array, i: int, j: int, last: int) -> tuple[int, int]:
    """How many sentences it takes on each side."""
    stops = band[1]
    shapes, gains, left_skips, right_skips, gap = lattice
    cell = cell_at(band, i, j)
    best = NEVER
    rows = 0
    columns = 0
    for shape in range(len(shapes)):
        if gains[cell, shape] > NEVER / 2:
            total = gains[cell, shape] + rest[cell_at(band, i + shapes[shape, 0], j + shapes[shape, 1]), _BEAD]
            if total > best:
                best = total
                rows, columns = shapes[shape]
    below = cell_at(band, i + 1, j)
    if below >= 0 and (last != _RIGHT_SKIP or j + 1 == stops[i]):
        total = left_skips[i] + rest[below, _LEFT_SKIP] + gap * (last == _BEAD)
        if total > best:
            best = total
            rows = 1
            columns = 0
    if j + 1 < stops[i] and right_skips[j] + rest[cell + 1, _RIGHT_SKIP] + gap * (last != _RIGHT_SKIP) > best:
        return 0, 1
    return rows, columns


@kernel
def _best_path(band: _Band, lattice: _Lattice, rest: Array) -> Array:
    starts, stops, _ = band
    path = np.zeros((len(starts) + stops[-1], 2), np.int64)
    last = np.int64(_BEAD)
    for step in range(len(path) - 1):
        i, j = path[step]
        if cell_at(band, i, j) == len(rest) - 1:
            return path[: step + 1]
        rows, columns = _best_step(band, lattice, rest, i, j, int(last))
        path[step + 1, 0] = i + rows
        path[step + 1, 1] = j + columns
        last = np.int64(_LEFT_SKIP if not columns else _BEAD if rows else _RIGHT_SKIP)
    return path


@kernel
def _posteriors(band: _Band, lattice: _Lattice, rest: Array) -> tuple[Array, Array, Array]:
    """Probability flows forward from the first corner, and at each is shared out by what lies ahead."""
    starts, stops, _ = band
    shapes, gains, left_skips, right_skips, gap = lattice
    flow = np.zeros((len(rest), 3))
    flow[0, _BEAD] = 1
    beads = np.where(gains > NEVER / 2, np.float32(0), np.float32(NEVER))
    left = np.zeros(len(left_skips))
    right = np.zeros(len(right_skips))
    for i in range(len(starts)):
        for j in range(starts[i], stops[i]):
            cell = cell_at(band, i, j)
            below = cell_at(band, i + 1, j)
            for last in range(3):
                if flow[cell, last] < 1e-7:
                    continue
                here = math.log(flow[cell, last]) - rest[cell, last]
                for shape in range(len(shapes)):
                    if gains[cell, shape] > NEVER / 2:
                        end = cell_at(band, i + shapes[shape, 0], j + shapes[shape, 1])
                        share = math.exp(here + gains[cell, shape] + rest[end, _BEAD])
                        beads[cell, shape] += share
                        flow[end, _BEAD] += share
                if below >= 0 and (last != _RIGHT_SKIP or j + 1 == stops[i]):
                    share = math.exp(here + left_skips[i] + rest[below, _LEFT_SKIP] + (gap if last == _BEAD else 0))
                    left[i] += share
                    flow[below, _LEFT_SKIP] += share
                if j + 1 < stops[i]:
                    opening = 0 if last == _RIGHT_SKIP else gap
                    share = math.exp(here + right_skips[j] + rest[cell + 1, _RIGHT_SKIP] + opening)
                    right[j] += share
                    flow[cell + 1, _RIGHT_SKIP] += share
    return beads, left, right
