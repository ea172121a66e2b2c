"""Adding a language to a model, whose other languages' vectors and scores stay exactly as they were."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from cosalign.core.runtime.threads import thread_pool
from cosalign.core.text.pairs import Langs, Pairs
from cosalign.core.text.vocabulary import MAX_WORDS
from cosalign.core.train.table_rows import TableStart
from cosalign.core.train.training import TrainingPairs, train
from cosalign.engine.parts import Corpus
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.store.blobs import Blob
from cosalign.formats.vectors.table import load_table
from cosalign.model.encoder import Encoder
from cosalign.model.fitted import FittedModel, Lineage, vocabulary_blobs
from cosalign.model.format1.scorer import MarginScorer, reference_blobs
from cosalign.model.scorer import Scorer
from cosalign.model.words.base import BaseWords
from cosalign.model.words.learned import LearnedWords, table_blobs
from cosalign.model.words.mapped import MappedWords, PretrainedWords
from cosalign.model.words.source import Stored, WordSource
from cosalign.model.words.unmapped import UnmappedWords
from cosalign.tasks.fit.base import with_languages
from cosalign.tasks.fit.learner import schedule_of
from cosalign.tasks.fit.lengths import with_lengths
from cosalign.tasks.fit.mapped import map_beside
from cosalign.tasks.fit.model import (
    FINGERPRINTS,
    check_translations,
    fingerprints_of,
    measure,
    report_of_training,
    training_sample,
    warn_of_accuracy,
)
from cosalign.tasks.fit.sampling import PairSets, TrainingSample
from cosalign.tasks.fit.scoring import fit_scorer
from cosalign.tasks.fit.settings import FitSettings
from cosalign.tasks.fit.survey import Pairing
from cosalign.tasks.fit.word_lists import read_word_lists, with_listed_words


@dataclass
class _NewLanguage:
    lang: str
    sample: TrainingSample  # with the vocabularies of all languages; training takes out the pairs that it sets aside
    word_lists: Mapping[Langs, Pairs]
    settings: FitSettings

    def beside_old(self, pair_sets: PairSets) -> list[tuple[str, Pairs]]:
        """Each with the language on its right."""
        return [
            (langs[1], keyed.pairs) if langs[0] == self.lang else (langs[0], keyed.pairs.swapped())
            for langs, keyed in pair_sets.items()
        ]

    def _learned(self, words: LearnedWords) -> LearnedWords:
        groups = self.beside_old(self.sample.pairs)
        partners = [old for old, _ in groups] + [old for _, old in self.word_lists]
        if not partners:
            return words
        tables = {id(table): table for table in map(words.table, partners)}
        if len(tables) > 1:
            raise InputError(f"{self.lang} is paired with languages that were added apart; give it beside one of them")
        pairs = TrainingPairs(
            [pairs for _, pairs in groups],
            [pairs for _, pairs in self.beside_old(self.sample.held_out)],
            list(self.word_lists.values()),
            fixed=words.table(partners[0]),
        )
        vocabularies = [self.sample.vocabularies[self.lang].head(MAX_WORDS // 2)]
        start = TableStart(words.tokenizer, words.width, vocabularies, words.feature_table(self.lang))
        with thread_pool(self.settings.threads) as pool:
            trained = train(pairs, start, words.spec.pooling, schedule_of(self.settings), pool)
        self.sample = self.sample.screened(trained.set_aside)
        check_translations(self.sample)
        return words.with_blobs(table_blobs(words.spec.group("added", self.lang), trained.table))

    def _mapped(self, words: MappedWords) -> MappedWords:
        if isinstance(words, PretrainedWords):
            if len(self.settings.vectors) != 1:
                raise InputError(
                    f"the model has pretrained vectors, so it needs --vectors {self.lang}=PATH, and no others"
                )
            [path] = self.settings.vectors.values()
            words = words.with_table(self.lang, load_table(path))
        if not self.sample.pairs:
            raise InputError("a model with maps is extended from parallel sentences")
        return words.with_maps({self.lang: map_beside(words, self.lang, self.beside_old(self.sample.pairs))})

    def added_to(self, source: WordSource) -> WordSource:
        if isinstance(source, MappedWords):
            return self._mapped(source)
        if self.settings.vectors:
            raise InputError("the model does not use pretrained vectors, so --vectors cannot extend it")
        words: UnmappedWords
        if isinstance(source, BaseWords):
            words = with_languages(source, {self.lang: self.sample.vocabularies[self.lang]})
        else:
            words = self._learned(cast(LearnedWords, source))
        has_lengths = words.length_offset(words.spec.pivot) is not None
        return with_lengths(words, self.sample.pairs, self.sample.vocabularies) if has_lengths else words


def _new_language(model: FittedModel, labels: Iterable[str]) -> str:
    new = sorted({label for label in labels if not languages.choose(label, model.langs)})
    if len(new) != 1:
        have = " and ".join(new) or "none"
        raise InputError(f"--extend adds one language to {', '.join(model.langs)}, and the input has {have} besides")
    return new[0]


def _scorer(model: FittedModel, encoder: Encoder, new: _NewLanguage) -> Scorer | None:
    if not isinstance(model.scorer, MarginScorer):
        return fit_scorer(encoder, new.sample, model.scorer.stored if model.scorer else None)
    texts = new.sample.texts(new.lang) if new.sample.pairs else new.sample.vocabularies[new.lang].words
    return MarginScorer(encoder, Stored({}, {**model.scorer.stored.blobs, **reference_blobs(encoder, new.lang, texts)}))


def extend_model(
    model: FittedModel, corpus: Corpus | None, settings: FitSettings, max_rejected: float | None
) -> FittedModel:
    lang = _new_language(model, [*settings.langs, *settings.dictionaries])
    spec = replace(model.spec, langs=(*model.langs, lang))
    pairing = Pairing(model.tokenizer, spec.pivot, spec.langs, unaligned=settings.unaligned)
    sample = training_sample(corpus, pairing, settings, max_rejected)
    if others := [langs for langs in sample.pairs if lang not in langs]:
        raise InputError(f"the input has {'-'.join(others[0])} pairs; --extend takes only pairs with {lang}")
    vocabularies = {**sample.vocabularies, **{old: model.vocabulary(old) for old in model.langs}}
    word_lists = read_word_lists(settings.dictionaries, spec.pivot, vocabularies)
    has_base = any(isinstance(source, BaseWords) for source in model.encoder.sources)
    if lang not in vocabularies and (has_base or not word_lists):
        raise InputError(f"the input has no usable text in {lang}")
    if not (sample.pairs or word_lists or has_base):
        raise InputError("the model has no base, so a new language needs parallel text or a --dictionary")
    sample = replace(sample, vocabularies=with_listed_words(vocabularies, word_lists, model.tokenizer))
    new = _NewLanguage(lang, sample, word_lists, settings)
    sources = [new.added_to(type(source)(spec, source.tokenizer, source.stored)) for source in model.encoder.sources]
    sample = new.sample
    encoder = replace(model.encoder, spec=spec, sources=tuple(sources))

    text = {**model.text, **vocabulary_blobs(spec, {lang: sample.vocabularies[lang]})}
    fingerprints = np.union1d(model.fingerprints, fingerprints_of(sample))[:FINGERPRINTS]
    report = model.report + measure(encoder, sample, settings, report_of_training(sample, word_lists, None))
    warn_of_accuracy(report)
    extended = FittedModel(
        encoder, _scorer(model, encoder, new), text | {"fingerprints": Blob.of(fingerprints)}, report
    )
    added = {**model.added_languages, lang: extended.checksum}
    return replace(extended, lineage=Lineage(model.signature, model.scorer_signature, added))
