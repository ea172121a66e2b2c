import numpy as np
import pytest

from cosalign.core.runtime.threads import ONE_THREAD, thread_pool
from cosalign.core.search.cells import CellIndex, Quantised, centroids


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("dim", [100, 512, 1024])
def test_the_search_agrees_with_numpy_within_the_probed_cells(dim):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(12, dim))
    members, queries = (unit(rng.normal(size=(count, 12)) @ directions) for count in (3000, 200))
    homes = np.sort(rng.integers(1, 10, len(members)))  # cell 0 is empty
    probes = np.array([rng.permutation(10)[:4] for _ in queries])
    index = CellIndex(Quantised.of(members), homes, 10)
    found = index.search(Quantised.of(queries), probes, 4)
    cosines = np.where((homes == probes[:, :, None]).any(axis=1), queries @ members.T, -1)
    np.testing.assert_allclose(found.scores, np.take_along_axis(cosines, found.ids, axis=1), atol=5e-3)
    assert np.isclose(found.scores, -np.sort(-cosines)[:, :4], atol=5e-3).mean() > 0.99
    with thread_pool(3) as pool:
        np.testing.assert_array_equal(index.search(Quantised.of(queries), probes, 4, pool).ids, found.ids)
    assert (index.search(Quantised.of(queries), np.zeros((200, 1), int), 4).ids == -1).all()


def test_each_centre_is_the_direction_of_its_members():
    rng = np.random.default_rng(0)
    vectors = unit(np.repeat(np.eye(32)[:4], 100, axis=0) + rng.normal(0, 0.05, (400, 32)))
    centres = centroids(vectors, 4, rng, ONE_THREAD)
    homes = (vectors @ centres.T).argmax(axis=1)
    sums = np.array([vectors[homes == cell].sum(axis=0) for cell in range(4)])
    np.testing.assert_allclose(centres, unit(sums), atol=0.01)


def test_the_sifting_is_not_misled_by_a_part_of_the_vectors_that_hardly_counts():
    rng = np.random.default_rng(0)
    gains = np.repeat([1, 0.05], 256)
    members, queries = (unit(rng.normal(size=(count, 512)) * gains) for count in (5000, 300))
    index = CellIndex(Quantised.of(members), np.zeros(5000, int), 1)
    found = index.search(Quantised.of(queries), np.zeros((300, 1), int), 4)
    assert (found.ids == (queries @ members.T).argmax(axis=1)[:, None]).any(axis=1).mean() > 0.7
