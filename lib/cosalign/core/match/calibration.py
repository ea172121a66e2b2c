"""From evidence to a probability, learned from held-out pairs and damaged copies of them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.text.pairs import Pairs

_HIDDEN = 32
_MOST_DECAY = 20.0


@dataclass(frozen=True)
class Calibration:
    """A network of one hidden layer. Its output is a probability where half of all pairs are translations."""

    hidden: Floats  # the last row is the bias
    output: Floats

    def probability(self, features: Floats) -> Floats:
        logits = np.maximum(features @ self.hidden[:-1] + self.hidden[-1], 0) @ self.output[:-1] + self.output[-1]
        # Beyond this, float32 would round all sure pairs to 1 and lose their order.
        logits = np.where(np.abs(logits) > 8, np.sign(logits) * (8 + np.log(np.maximum(np.abs(logits) - 7, 1))), logits)
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)


def calibrate(good: Floats, bad: Floats, seed: int) -> Calibration:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    features = np.concatenate([good, bad]).astype(np.float64)
    labels = np.arange(len(features)) < len(good)
    mean = features.mean(axis=0)
    spread = features.std(axis=0) + 0.01
    decay = min(_MOST_DECAY, len(labels) / 150)
    network = MLPClassifier((_HIDDEN,), solver="lbfgs", alpha=decay, max_iter=150, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit((features - mean) / spread, labels, sample_weight=np.where(labels, len(bad) / len(good), 1) / 2)
    weights = network.coefs_[0] / spread[:, None]
    hidden = np.vstack([weights, network.intercepts_[0] - mean @ weights])
    return Calibration(
        hidden.astype(np.float32), np.append(network.coefs_[1], network.intercepts_[1]).astype(np.float32)
    )


def _cut(text: str, rng: np.random.Generator) -> str:
    """A part of the text, which may keep its final sign so that the sign alone does not give it away."""
    pieces, joint = (text.split(), " ") if text.count(" ") * 12 > len(text) else (list(text), "")
    size = max(1, round(len(pieces) * rng.uniform(0.3, 0.65)))
    if rng.random() < 0.2:
        return joint.join(pieces[-size:])
    return joint.join(pieces[:size]) + (text[-1] if rng.random() < 0.5 and not text[-1].isalnum() else "")


def damaged(pairs: Pairs, similar: Array, rng: np.random.Generator) -> Pairs:
    """Wrong pairs of five kinds. `similar[i]` is the pair most like pair `i`: it stands in for a neighbouring line."""
    left = pairs.left.to_pylist()
    right = pairs.right.to_pylist()
    count = len(left)
    made = []
    for i, (a, b) in enumerate(zip(left, right, strict=True)):
        other = (i + int(rng.integers(1, count))) % count
        side = rng.random(3) < 0.5
        made += [(a, right[other]), (a, right[similar[i]]) if side[0] else (left[similar[i]], b)]
        if min(len(a), len(b)) > 15:
            made.append((_cut(a, rng), b) if side[1] else (a, _cut(b, rng)))
        if i % 4 == 0 and len(left[other]) > len(a) / 2:
            made.append((f"{a} {left[other]}", b) if side[2] else (a, f"{b} {right[other]}"))
        if i % 8 == 0:
            made.append((a, a) if side[2] else (b, b))
    return Pairs(pa.array([a for a, _ in made]), pa.array([b for _, b in made]))


def share_of_good(scores: Floats) -> float:
    """The likeliest share of translations among pairs with these scores, by expectation maximisation."""
    share = 0.5
    p = scores.astype(np.float64)
    for _ in range(100):
        share = float(np.mean(share * p / (share * p + (1 - share) * (1 - p) + 1e-300)))
    return share
