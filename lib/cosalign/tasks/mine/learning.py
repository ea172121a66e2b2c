"""`mine` with no model: from a base or from shared spellings, and then from its own surest findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cosalign.core.embed.length import length_by_script
from cosalign.core.text.markup import bare_text
from cosalign.core.text.pairs import KeyedPairs, Langs, Pairs
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.engine.job import Job
from cosalign.engine.parts import PartedCorpus
from cosalign.engine.staged_rows import kept_batches
from cosalign.errors import InputError
from cosalign.formats.store.storage import Location
from cosalign.model.folded import FoldedModel
from cosalign.tasks.clean.rules import CopyRule, LanguageFacts, LengthRule, Limits, NumbersRule, PairTexts
from cosalign.tasks.fit.learner import Learner
from cosalign.tasks.fit.model import choose_spec
from cosalign.tasks.fit.sampling import PairSets
from cosalign.tasks.fit.self_learning import (
    beside_pivot,
    learn_in_rounds,
    model_of_findings,
    pair_count,
    untrained_model,
)
from cosalign.tasks.fit.settings import FitSettings
from cosalign.tasks.fit.survey import Pairing, survey
from cosalign.tasks.mine.blocks import MineSide
from cosalign.tasks.mine.mining import Mined, mine_sides
from cosalign.tasks.mine.settings import MineSettings
from cosalign.tasks.model_choice import ModelChoice

_STEPS = (120,) * 8
_FIRST_MARGIN = 1.2
_SURE_MARGIN = 1.25
_FEWEST_SEEDS = 40


def _words_of(side: MineSide, tokenizer: Tokenizer, job: Job) -> Vocabulary:
    pairing = Pairing(tokenizer, side.lang, unaligned=True)
    words = survey(PartedCorpus(side.parts, job.within(side.lang)), pairing, max_rejected=1).words
    return Vocabulary.merge(list(words.values()))


def _best_pairs(mined: Mined, langs: Langs, most: int, staging: Location) -> Pairs:
    parts = [Pairs.of([])]
    for rows in kept_batches(staging, mined.pairs):
        if sum(map(len, parts)) < most:
            parts.append(Pairs(bare_text(rows[langs[0]]), bare_text(rows[langs[1]])))
    return Pairs.join(parts)


def _no_foothold(settings: FitSettings, seen: str) -> InputError:
    cure = "--model" if settings.base else "--base, or --model"
    return InputError(
        f"no foothold: {seen}. Either the two sides share no translations, or it takes more to find them: give {cure}"
    )


def learn_to_mine(sides: Sequence[MineSide], settings: MineSettings, choice: ModelChoice, job: Job) -> FoldedModel:
    choice.check_saving(job)
    training = replace(choice.training, langs=settings.langs)
    tokenizer = training.pairing().tokenizer
    vocabularies = {side.lang: _words_of(side, tokenizer, job) for side in sides}
    learner = Learner.of(choose_spec(settings.langs, training), tokenizer, vocabularies, training, from_spelling=True)
    langs = beside_pivot(settings.langs, learner.spec.pivot)
    facts = LanguageFacts(
        tokenizer,
        vocabularies,
        {langs: length_by_script(vocabularies[langs[0]]) - length_by_script(vocabularies[langs[1]])},
    )
    rules = [rule(facts, Limits(max_length=2000, max_ratio=1.7)) for rule in (CopyRule, LengthRule, NumbersRule)]

    def surest(model: FoldedModel, round_job: Job) -> PairSets:
        margin = _SURE_MARGIN if model.can_score(langs) else _FIRST_MARGIN
        mined = mine_sides(
            model,
            sides,
            replace(settings, threshold=margin, min_score=0.5),
            round_job,
            max_rejected=1,
            check_recall=False,
        )
        pairs = _best_pairs(mined, langs, training.sample, job.staging)
        texts = PairTexts(pairs, langs, tokenizer)
        return {langs: KeyedPairs.of(pairs.where(~np.any([rule.mask(texts) for rule in rules], axis=0)), tokenizer)}

    seeds = surest(untrained_model(learner), job.within("round 0"))
    if pair_count(seeds) < _FEWEST_SEEDS:
        raise _no_foothold(training, f"only {pair_count(seeds)} pairs stand out")
    learned = learn_in_rounds(learner, seeds, surest, _STEPS, job)
    choice.save(partial(model_of_findings, learner, learned.pair_sets), job)
    return learned.model
