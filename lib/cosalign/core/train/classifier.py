"""SentEval's classifier: 50 sigmoid units, Adam, early stopping, and weight decay chosen on development data.

scikit-learn's network cannot stop early on a given development set, and a full probe trains hundreds of them.
"""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from cosalign.core.runtime.arrays import Array, Floats, spans
from cosalign.core.runtime.jit import kernel

DECAYS = (1e-5, 1e-4, 1e-3, 1e-2)
_HIDDEN = 50
_BATCH = 128
_ROUND_EPOCHS = 4
_PATIENCE = 5
_MOST_EPOCHS = 200

Examples = tuple[Floats, Array]
Layers = list[Floats]  # the last row of each is its bias


@kernel
def _adam(weights: Array, gradient: Array, first: Array, second: Array, decay: float, step: int) -> None:
    rate = np.float32(1e-3 * math.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    shrink = np.float32(decay)
    for i in range(len(weights)):
        own = gradient[i] + shrink * weights[i] + np.float32(1e-15)  # keeps the sums clear of slow denormals
        first[i] += np.float32(0.1) * (own - first[i])
        second[i] += np.float32(0.001) * (own * own - second[i])
        weights[i] -= rate * first[i] / (np.sqrt(second[i]) + np.float32(1e-8))


def _forward(layers: Layers, x: Floats) -> list[Floats]:
    """Each layer's input, and then the probabilities."""
    values = [x]
    for layer in layers[:-1]:
        values.append((1 + np.tanh((values[-1] @ layer[:-1] + layer[-1]) / 2)) / 2)
    logits = values[-1] @ layers[-1][:-1] + layers[-1][-1]
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
    return [*values, odds / odds.sum(axis=1, keepdims=True)]


def _train(train: Examples, development: Examples, sizes: list[int], decay: float, seed: int) -> tuple[float, Layers]:
    rng = np.random.default_rng(seed)
    (x, labels) = train
    layers = [(rng.uniform(-1, 1, (n + 1, m)) / math.sqrt(n)).astype(np.float32) for n, m in pairwise(sizes)]
    states = [np.zeros((3, *layer.shape), np.float32) for layer in layers]
    best = (-1.0, layers)
    misses = 0
    step = 0
    for epoch in range(1, _MOST_EPOCHS + 1):
        order = rng.permutation(len(x))
        for rows in (order[span] for span in spans(len(x), _BATCH)):
            *inputs, error = _forward(layers, x[rows])
            error[np.arange(len(rows)), labels[rows]] -= 1
            error = error / np.float32(len(rows))
            step = step + 1
            for layer, state, given in list(zip(layers, states, inputs, strict=True))[::-1]:
                np.matmul(given.T, error, out=state[0, :-1])
                state[0, -1] = error.sum(axis=0)
                if layer is not layers[0]:
                    error = error @ layer[:-1].T * given * (1 - given)
                _adam(layer.ravel(), state[0].ravel(), state[1].ravel(), state[2].ravel(), decay, step)
        if epoch % _ROUND_EPOCHS == 0:
            accuracy = float(np.mean(_forward(layers, development[0])[-1].argmax(axis=1) == development[1]))
            if accuracy > best[0]:
                best = accuracy, [layer.copy() for layer in layers]
            elif (misses := misses + 1) >= _PATIENCE:
                break
    return best


def classify(train: Examples, development: Examples, test: Floats, linear: bool, seed: int) -> tuple[Array, Array]:
    """The predicted labels of the test rows, and the confidence in each. Decay is raised for as long as it helps."""
    sizes = [test.shape[1], *[_HIDDEN] * (not linear), int(train[1].max()) + 1]
    best = _train(train, development, sizes, DECAYS[0], seed)
    for decay in DECAYS[1:]:
        if (found := _train(train, development, sizes, decay, seed))[0] < best[0]:
            break
        best = found
    probabilities = _forward(best[1], test)[-1]
    return probabilities.argmax(axis=1), probabilities.max(axis=1)
