"""Fitting a learned table, and the usual lengths that go with it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from cosalign.core.runtime.arrays import Array, Strings
from cosalign.core.runtime.threads import thread_pool
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.vocabulary import MAX_WORDS
from cosalign.core.train.training import train
from cosalign.engine import progress
from cosalign.model.spec import ModelSpec
from cosalign.model.words.learned import LearnedWords
from cosalign.tasks.fit.sampling import PairSets, TrainingSample
from cosalign.tasks.fit.settings import FitSettings

_MEASURED_PAIRS = 1024


def _log_lengths(words: LearnedWords, texts: Strings, lang: str) -> Array:
    texts = texts[:_MEASURED_PAIRS]
    return words.embedder(lang).embed(texts, words.tokenizer.scan(texts)).log_lengths()


def length_offsets(words: LearnedWords, pair_sets: PairSets, known: Mapping[str, float]) -> dict[str, float]:
    """How much longer than the pivot's each language's sentences are, as a logarithm."""
    offsets = dict(known)
    for first, second in sorted(pair_sets, key=lambda langs: langs[1] not in known):
        pairs = pair_sets[first, second].pairs
        if len(pairs):
            longer = float(np.median(_log_lengths(words, pairs.left, first) - _log_lengths(words, pairs.right, second)))
            offsets.setdefault(second, offsets.get(first, longer) - longer)
            offsets.setdefault(first, offsets[second] + longer)
    return offsets


def fit_learned(
    spec: ModelSpec, tokenizer: Tokenizer, sample: TrainingSample, settings: FitSettings
) -> tuple[LearnedWords, int]:
    """The words, and the epochs that they were trained for."""
    width = settings.learned_width()
    settings.check_width(width)
    with thread_pool(settings.threads) as pool:
        trained = train(
            [keyed.pairs for keyed in sample.pairs.values()],
            [keyed.pairs for keyed in sample.held_out.values()],
            [sample.vocabularies[lang].head(MAX_WORDS // 2) for lang in spec.langs],
            tokenizer,
            spec.pooling,
            width,
            settings.seed,
            pool,
            settings.epochs,
            partial(progress.showing, unit="pairs"),
        )
    words = LearnedWords.of(spec, tokenizer, trained.table)
    if words.has_room_for_length:
        words = words.with_length_offsets(length_offsets(words, sample.pairs, {spec.pivot: 0.0}))
    return words, trained.epochs
