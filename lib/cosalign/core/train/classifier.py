"""SentEval's classifier: 50 sigmoid units, Adam, early stopping, and weight decay chosen on development data.

scikit-learn's network cannot stop early on a given development set, and a full probe trains hundreds of them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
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

Layers = list[Floats]  # the last row of each is its bias


@dataclass(frozen=True)
class Examples:
    vectors: Floats
    labels: Array

    def __getitem__(self, rows: Array | slice) -> Examples:
        return Examples(self.vectors[rows], self.labels[rows])


@dataclass(frozen=True)
class Predictions:
    labels: Array
    confidence: Array


@dataclass(frozen=True)
class _Network:
    layers: Layers
    accuracy: float  # on the development rows


@kernel
def _adam(weights: Array, gradient: Array, first: Array, second: Array, decay: float, step: int) -> None:
    rate = np.float32(1e-3 * math.sqrt(1 - 0.999**step) / (1 - 0.9**step))
    shrink = np.float32(decay)
    for i in range(len(weights)):
        slope = gradient[i] + shrink * weights[i] + np.float32(1e-15)  # keeps the sums clear of slow denormals
        first[i] += np.float32(0.1) * (slope - first[i])
        second[i] += np.float32(0.001) * (slope * slope - second[i])
        weights[i] -= rate * first[i] / (np.sqrt(second[i]) + np.float32(1e-8))


def _forward(layers: Layers, x: Floats) -> list[Floats]:
    """Each layer's input, and then the probabilities."""
    values = [x]
    for layer in layers[:-1]:
        values.append((1 + np.tanh((values[-1] @ layer[:-1] + layer[-1]) / 2)) / 2)
    logits = values[-1] @ layers[-1][:-1] + layers[-1][-1]
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
    return [*values, odds / odds.sum(axis=1, keepdims=True)]


def _step(layers: Layers, states: list[Floats], batch: Examples, decay: float, step: int) -> None:
    """Each layer's state holds its gradient and Adam's two moments."""
    *inputs, error = _forward(layers, batch.vectors)
    error[np.arange(len(error)), batch.labels] -= 1
    error = error / np.float32(len(error))
    for layer, state, given in reversed(list(zip(layers, states, inputs, strict=True))):
        np.matmul(given.T, error, out=state[0, :-1])
        state[0, -1] = error.sum(axis=0)
        if layer is not layers[0]:
            error = error @ layer[:-1].T * given * (1 - given)
        _adam(layer.ravel(), state[0].ravel(), state[1].ravel(), state[2].ravel(), decay, step)


def _train(train: Examples, development: Examples, sizes: list[int], decay: float, seed: int) -> _Network:
    rng = np.random.default_rng(seed)
    layers = [(rng.uniform(-1, 1, (n + 1, m)) / math.sqrt(n)).astype(np.float32) for n, m in pairwise(sizes)]
    states = [np.zeros((3, *layer.shape), np.float32) for layer in layers]
    best = _Network(layers, accuracy=-1.0)
    misses = 0
    step = 0
    for epoch in range(1, _MOST_EPOCHS + 1):
        order = rng.permutation(len(train.labels))
        for span in spans(len(order), _BATCH):
            step += 1
            _step(layers, states, train[order[span]], decay, step)
        if epoch % _ROUND_EPOCHS:
            continue
        accuracy = float(np.mean(_forward(layers, development.vectors)[-1].argmax(axis=1) == development.labels))
        if accuracy > best.accuracy:
            best = _Network([layer.copy() for layer in layers], accuracy)
        else:
            misses += 1
        if misses >= _PATIENCE:
            break
    return best


def classify(train: Examples, development: Examples, test: Floats, linear: bool, seed: int) -> Predictions:
    """Predict the test rows' labels. Weight decay is raised for as long as it helps on the development rows."""
    labels = int(train.labels.max()) + 1
    sizes = [test.shape[1], labels] if linear else [test.shape[1], _HIDDEN, labels]
    best = _train(train, development, sizes, DECAYS[0], seed)
    for decay in DECAYS[1:]:
        network = _train(train, development, sizes, decay, seed)
        if network.accuracy < best.accuracy:
            break
        best = network
    probabilities = _forward(best.layers, test)[-1]
    return Predictions(probabilities.argmax(axis=1), probabilities.max(axis=1))
