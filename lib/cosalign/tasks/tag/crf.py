"""Training a CRF with CRFsuite."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pycrfsuite

from cosalign.engine import progress
from cosalign.formats.store.blobs import Blob
from cosalign.formats.store.scratch import scratch_file
from cosalign.tasks.tag.features import Features

Example = tuple[Sequence[Features], Sequence[str]]  # a run of words, and their tags


class _Trainer(pycrfsuite.Trainer):  # type: ignore[misc]
    def message(self, message: str) -> None:
        progress.advance(message.startswith(("***** Iteration", "***** Epoch")))


def train_crf(
    examples: Iterable[Example], algorithm: str, rounds: int, parameters: Mapping[str, float], seed: int = 0
) -> Blob:
    trainer = _Trainer(algorithm, {"max_iterations": rounds, **parameters})
    for features, tags in examples:
        trainer.append(features, tags)
    # CRFsuite shuffles with the C library's generator.
    ctypes.CDLL(None).srand(ctypes.c_uint(seed))
    file = scratch_file()
    with progress.showing("training", rounds, "rounds"):
        trainer.train(file.uri)
    return Blob.of(np.fromfile(file.uri, np.uint8))
