"""From evidence to a probability."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable

import numpy as np

from cosalign.core.runtime.arrays import Array, Floats, frozen
from cosalign.core.runtime.jit import kernel


@kernel
def _probabilities(features: Array, hidden: Array, output: Array) -> Array:
    out = np.empty(len(features), np.float32)
    units = np.empty(hidden.shape[1], np.float32)
    for row in range(len(out)):
        for unit in range(len(units)):
            units[unit] = hidden[-1, unit]
        for feature in range(features.shape[1]):
            value = features[row, feature]
            for unit in range(len(units)):
                units[unit] += value * hidden[feature, unit]
        logit = 0.0 + output[-1]
        for unit in range(len(units)):
            logit += (0 if units[unit] < 0 else units[unit]) * output[unit]
        # Beyond this, float32 would round all sure pairs to 1 and lose their order.
        if abs(logit) > 8:
            logit = math.copysign(8 + math.log(abs(logit) - 7), logit)
        out[row] = 0 if math.isnan(logit) else 1 / (1 + math.exp(-logit))
    return out


@dataclass(frozen=True)
class ScoringNetwork:
    """A network of one hidden layer."""

    hidden: Floats  # the last row is the bias
    output: Floats

    @classmethod
    def read(cls, file: Traversable, features: Sequence[str]) -> ScoringNetwork:
        weights = json.loads(file.read_text())
        hidden = [weights["hidden"][name] for name in (*features, "bias")]
        return cls(np.array(hidden, np.float32), np.array(weights["output"], np.float32))

    def probability(self, features: Floats) -> Floats:
        """Of each row; 0 for one that holds NaN, which stands for no evidence."""
        return _probabilities(np.ascontiguousarray(features, np.float32), frozen(self.hidden), frozen(self.output))
