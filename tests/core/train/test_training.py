import numpy as np
import scipy.fft
from scipy.special import logsumexp

from cosalign.core.runtime.threads import thread_pool
from cosalign.core.train import contrastive
from cosalign.core.train.contrastive import Trainer, TrainingText


def test_a_step_follows_the_gradient_of_the_loss():
    rng = np.random.default_rng(0)
    gains = np.array([1, 0.45])
    sentences = [rng.integers(0, 9, 4) for _ in range(8)]
    word_rows = rng.integers(0, 7, (9, 2))
    start = rng.normal(size=(7, 5)).astype(np.float32)

    def loss(table):
        words = table[word_rows].sum(axis=1) * 0.7
        pooled = np.array(
            [(scipy.fft.dct(words[own], norm="ortho", axis=0)[:2] * gains[:, None]).ravel() for own in sentences]
        )
        pooled /= np.linalg.norm(pooled, axis=1, keepdims=True)
        logits = (pooled[:4] @ pooled[4:].T - contrastive.MARGIN * np.eye(4)) / contrastive.TEMPERATURE
        return (
            logsumexp(logits, axis=0) + logsumexp(logits, axis=1) - 2 * logits.diagonal()
        ).sum() * contrastive.TEMPERATURE

    nudges = np.eye(start.size).reshape(-1, *start.shape) * 1e-5
    gradient = np.array([(loss(start + nudge) - loss(start - nudge)) / 2e-5 for nudge in nudges]).reshape(start.shape)
    expected = start - contrastive.RATE * gradient / np.sqrt(
        contrastive.DAMPING + (gradient**2).sum(axis=1, keepdims=True)
    )
    expected[6] = start[6]  # a fixed row

    ids = np.concatenate(sentences).astype(np.int32)
    rows = word_rows.ravel().astype(np.int32)
    text = TrainingText(np.arange(0, 33, 4), ids, np.arange(0, 19, 2), rows, np.full(9, 0.7, np.float32), 6)
    table = start.copy()
    with thread_pool(2) as pool:
        Trainer(text, table, gains, False, pool).step(np.arange(4, dtype=np.int32), np.arange(4, 8, dtype=np.int32))
    np.testing.assert_allclose(table, expected, atol=1e-4)
