import numpy as np
import pytest
import scipy.linalg

from cosalign.core.embed.maps import Moments, linear, orthogonal, whitened_maps


def sides(rows=200, left=12, right=12):
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, (rows, left))
    return x.astype(np.float32), (x @ rng.normal(size=(left, right)) + rng.normal(0, 2, (rows, right))).astype(
        np.float32
    )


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
