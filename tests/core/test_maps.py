import numpy as np
import pyarrow as pa
import pytest
import scipy.linalg

from cosalign.core.embed.maps import Moments, linear, orthogonal, whitened_maps
from cosalign.core.match.alignment import align
from cosalign.core.search.neighbours import nearest, one_to_one
from cosalign.core.search.retrieval import rank
from cosalign.core.text.tokens import Tokenizer
from support import LEXICONS, parallel


def sides(rows=200, left=12, right=12):
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, (rows, left))
    return x.astype(np.float32), (x @ rng.normal(size=(left, right)) + rng.normal(0, 2, (rows, right))).astype(
        np.float32
    )


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_solvers_agree_with_scipy_and_add_up():
    x, y = sides()
    sums = Moments.of(x[:70], y[:70]) + Moments.of(x[70:], y[70:])
    np.testing.assert_allclose(orthogonal(sums).matrix, scipy.linalg.orthogonal_procrustes(x, y)[0], atol=1e-4)
    np.testing.assert_allclose(linear(sums).matrix, scipy.linalg.lstsq(x, y)[0], atol=1e-4)


def test_different_widths_give_a_semi_orthogonal_map():
    matrix = orthogonal(Moments.of(*sides(left=5))).matrix
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(5), atol=1e-5)


def test_the_default_recipe_is_whitened_procrustes_weighted_by_singular_values():
    x, y = sides()
    white = []
    for rows in (x - x.mean(axis=0), y - y.mean(axis=0)):
        covariance = np.cov(rows.T, bias=True)
        white.append(
            rows @ scipy.linalg.inv(scipy.linalg.sqrtm(covariance + np.eye(12) * 0.01 * np.trace(covariance) / 12))
        )
    u, s, vt = scipy.linalg.svd(white[0].T @ white[1] / len(x))
    expected = (white[0] @ u * s)[:, :8] @ (white[1] @ vt.T * s)[:, :8].T
    maps = whitened_maps({"fr": Moments.of(x, y)}, "en", 8)
    np.testing.assert_allclose(maps["fr"].apply(x) @ maps["en"].apply(y).T, expected, atol=1e-3)


@pytest.mark.parametrize("rows", [1, 3, 200])
def test_too_few_pairs_or_a_constant_dimension_stay_finite(rows):
    x, y = sides(rows)
    x[:, 0] = 1
    assert all(np.isfinite(own.matrix).all() for own in whitened_maps({"fr": Moments.of(x, y)}, "en", 12).values())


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


def test_alignment_finds_the_translations():
    left, right = (Tokenizer().number(pa.array(side)) for side in zip(*parallel(1000), strict=True))
    a, b, counts = align(left, right)
    truth = {".": "."} | dict(zip(LEXICONS["fr"], LEXICONS["en"], strict=True))
    found = [truth[left.words[i].as_py()] == right.words[j].as_py() for i, j in zip(a, b, strict=True)]
    assert np.average(found, weights=counts) > 0.99 and counts.sum() > 0.9 * len(left.ids)
