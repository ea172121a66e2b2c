"""Keeping a corpus's good pairs: rules first, then a score, from a given model or from the corpus itself."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.match.calibration import share_of_good
from cosalign.core.runtime.arrays import Array, Floats, one_chunk
from cosalign.core.runtime.hashing import combine, hash_strings
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.train.training import Pairs
from cosalign.errors import InputError
from cosalign.formats.corpus.records import Batch
from cosalign.model import Encoder
from cosalign.tasks.fit import Drawn, FitSettings, fit_drawn
from cosalign.tasks.parts import Corpus, language_pairs, without_unknown_languages
from cosalign.tasks.rows import with_column
from cosalign.tasks.rules import Rules
from cosalign.tasks.sampling import Keyed, Langs, pair_keys

log = logging.getLogger(__name__)

FEWEST_TO_LEARN_FROM = 200
_ROUNDS = 2
_LEVELS = 1 << 18


def keys_of_pairs(tokenizer: Tokenizer, known: tuple[str, ...] | None, batch: Batch) -> Array:
    """Each side counts with its language: a row whose sides are swapped must not displace the right one."""
    sides = [tokenizer.keys(batch.text(text)) for text in batch.texts]
    for *langs, mask in language_pairs(batch, batch.texts, known):
        for keys, lang in zip(sides, hash_strings(pa.array(langs)), strict=True):
            keys[mask] = combine(keys[mask], lang)
    return pair_keys(*sides)


def _fold(keys: Array, folds: int) -> Array:
    return np.asarray(keys % np.uint64(folds))


def cross_scores(encoders: Sequence[Encoder], langs: Langs, pairs: Pairs) -> Floats:
    """Each pair by the model of its own fold, which saw neither it nor a duplicate of it."""
    keys = encoders[0].tokenizer.keys
    folds = _fold(pair_keys(keys(pairs.left), keys(pairs.right)), len(encoders))
    scores = np.zeros(len(pairs), np.float32)
    for fold, encoder in enumerate(encoders):
        own = pairs.take(np.flatnonzero(folds == fold))
        scores[folds == fold] = encoder.score(own.left, own.right, langs, threads=None)
    return scores


def threshold_for(scores: Floats) -> float:
    """Where a pair is as likely good as bad, given how many of these are good: low in a clean corpus."""
    return round(float(np.clip(1 - share_of_good(scores), 0.1, 0.9)), 3) if len(scores) >= 100 else 0.5


def learn_from_corpus(corpus: Corpus, drawn: Drawn, rules: Rules, settings: FitSettings) -> list[Encoder]:
    """Two models, each fitted on the half that the other scores; then two more, on what the first two kept."""
    sides = [
        {langs: own.where(rules.passed(langs, own.pairs)) for langs, own in side.items()}
        for side in (drawn.sample, drawn.held_out)
    ]
    encoders: list[Encoder] = []
    for done in range(_ROUNDS):
        sample, held_out = (_likely_good(encoders, side) for side in sides) if encoders else sides
        if min(map(len, sample.values())) < FEWEST_TO_LEARN_FROM:
            if encoders:
                log.warning("hardly a pair looks like a translation: are the sides aligned?")
                break
            raise InputError(f"fewer than {FEWEST_TO_LEARN_FROM} usable pairs are too few to learn from; give --model")
        encoders = []
        for fold in range(2):
            log.info("learning from the corpus: model %d of %d", 2 * done + fold + 1, 2 * _ROUNDS)
            others = {langs: own.where(_fold(own.keys, 2) != fold) for langs, own in sample.items()}
            encoders.append(fit_drawn(corpus, replace(drawn, sample=others, held_out=held_out), settings))
    return encoders


def _likely_good(encoders: Sequence[Encoder], side: Mapping[Langs, Keyed]) -> dict[Langs, Keyed]:
    scores = {langs: cross_scores(encoders, langs, own.pairs) for langs, own in side.items()}
    return {langs: own.where(scores[langs] >= threshold_for(scores[langs])) for langs, own in side.items()}


@dataclass(frozen=True)
class Judge:
    """Applies the rules and scores what passes them. With no model, the rows have their scores already."""

    rules: Rules
    encoders: Sequence[Encoder]
    column: str
    known: tuple[str, ...] | None

    def _groups(self, batch: Batch) -> Iterator[tuple[Langs, Array, Pairs]]:
        pairs = Pairs(*map(batch.text, batch.texts))
        for first, second, mask in language_pairs(batch, batch.texts, self.known):
            yield (first, second), np.flatnonzero(mask), pairs.take(np.flatnonzero(mask))

    def __call__(self, batch: Batch) -> Batch:
        batch = without_unknown_languages(batch, self.known)
        reasons = np.full(len(batch.rows), "", object)
        for langs, rows, pairs in self._groups(batch):
            for reason, mask in self.rules.broken(langs, pairs):
                reasons[rows[mask & (reasons[rows] == "")]] = reason
        for reason in sorted(set(reasons) - {""}):
            batch = batch.reject(reasons == reason, reason)
            reasons = reasons[reasons != reason]
        if not self.encoders:
            return batch
        scores = np.zeros(len(batch.rows), np.float32)
        for langs, rows, pairs in self._groups(batch):
            scores[rows] = cross_scores(self.encoders, langs, pairs)
        if self.column in batch.rows.column_names:
            batch = replace(batch, rows=batch.rows.drop_columns(self.column))
        return with_column(batch, self.column, pa.array(scores))

    def scores(self, batch: Batch) -> Floats:
        return np.asarray(one_chunk(batch.rows[self.column]).fill_null(0).to_numpy(), np.float32)


def _level_bounds() -> Floats:
    """Evenly spaced in log odds, since scores crowd near 0 and 1."""
    return np.append(np.float32(0), (1 / (1 + np.exp(-np.linspace(-14, 14, _LEVELS - 1)))).astype(np.float32))


@dataclass(frozen=True)
class Spread:
    """Rows and words at each level of score."""

    rows: Array
    words: Array
    total: int = 0  # rows read

    @classmethod
    def of(cls, judge: Judge, pivot: str, batches: Iterator[Batch]) -> Spread:
        bounds = _level_bounds()
        rows = np.zeros(_LEVELS, np.int64)
        words = np.zeros(_LEVELS, np.int64)
        total = 0
        for batch in map(judge, batches):
            counted = next((text for text in batch.texts if text.lang == pivot), batch.texts[-1])
            levels = np.searchsorted(bounds, judge.scores(batch), side="right") - 1
            np.add.at(rows, levels, 1)
            np.add.at(words, levels, pc.count_substring_regex(batch.text(counted), r"[^\s\p{Z}]+").to_numpy())
            total += len(batch)
        return cls(rows, words, total)

    def __add__(self, other: Spread) -> Spread:
        return Spread(self.rows + other.rows, self.words + other.words, self.total + other.total)

    def threshold(self, share: float | None, words: int | None) -> float:
        """The lowest that keeps no more than asked. With neither given, as the scores suggest."""
        bounds = _level_bounds()
        if share is None and words is None:
            every = np.linspace(0, self.rows.sum(), min(self.rows.sum(), 5000), endpoint=False)
            return threshold_for(bounds[np.searchsorted(np.cumsum(self.rows), every, side="right")])
        fits = np.cumsum(self.rows[::-1])[::-1] <= (1 if share is None else share) * self.total + 1e-6
        fits &= np.cumsum(self.words[::-1])[::-1] <= (words or np.inf)
        return float(bounds[fits.argmax()]) if fits.any() else 1.0


@dataclass
class Glimpse:
    """For the report: a histogram of the scores, and the pairs nearest to the threshold on either side."""

    histogram: Array
    near: list[tuple[float, str, str, str]]

    BINS = 50
    SHOWN = 12

    @classmethod
    def empty(cls) -> Glimpse:
        return cls(np.zeros(cls.BINS, np.int64), [])

    def see(self, batch: Batch, scores: Floats, threshold: float) -> None:
        order = np.argsort(scores, kind="stable")
        at = int(np.searchsorted(scores[order], threshold))
        chosen = order[max(0, at - self.SHOWN) : at + self.SHOWN]
        rows = zip(scores[chosen].tolist(), batch.rows.take(chosen).to_pylist(), strict=True)
        near: list[Any] = [
            (
                score,
                f"{row['source_file'].rpartition('/')[2]}:{row['source_line']}",
                *(row[text.name] for text in batch.texts),
            )
            for score, row in rows
        ]
        self.merge(Glimpse(np.histogram(scores, self.BINS, (0, 1))[0], near), threshold)

    def merge(self, other: Glimpse, threshold: float) -> None:
        near = sorted(self.near + other.near)
        at = sum(row[0] < threshold for row in near)
        self.histogram = self.histogram + other.histogram
        self.near = near[max(0, at - self.SHOWN) : at + self.SHOWN]

    def samples(self, threshold: float) -> dict[str, list[list[object]]]:
        rows: list[list[Any]] = [[f"{score:.3f}", *rest] for score, *rest in self.near]
        at = sum(row[0] < threshold for row in self.near)
        return {"Just above the threshold: kept": rows[at:], "Just below it: rejected": rows[:at][::-1]}


def verdicts(judge: Judge, threshold: float, glimpse: Glimpse, batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in map(judge, batches):
        scores = judge.scores(batch)
        glimpse.see(batch, scores, threshold)
        yield batch.reject(scores < np.float32(threshold), "low_score")
