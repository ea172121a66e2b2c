"""Fitting the scorer."""

from __future__ import annotations

import numpy as np

from cosalign.core.match.calibration import calibrate, damaged
from cosalign.formats.store.blobs import Blob, prefixed
from cosalign.model.encoder import Encoder
from cosalign.model.margin_scorer import MarginScorer, reference_blobs
from cosalign.model.scorer import Scorer
from cosalign.model.words.source import Stored
from cosalign.tasks.fit.sampling import TrainingSample
from cosalign.tasks.fit.settings import FitSettings


def fit_scorer(encoder: Encoder, sample: TrainingSample, settings: FitSettings) -> Scorer | None:
    blobs: dict[str, Blob] = {}
    for lang in encoder.langs:
        blobs |= reference_blobs(encoder, lang, sample.texts(lang))
    scorer = MarginScorer(encoder, Stored({}, blobs))
    good = []
    bad = []
    for langs, keyed in sample.held_out.items():
        if len(keyed) >= 8:
            wrong = damaged(keyed.pairs, np.roll(np.arange(len(keyed)), 1), np.random.default_rng(settings.seed))
            good.append(np.nan_to_num(scorer.evidence(keyed.pairs, langs)))
            bad.append(np.nan_to_num(scorer.evidence(wrong, langs)))
    if not good:
        return None
    calibration = calibrate(np.concatenate(good), np.concatenate(bad), settings.seed)
    blobs |= prefixed("calibration", {name: Blob.of(array) for name, array in vars(calibration).items()})
    return MarginScorer(encoder, Stored({}, blobs))
