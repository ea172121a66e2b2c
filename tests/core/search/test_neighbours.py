import numpy as np
import pytest

from cosalign.core.search.neighbours import nearest, one_to_one
from cosalign.core.search.retrieval import rank


def sides(rows=200, left=12, right=12):
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, (rows, left))
    return x.astype(np.float32), (x @ rng.normal(size=(left, right)) + rng.normal(0, 2, (rows, right))).astype(
        np.float32
    )


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("csls", [False, True])
def test_ranks_agree_with_plain_numpy(csls):
    x = unit(sides()[0])
    y = unit(x + np.random.default_rng(1).normal(0, 0.3, x.shape).astype(np.float32))
    scores = x @ y.T
    if csls:
        scores = (
            2 * scores - np.sort(scores, axis=0)[-10:].mean(axis=0) - np.sort(scores)[:, -10:].mean(axis=1)[:, None]
        )
    np.testing.assert_array_equal(
        rank(x, y, np.arange(len(x)), csls).ranks, (scores >= scores.diagonal()[:, None]).sum(axis=1)
    )


def test_equal_texts_are_right_but_ties_and_zeros_are_wrong():
    vectors = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [0, 0]], np.float32)
    assert rank(vectors, vectors, np.array([7, 7, 1, 2, 3])).ranks.tolist() == [1, 1, 2, 2, np.inf]


def test_nearest_agrees_with_sorting():
    x, y = sides(3000)
    np.testing.assert_array_equal(nearest(x[:600], y, 4).ids, np.argsort(-x[:600] @ y.T)[:, :4])


def test_one_to_one_takes_the_best_first():
    assert one_to_one(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), 2, 2).tolist() == [True, False, False, True]
