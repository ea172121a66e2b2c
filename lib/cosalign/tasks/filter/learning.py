"""`filter` with no model: learning from the corpus itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosalign.core.runtime.arrays import Array, chunks
from cosalign.core.runtime.threads import thread_pool
from cosalign.core.search.neighbours import nearest
from cosalign.core.text.pairs import KeyedPairs, Langs
from cosalign.engine.job import Job
from cosalign.errors import InputError
from cosalign.model.folded import FoldedModel
from cosalign.tasks.filter.rule import LanguageFacts, PairTexts, Rule
from cosalign.tasks.filter.rules import RULES
from cosalign.tasks.filter.settings import FilterSettings
from cosalign.tasks.fit.learner import Learner
from cosalign.tasks.fit.model import choose_spec
from cosalign.tasks.fit.sampling import PairSets, TrainingSample, words_in
from cosalign.tasks.fit.scoring import FEWEST_TO_MEASURE
from cosalign.tasks.fit.self_learning import learn_in_rounds, model_of, pair_count

FEWEST_TO_TRAIN = 200
_STEPS = (60, 170)  # of a rough first round, whose verdicts clean the second's pairs
_ROUGH_PAIRS = 61_000  # which give each fold those steps in two epochs
_LIKELY = 0.2  # a score at which a pair is worth training on
_CHECKED_PAIRS = 500


def learnable(drawn: PairSets, settings: FilterSettings) -> PairSets:
    """Without the languages of a few stray rows."""
    fewest = FEWEST_TO_MEASURE if settings.training.base else FEWEST_TO_TRAIN
    return {langs: keyed for langs, keyed in drawn.items() if len(keyed) >= fewest and langs[0] != langs[1]}


def too_few(settings: FilterSettings) -> tuple[str, str]:
    """The fault, and its cure."""
    fewest, cure = (FEWEST_TO_MEASURE, "--model") if settings.training.base else (FEWEST_TO_TRAIN, "--model, or --base")
    return f"fewer than {fewest} distinct usable pairs are too few to learn from", f"give {cure}"


def passing_the_rules(
    pair_sets: PairSets, kinds: Sequence[type[Rule]], facts: LanguageFacts, settings: FilterSettings
) -> PairSets:
    """Whatever the user skips, these would teach nothing good."""
    rules = [kind(facts, settings) for kind in kinds]

    def passing(langs: Langs, keyed: KeyedPairs) -> KeyedPairs:
        def breaks_any(span: slice) -> Array:
            texts = PairTexts(keyed.pairs[span], langs, facts.tokenizer)
            return np.asarray(np.any([rule.mask(texts) for rule in rules], axis=0))

        with thread_pool(settings.training.threads) as pool:
            is_broken = np.concatenate(pool.map(breaks_any, chunks(*keyed.pairs.sides)))
        return keyed if (~is_broken).sum() < FEWEST_TO_MEASURE else keyed.where(~is_broken)

    return {langs: passing(langs, keyed) for langs, keyed in pair_sets.items()}


def _check_retrieval(model: FoldedModel, pair_sets: PairSets) -> None:
    """Among pairs that it was not trained on, a model must find a fair share of the partners."""
    for langs, keyed in pair_sets.items():
        fitted, is_unseen = next(model.by_fold_of(keyed.pairs[: 2 * _CHECKED_PAIRS], langs))
        left, right = map(fitted.encoder.encode, keyed.pairs[: 2 * _CHECKED_PAIRS].where(is_unseen).sides, langs)
        hits = int((nearest(left, right, 1).ids[:, 0] == np.arange(len(left))).sum())
        if hits < max(4, 0.04 * len(left)) or not model.can_score(langs):
            raise InputError(
                f"nothing can be learned from these {'-'.join(langs)} pairs: of {len(left)} that were held out, {hits} "
                "found their partners. Are the sides sentences, and translations line by line? If so, give --model"
            )


def learn_from_corpus(pair_sets: PairSets, facts: LanguageFacts, settings: FilterSettings, job: Job) -> FoldedModel:
    spec = choose_spec(list(facts.vocabularies), replace(settings.training, langs=()))
    pair_sets = passing_the_rules(pair_sets, RULES, facts, settings)
    is_small = bool(settings.training.base) and pair_count(pair_sets) < FEWEST_TO_TRAIN
    vocabularies = words_in(pair_sets, facts.tokenizer)
    learner = Learner.of(spec, facts.tokenizer, vocabularies, settings.training, base_alone=is_small)
    if is_small:
        # A base was trained on none of these pairs, so all of them can tell what its matches are worth.
        sample = TrainingSample({langs: keyed.head(0) for langs, keyed in pair_sets.items()}, pair_sets, vocabularies)
        model = FoldedModel([model_of(learner.untrained(), learner, sample)])
        _check_retrieval(model, pair_sets)
        return model

    def likely_pairs(model: FoldedModel, _: Job) -> PairSets:
        _check_retrieval(model, pair_sets)
        return {langs: keyed.where(model.score(keyed.pairs, langs) >= _LIKELY) for langs, keyed in pair_sets.items()}

    rough = {langs: keyed.head(_ROUGH_PAIRS) for langs, keyed in pair_sets.items()}
    model = learn_in_rounds(learner, rough, likely_pairs, _STEPS, job).model
    _check_retrieval(model, pair_sets)
    return model
