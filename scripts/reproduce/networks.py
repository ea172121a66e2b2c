"""Training the small networks that ship with cosalign."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from cosalign.core.match.network import ScoringNetwork

DRAWN = 80_000


def train_network(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, hidden: int, ridge: float, members: int, bias: float = 0
) -> ScoringNetwork:
    """Several small networks, each on its own draw of the rows, averaged into one."""
    warnings.simplefilter("ignore")  # stopping early is intended
    mean = x.mean(axis=0)
    spread = x.std(axis=0) + 0.01
    layers = []
    outputs = []
    for seed in range(members):
        rows = np.random.default_rng(seed).choice(len(x), DRAWN, p=weights / weights.sum())
        member = MLPClassifier((hidden,), solver="lbfgs", alpha=ridge * DRAWN, max_iter=150, random_state=seed)
        member.fit((x[rows] - mean) / spread, y[rows])
        first = member.coefs_[0] / spread[:, None]
        layers.append(np.vstack([first, member.intercepts_[0] - mean @ first]))
        outputs.append(member.coefs_[1][:, 0] / members)
        bias += member.intercepts_[1][0] / members
    return ScoringNetwork(np.hstack(layers).astype(np.float32), np.append(outputs, bias).astype(np.float32))


def write_network(network: ScoringNetwork, features: Sequence[str], file: object) -> None:
    def listed(values: np.ndarray) -> str:
        return json.dumps(values.astype(float).round(4).tolist())

    rows = [f'  "{name}": {listed(row)}' for name, row in zip([*features, "bias"], network.hidden, strict=True)]
    Path(str(file)).write_text('{"hidden": {\n' + ",\n".join(rows) + f'\n}}, "output": {listed(network.output)}}}\n')
