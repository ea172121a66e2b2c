"""Learning from one's own findings: the loop under `filter`, `mine` and `align` when they are given no model."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from cosalign.core.runtime.threads import default_threads, thread_pool, thread_share
from cosalign.core.train.training import BATCH, Schedule
from cosalign.engine.job import Job
from cosalign.engine.stage import Stage, new_file
from cosalign.formats.store.blobs import Blob, digests_of
from cosalign.formats.store.manifest import Manifest
from cosalign.formats.store.storage import Location
from cosalign.model.encoder import Encoder
from cosalign.model.fitted import FittedModel, StoredModel, vocabulary_blobs
from cosalign.model.folded import FoldedModel, folds_of
from cosalign.model.loading import open_model
from cosalign.tasks.fit.learner import Learner
from cosalign.tasks.fit.sampling import PairSets, TrainingSample
from cosalign.tasks.fit.scoring import fit_scorer

log = logging.getLogger(__name__)

FOLDS = 2
_WORTHWHILE_GAIN = 1.04  # in pairs found, over the round before
_MEASURED_PAIRS = 2000


def pair_count(pair_sets: PairSets) -> int:
    return sum(map(len, pair_sets.values()))


@dataclass(frozen=True)
class _StagedModel:
    """In a job's staging folder, where arrays are named by their digests."""

    manifest: Manifest
    digests: Mapping[str, str]

    @classmethod
    def write(cls, model: FittedModel, staging: Location) -> _StagedModel:
        for blob in model.stored.blobs.values():
            if not (file := staging / f"{blob.digest}.npy").exists():
                draft = new_file(staging)
                blob.save(draft)
                draft.move_to(file)
        return cls(model.stored.manifest, digests_of(model.stored.blobs))

    def read(self, staging: Location) -> FittedModel:
        blobs = {name: Blob.mapped(staging / f"{digest}.npy", digest) for name, digest in self.digests.items()}
        return open_model(StoredModel(self.manifest, blobs))


def model_of(encoder: Encoder, learner: Learner, sample: TrainingSample) -> FittedModel:
    """With a scorer, if the sample holds enough out."""
    return FittedModel(encoder, fit_scorer(encoder, sample), vocabulary_blobs(learner.spec, learner.vocabularies))


def _epochs(pairs: int, steps: int) -> int:
    return min(max(2, math.ceil(steps * BATCH / max(1, pairs))), steps // 14)


def _train_fold(learner: Learner, pair_sets: PairSets, steps: int, fold: int) -> FittedModel:
    """What it leaves out is also what its scorer is measured on."""
    is_left_out = {langs: folds_of(keyed.left_keys, FOLDS) == fold for langs, keyed in pair_sets.items()}
    pairs = {langs: keyed.where(~is_left_out[langs]) for langs, keyed in pair_sets.items()}
    left_out = {langs: keyed.where(is_left_out[langs]).head(_MEASURED_PAIRS) for langs, keyed in pair_sets.items()}
    sample = TrainingSample(pairs, left_out, learner.vocabularies)
    schedule = Schedule(learner.settings.seed, learner.settings.epochs or _epochs(pair_count(pairs), steps))
    return model_of(learner.trained(sample, schedule=schedule).encoder, learner, sample)


def train_folds(learner: Learner, pair_sets: PairSets, steps: int, stage: Stage) -> FoldedModel:
    """Side by side, each for about so many steps."""
    models: list[FittedModel] = []

    def train() -> list[_StagedModel]:
        log.info(f"{stage.label}: training on {pair_count(pair_sets):,} pairs")
        threads = learner.settings.threads or default_threads()
        each = learner.on_threads(max(1, threads // FOLDS))

        def train_fold(fold: int) -> FittedModel:
            with thread_share(max(1, threads // FOLDS)):
                return _train_fold(each, pair_sets, steps, fold)

        with thread_pool(min(threads, FOLDS)) as pool:
            models.extend(pool.map(train_fold, range(FOLDS)))
        return [_StagedModel.write(model, stage.staging) for model in models]

    staged = stage.once(train)
    return FoldedModel(models or [model.read(stage.staging) for model in staged])


def learn_in_rounds(
    learner: Learner, pair_sets: PairSets, find: Callable[[FoldedModel, Job], PairSets], steps: Sequence[int], job: Job
) -> FoldedModel:
    """Train on the pairs, and again on what `find` is then sure of, until that stops paying or `steps` run out."""
    for number, round_steps in enumerate(steps, 1):
        model = train_folds(learner, pair_sets, round_steps, job.stage(f"learning, round {number}"))
        if number == len(steps):
            break
        before = pair_count(pair_sets)
        pair_sets = find(model, job.within(f"round {number}"))
        if number > 1 and pair_count(pair_sets) < _WORTHWHILE_GAIN * before:
            break
    return model
