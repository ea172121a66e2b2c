import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

from cosalign import InputError, dct_encode
from cosalign.core.embed.pooling import Pooling, to_int8
from cosalign.core.search.neighbours import widened


def reference(vectors, coefficients):
    padded = np.vstack([vectors, np.zeros((max(0, coefficients - len(vectors)), vectors.shape[1]))])
    return scipy.fft.dct(padded, type=2, norm="ortho", axis=0)[:coefficients].ravel()


@pytest.mark.parametrize("tokens", [0, 1, 2, 23, 10_000])
@pytest.mark.parametrize(("coefficients", "width"), [(1, 300), (2, 7), (5, 50), (40, 64)])
def test_dct_agrees_with_scipy(tokens, coefficients, width):
    vectors = np.random.default_rng(tokens).normal(size=(tokens, width)).astype(np.float32)
    np.testing.assert_allclose(dct_encode(vectors, coefficients), reference(vectors, coefficients), atol=5e-5)


@given(st.lists(st.lists(st.integers(0, 9), max_size=12), max_size=6), st.integers(1, 4), st.integers(1, 130))
def test_unknown_words_are_dropped(sentences, coefficients, width):
    table = np.random.default_rng(0).normal(size=(10, width)).astype(np.float32)
    rows = np.array([row for sentence in sentences for row in sentence], np.int32)
    offsets = np.cumsum([0, *map(len, sentences)])
    pooled, means = (pooling.apply(table, rows, offsets) for pooling in (Pooling.dct(coefficients), Pooling(mean=True)))
    for sentence, found, mean in zip(sentences, pooled, means, strict=True):
        known = table[[row for row in sentence if row]]
        np.testing.assert_allclose(found, reference(known, coefficients), atol=1e-5)
        np.testing.assert_allclose(mean, known.sum(axis=0) / max(1, len(known)), atol=1e-5)


def test_bad_arguments():
    with pytest.raises(InputError, match="shape"):
        dct_encode([1.0, 2.0])
    with pytest.raises(InputError, match="at least 1"):
        dct_encode([[1.0]], 0)


def test_every_finite_float16_is_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)].reshape(-1, 64)
    np.testing.assert_array_equal(widened(halves, np.arange(len(halves))), halves.astype(np.float32))


def test_int8_fills_its_range():
    rows = np.array([[0.5, -0.125, 0], [0, 0, 0]], np.float32)
    assert to_int8(rows).tolist() == [[127, -32, 0], [0, 0, 0]]
