"""From evidence to a probability."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cosalign.core.runtime.arrays import Floats


@dataclass(frozen=True)
class ScoringNetwork:
    """A network of one hidden layer. Its output is a probability where half of all pairs are translations."""

    hidden: Floats  # the last row is the bias
    output: Floats

    def probability(self, features: Floats) -> Floats:
        logits = np.maximum(features @ self.hidden[:-1] + self.hidden[-1], 0) @ self.output[:-1] + self.output[-1]
        # Beyond this, float32 would round all sure pairs to 1 and lose their order.
        logits = np.where(np.abs(logits) > 8, np.sign(logits) * (8 + np.log(np.maximum(np.abs(logits) - 7, 1))), logits)
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)
