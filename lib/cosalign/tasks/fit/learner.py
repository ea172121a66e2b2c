"""Making encoders for some languages: with no pairs, from a base or from spelling; with pairs, by training a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.pooling import Pooling
from cosalign.core.runtime.threads import thread_pool
from cosalign.core.text.pairs import Pairs
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.vocabulary import MAX_WORDS, Vocabulary
from cosalign.core.train.contrastive import RATE
from cosalign.core.train.table_rows import TableStart, spelling_table
from cosalign.core.train.training import Schedule, TrainingPairs, train
from cosalign.engine import progress
from cosalign.errors import InputError
from cosalign.formats.vectors.base import load_base
from cosalign.model.encoder import Encoder
from cosalign.model.spec import ModelSpec
from cosalign.model.words.base import BaseWords
from cosalign.model.words.learned import LearnedWords
from cosalign.tasks.fit.base import base_weight, with_languages
from cosalign.tasks.fit.lengths import with_lengths
from cosalign.tasks.fit.sampling import PairSets, TrainingSample
from cosalign.tasks.fit.settings import FitSettings

_ORDER_GAIN = 0.45  # of the coefficients after the first, where no map weighs them; chosen on held-out training pairs


def pooling_of(settings: FitSettings) -> Pooling:
    if settings.pooling == "mean":
        return Pooling(mean=True)
    count = settings.coefficient_count
    return Pooling.dct(count) if settings.is_mapped else Pooling((1.0, *[_ORDER_GAIN] * (count - 1)))


@dataclass(frozen=True)
class Learned:
    encoder: Encoder
    sample: TrainingSample  # without the pairs that were set aside
    epochs: int | None = None


def schedule_of(settings: FitSettings) -> Schedule:
    return Schedule(settings.seed, settings.epochs, screens=True, watch=partial(progress.showing, unit="pairs"))


@dataclass(frozen=True)
class Learner:
    spec: ModelSpec
    vocabularies: Mapping[str, Vocabulary]
    settings: FitSettings
    start: TableStart
    base: BaseWords | None
    rate: float = RATE

    @classmethod
    def of(
        cls,
        spec: ModelSpec,
        tokenizer: Tokenizer,
        vocabularies: Mapping[str, Vocabulary],
        settings: FitSettings,
        from_spelling: bool = False,
        base_alone: bool = False,
    ) -> Learner:
        """`from_spelling` suits vocabularies from much more text than the pairs. A base alone gets all the width."""
        width = settings.learned_width(sources=2 if settings.base else 1)
        settings.check_width(width)
        vocabularies = {lang: vocabularies[lang] for lang in spec.langs}
        base = None
        if settings.base:
            base = BaseWords.of(spec, tokenizer, load_base(settings.base), 2 * width if base_alone else width)
            base = with_languages(base, vocabularies)
        common = [vocabulary.head(MAX_WORDS // 2) for vocabulary in vocabularies.values()]
        table = spelling_table(common, tokenizer.classes, width) if from_spelling and not base_alone else None
        return cls(spec, vocabularies, settings, TableStart(tokenizer, width, common, table), base)

    @classmethod
    def continuing(
        cls, encoder: Encoder, spec: ModelSpec, vocabularies: Mapping[str, Vocabulary], settings: FitSettings
    ) -> Learner:
        """From an encoder's table and base, for some of its languages."""
        tokenizer = encoder.tokenizer
        common = [vocabulary.head(MAX_WORDS // 2) for vocabulary in vocabularies.values()]
        base = table = None
        for source in encoder.sources:
            if isinstance(source, BaseWords):
                base = with_languages(source.for_spec(spec), vocabularies)
            elif isinstance(source, LearnedWords) and len({id(source.table(lang)) for lang in spec.langs}) == 1:
                table = source.feature_table(spec.pivot)
            else:
                raise InputError("--learn cannot go on from given vectors, nor from a language that --extend added")
        table = table or spelling_table(common, tokenizer.classes, settings.learned_width())
        return cls(spec, vocabularies, settings, TableStart(tokenizer, table.width, common, table), base)

    def on_threads(self, threads: int) -> Learner:
        return replace(self, settings=replace(self.settings, threads=threads))

    def _words(self, table: LearnedTable, pair_sets: PairSets) -> LearnedWords:
        return with_lengths(LearnedWords.of(self.spec, self.start.tokenizer, table), pair_sets, self.vocabularies)

    def untrained(self) -> Encoder:
        """The base, or else shared spellings."""
        if self.base:
            return Encoder.of(with_lengths(self.base, {}, self.vocabularies))
        assert self.start.table
        return Encoder.of(self._words(self.start.table, {}))

    def trained(
        self, sample: TrainingSample, word_lists: Sequence[Pairs] = (), schedule: Schedule | None = None
    ) -> Learned:
        schedule = replace(schedule or schedule_of(self.settings), rate=self.rate)
        held_out = [] if schedule.epochs else [keyed.pairs for keyed in sample.held_out.values()]
        pairs = TrainingPairs([keyed.pairs for keyed in sample.pairs.values()], held_out, word_lists)
        with thread_pool(self.settings.threads) as pool:
            trained = train(pairs, self.start, self.spec.pooling, schedule, pool)
        sample = sample.screened(trained.set_aside)
        words = self._words(trained.table.over(self.start.table) if self.start.table else trained.table, sample.pairs)
        if not self.base:
            return Learned(Encoder.of(words), sample, trained.epochs)
        base = with_lengths(self.base, sample.pairs, self.vocabularies)
        weight = base_weight(words, base, sample.held_out)
        encoder = Encoder(self.spec, words.tokenizer, (words, base), (round(1 - weight, 2), weight))
        return Learned(encoder, sample, trained.epochs)
