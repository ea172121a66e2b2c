"""From evidence to a probability."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable

import numpy as np

from cosalign.core.runtime.arrays import Floats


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
        logits = np.maximum(features @ self.hidden[:-1] + self.hidden[-1], 0) @ self.output[:-1] + self.output[-1]
        # Beyond this, float32 would round all sure pairs to 1 and lose their order.
        logits = np.where(np.abs(logits) > 8, np.sign(logits) * (8 + np.log(np.maximum(np.abs(logits) - 7, 1))), logits)
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)
