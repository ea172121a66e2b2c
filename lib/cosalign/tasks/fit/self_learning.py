"""Learning from one's own findings: the loop under `filter`, `mine` and `align` when they are given no model."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cosalign.core.runtime.threads import default_threads, thread_pool, thread_share
from cosalign.core.text.pairs import Langs
from cosalign.core.train.training import BATCH, Schedule
from cosalign.engine.counts import Counts
from cosalign.engine.job import Job
from cosalign.model.encoder import Encoder
from cosalign.model.fitted import FittedModel, vocabulary_blobs
from cosalign.model.folded import FoldedModel, folds_of
from cosalign.tasks.fit.learner import Learner
from cosalign.tasks.fit.model import complete, report_of_training
from cosalign.tasks.fit.sampling import PairSets, TrainingSample
from cosalign.tasks.fit.scoring import FEWEST_TO_MEASURE, fit_scorer
from cosalign.tasks.fit.staged_models import fitted_once

log = logging.getLogger(__name__)

FOLDS = 2
_WORTHWHILE_GAIN = 1.04  # in pairs found, over the round before
_MEASURED_PAIRS = 2000
# With so many pairs in a fold, a quarter of the negatives cleaned a damaged training corpus as well, and sooner.
_MANY_PAIRS = 25_000
_BLOCKS = 4


def pair_count(pair_sets: PairSets) -> int:
    return sum(map(len, pair_sets.values()))


def model_of(encoder: Encoder, learner: Learner, sample: TrainingSample) -> FittedModel:
    """With a scorer, if the sample holds enough out."""
    return FittedModel(encoder, fit_scorer(encoder, sample), vocabulary_blobs(learner.spec, learner.vocabularies))


def untrained_model(learner: Learner) -> FoldedModel:
    return FoldedModel([FittedModel(learner.untrained(), text=vocabulary_blobs(learner.spec, learner.vocabularies))])


def beside_pivot(langs: Langs, pivot: str) -> Langs:
    return (langs[1], langs[0]) if langs[0] == pivot else langs


def model_of_findings(learner: Learner, pair_sets: PairSets) -> FittedModel:
    """One model, to keep."""
    sample = TrainingSample.split(pair_sets, learner.vocabularies, learner.settings.seed)
    sample = replace(sample, counts=Counts(pair_count(pair_sets)))
    learned = learner.trained(sample)
    report = report_of_training(learned.sample, {}, learned.epochs)
    return complete(learned.encoder, learned.sample, learner.settings, report)


def _epochs(pairs: int, steps: int) -> int:
    return min(max(2, math.ceil(steps * BATCH / max(1, pairs))), steps // (14 if pairs > 2 * BATCH else 9))


def _train_fold(learner: Learner, pair_sets: PairSets, steps: int, fold: int) -> FittedModel:
    """What it leaves out is also what its scorer is measured on."""
    is_left_out = {langs: folds_of(keyed.left_keys, FOLDS) == fold for langs, keyed in pair_sets.items()}
    pairs = {langs: keyed.where(~is_left_out[langs]) for langs, keyed in pair_sets.items()}
    left_out = {langs: keyed.where(is_left_out[langs]).head(_MEASURED_PAIRS) for langs, keyed in pair_sets.items()}
    sample = TrainingSample(pairs, left_out, learner.vocabularies)
    epochs = learner.settings.epochs or _epochs(pair_count(pairs), steps)
    schedule = Schedule(learner.settings.seed, epochs, blocks=_BLOCKS if pair_count(pairs) > _MANY_PAIRS else 1)
    return model_of(learner.trained(sample, schedule=schedule).encoder, learner, sample)


def _train_folds(learner: Learner, pair_sets: PairSets, steps: int) -> list[FittedModel]:
    """Side by side, each for about so many steps."""
    threads = learner.settings.threads or default_threads()
    share = max(1, threads // FOLDS)

    def train_fold(fold: int) -> FittedModel:
        with thread_share(share):
            return _train_fold(learner.on_threads(share), pair_sets, steps, fold)

    with thread_pool(min(threads, FOLDS)) as pool:
        return pool.map(train_fold, range(FOLDS))


@dataclass(frozen=True)
class SelfLearned:
    model: FoldedModel
    pair_sets: PairSets  # that it was trained on


def learn_in_rounds(
    learner: Learner, pair_sets: PairSets, find: Callable[[FoldedModel, Job], PairSets], steps: Sequence[int], job: Job
) -> SelfLearned:
    """Train on the pairs, and again on what `find` is then sure of, until that stops paying or `steps` run out."""
    for number, round_steps in enumerate(steps, 1):
        pair_sets = {langs: keyed.head(learner.settings.sample) for langs, keyed in pair_sets.items()}
        log.info(f"round {number}: learning from {pair_count(pair_sets):,} pairs")
        stage = job.stage(f"learning, round {number}")
        learned = SelfLearned(
            FoldedModel(fitted_once(stage, partial(_train_folds, learner, pair_sets, round_steps))), pair_sets
        )
        if number == len(steps):
            break
        pair_sets = find(learned.model, job.within(f"round {number}"))
        least = _WORTHWHILE_GAIN * pair_count(learned.pair_sets) if number > 1 else 2 * FOLDS * FEWEST_TO_MEASURE
        if pair_count(pair_sets) < least:
            break
    return learned
