"""SentEval's classifier: 50 sigmoid units, Adam, early stopping, and weight decay chosen on development data."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from cosalign.core.arrays import Array, Floats

DECAYS = (1e-5, 1e-4, 1e-3, 1e-2)
_HIDDEN, _BATCH, _ROUND_EPOCHS, _PATIENCE, _MOST_EPOCHS = 50, 128, 4, 5, 200

Examples = tuple[Floats, Array]


def _train(train: Examples, development: Examples, decay: float, linear: bool, seed: int) -> tuple[float, Any]:
    import sklearn
    from sklearn.neural_network import MLPClassifier

    batch = min(_BATCH, len(train[0]))
    # scikit-learn divides its penalty by the size of a batch.
    network = MLPClassifier(
        () if linear else (_HIDDEN,),
        "logistic",
        alpha=decay * batch,
        batch_size=batch,
        random_state=np.random.RandomState(seed),
    )
    best, misses, classes = (-1.0, network), 0, np.unique(train[1])
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for _ in range(_MOST_EPOCHS // _ROUND_EPOCHS):
            for _ in range(_ROUND_EPOCHS):
                network.partial_fit(*train, classes=classes)
            if (accuracy := float(network.score(*development))) > best[0]:
                best = accuracy, copy.deepcopy(network)
            elif (misses := misses + 1) >= _PATIENCE:
                break
    return best


def classify(train: Examples, development: Examples, test: Floats, linear: bool, seed: int) -> tuple[Array, Array]:
    """The predicted labels of the test rows, and the confidence in each."""
    network = max((_train(train, development, decay, linear, seed) for decay in DECAYS), key=lambda found: found[0])[1]
    probabilities = network.predict_proba(test)
    return network.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
