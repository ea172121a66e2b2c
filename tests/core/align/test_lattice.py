from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from cosalign.core.align.band import Band
from cosalign.core.align.lattice import NEVER, Lattice

SHAPES = np.array([(1, 1), (1, 2), (2, 1)])


def random_lattice(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 5, 2)
    gains = rng.normal(size=(rows + 1, columns + 1, len(SHAPES))).astype(np.float32)
    for number, (left, right) in enumerate(SHAPES):
        gains[max(0, rows + 1 - left) :, :, number] = NEVER
        gains[:, max(0, columns + 1 - right) :, number] = NEVER
    skips = rng.normal(-1, 1, rows), rng.normal(-1, 1, columns)
    return Lattice(Band.full(rows, columns), SHAPES, gains.reshape(-1, len(SHAPES)), *skips, -0.7)


def every_way(lattice, i=0, j=0, last=(1, 1)):
    """Its gain and its corners. A left sentence is never skipped straight after a right one."""
    rows, columns = len(lattice.left_skips), len(lattice.right_skips)
    if (i, j) == (rows, columns):
        yield 0.0, [(i, j)]
    steps = dict(zip(map(tuple, SHAPES), lattice.gains[i * (columns + 1) + j], strict=True))
    if i < rows and (last != (0, 1) or j == columns):
        steps[1, 0] = lattice.left_skips[i] + lattice.gap * all(last)
    if j < columns:
        steps[0, 1] = lattice.right_skips[j] + lattice.gap * (last != (0, 1))
    for step, gain in steps.items():
        if gain > NEVER / 2:
            for rest, corners in every_way(lattice, i + step[0], j + step[1], step):
                yield gain + rest, [(i, j), *corners]


@pytest.mark.parametrize("seed", range(20))
def test_the_best_way_and_its_probabilities_agree_with_trying_every_way(seed):
    lattice = random_lattice(seed)
    ways = list(every_way(lattice))
    path = lattice.best_path()
    best = max(ways)[1]
    assert list(map(tuple, path)) == best
    weights = Counter()
    for gain, corners in ways:
        for step in pairwise(corners):
            weights[step] += np.exp(gain)
    expected = [weights[step] / sum(np.exp(gain) for gain, _ in ways) for step in pairwise(best)]
    is_bead = (np.diff(path, axis=0) > 0).all(axis=1)
    np.testing.assert_allclose(lattice.posteriors().along(path)[is_bead], np.array(expected)[is_bead], atol=1e-4)
