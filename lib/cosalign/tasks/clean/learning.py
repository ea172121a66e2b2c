"""`filter` with no model: learning from the corpus itself."""

from __future__ import annotations

from dataclasses import replace

from cosalign.engine.parts import PartedCorpus
from cosalign.errors import InputError
from cosalign.model.folded import FoldedModel, folds_of
from cosalign.tasks.clean.rules import LanguageFacts
from cosalign.tasks.clean.settings import FilterSettings
from cosalign.tasks.fit.model import choose_spec, fit_table_model
from cosalign.tasks.fit.sampling import TrainingSample


def learn_from_corpus(
    corpus: PartedCorpus, sample: TrainingSample, facts: LanguageFacts, settings: FilterSettings
) -> FoldedModel:
    if min(map(len, sample.pairs.values())) < 200:
        raise InputError("fewer than 200 usable pairs are too few to learn from; give --model")
    spec = choose_spec(sample.langs, settings.training)
    models = []
    for fold in range(2):
        pairs = {langs: keyed.where(folds_of(keyed.left_keys, 2) != fold) for langs, keyed in sample.pairs.items()}
        models.append(fit_table_model(spec, facts.tokenizer, replace(sample, pairs=pairs), settings.training))
    return FoldedModel(models)
