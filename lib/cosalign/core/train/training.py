"""Learning one subword table for all languages from parallel sentences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.pooling import Pooling
from cosalign.core.embed.table import Table
from cosalign.core.runtime.arrays import Array, Floats, holds, join_strings, spans
from cosalign.core.runtime.hashing import combine, hash_strings, number_distinct
from cosalign.core.runtime.threads import ThreadPool
from cosalign.core.search.neighbours import nearest
from cosalign.core.text.pairs import Pairs
from cosalign.core.train.contrastive import RATE, Trainer
from cosalign.core.train.screening import FEWEST_TO_SCREEN, Screen
from cosalign.core.train.table_rows import MIN_COUNT, TableStart, UntrainedTable, untrained_table

# Each of these was chosen on pairs held out from training corpora.
BATCH = 1024
MAX_TOKENS = 2048  # longer texts are not trained on
_MOST_REPEATS = 6
_LANDMARKS = 512
_RUN = 32
_MOST_EPOCHS = 30
_SMALL_CORPUS_EPOCHS = 12
_FEWEST_STEPS = 400
_WORTHWHILE_FALL = 0.03  # of the held-out loss, over two epochs
_ROUGH_PAIRS = 20_000
_ROUGH_WIDTH = 128
_ROUGH_EPOCHS = 3
_PATIENT_EPOCHS = 5  # after which hardly any more pairs are admitted
_STOP = r"[.!?。！？]\s*$"


@dataclass(frozen=True)
class TrainedTable:
    table: LearnedTable
    epochs: int
    set_aside: Sequence[Array | None]  # for each group, the mask of its pairs that seemed wrong; None if unscreened


def _embed(trainer: Trainer, sentences: Array) -> Floats:
    return np.concatenate([trainer.embed(sentences[span]) for span in spans(len(sentences), 2048)])


class _Batcher:
    """Batches of one language pair, made of runs of similar sentences, which are each other's hard negatives.

    Sentences are alike if they had the same two nearest landmarks when they were last trained on.
    """

    def __init__(self, pairs: Array, repeats: int, screen: Screen | None = None) -> None:
        self.pairs = pairs
        self.screen = screen
        self._repeats = repeats
        self._cells = np.zeros(len(pairs), np.int64)
        self._landmarks = np.zeros((0, 0), np.float32)

    def epoch(self, trainer: Trainer, rng: np.random.Generator) -> list[Array]:
        admitted = np.flatnonzero(~self.screen.is_waiting) if self.screen else np.arange(len(self.pairs))
        if not len(admitted):
            return []
        chosen = rng.choice(self.pairs[:, 1], min(_LANDMARKS, len(self.pairs) // _RUN + 2))
        self._landmarks = np.ascontiguousarray(_embed(trainer, chosen)[:, : trainer.table.shape[1]])
        batches = []
        for _ in range(self._repeats):
            order = rng.permutation(admitted)
            order = order[np.argsort(self._cells[order], kind="stable")]
            runs = (np.arange(len(order)) + rng.integers(_RUN)) // _RUN
            order = order[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]
            batches += np.array_split(order, max(1, round(len(order) / BATCH)))
        return batches

    def place(self, batch: Array, vectors: Floats, pool: ThreadPool) -> None:
        """For the next epoch, by the vectors of the batch's right sides."""
        near = nearest(vectors[:, : self._landmarks.shape[1]], self._landmarks, 2, pool).ids
        self._cells[batch] = near[:, 0] * _LANDMARKS + near[:, 1]


def _held_out_loss(trainer: Trainer, pairs: Array) -> float:
    logits = _embed(trainer, pairs[:, 0]) @ _embed(trainer, pairs[:, 1]).T / np.float32(0.05)
    shared = (pairs[:, None, 0] == pairs[:, 0]) | (pairs[:, None, 1] == pairs[:, 1])
    exps = np.exp(logits)
    partners = exps.diagonal().copy()
    exps[shared] = 0
    return float(np.mean(np.log1p(exps.sum(axis=0) / partners) + np.log1p(exps.sum(axis=1) / partners)) / 2)


@dataclass(frozen=True)
class TrainingPairs:
    groups: Sequence[Pairs]  # each in one pair of languages
    held_out: Sequence[Pairs] = ()
    word_lists: Sequence[Pairs] = ()
    fixed: Table | None = None  # the right sides' word vectors, if those are to stay as they are


@dataclass(frozen=True)
class Schedule:
    seed: int = 0
    epochs: int | None = None  # without it, training ends when the held-out loss stops falling
    rate: float = RATE
    blocks: int = 1  # of a batch, within which pairs are each other's negatives
    screens: bool = False  # whether pairs that seem wrong are set aside
    watch: Callable[[str, int], AbstractContextManager[Callable[[int], None]]] = lambda *_: nullcontext(lambda _: None)


def _repeats(pairs: TrainingPairs) -> list[int]:
    """A small language is repeated, so that a large one does not drown it."""
    largest = max(map(len, [*pairs.groups, *pairs.word_lists]))
    repeats = [round(min(_MOST_REPEATS, math.sqrt(largest / max(1, len(group))))) for group in pairs.groups]
    return repeats + [1] * len(pairs.word_lists)


def _prepare(pairs: TrainingPairs, start: TableStart) -> tuple[UntrainedTable, list[Array]]:
    """With the pairs as numbers of sentences: the groups, the word lists, and then those held out."""
    sets = [*pairs.groups, *pairs.word_lists, *pairs.held_out]
    texts = join_strings([one.left for one in sets] + [one.right for one in sets])
    is_fixed = np.arange(len(texts)) >= (len(texts) // 2 if pairs.fixed else len(texts))
    numbers, firsts = number_distinct(combine(hash_strings(texts), is_fixed))
    numbered = np.split(numbers.reshape(2, -1).T, np.cumsum([len(one) for one in sets])[:-1])
    sightings = np.zeros(len(firsts))
    repeats = np.zeros(len(firsts))
    for number, times in enumerate(_repeats(pairs)):
        sentences = numbered[number].ravel()
        sightings[sentences] = 1 if number < len(pairs.groups) else MIN_COUNT
        repeats[sentences] = np.maximum(repeats[sentences], times)
    free = int((~is_fixed[firsts]).sum())
    table = untrained_table(start.tokenizer.number(texts.take(firsts[:free])), sightings[:free], repeats[:free], start)
    if pairs.fixed:
        table = table.with_fixed_texts(start.tokenizer.number(texts.take(firsts[free:])), pairs.fixed)
    return table, numbered


def _is_trainable(table: UntrainedTable, pairs: Array) -> Array:
    lengths = np.diff(table.text.sentence_offsets)[pairs]
    return np.asarray(((lengths > 0) & (lengths <= MAX_TOKENS)).all(axis=1))


@dataclass(frozen=True)
class _Epochs:
    schedule: Schedule
    pool: ThreadPool
    rng: np.random.Generator

    def run(self, label: str, trainer: Trainer, batchers: Sequence[_Batcher], is_last: bool = False) -> int:
        """One pass. Returns the number of steps."""
        batches = [(batcher, batch) for batcher in batchers for batch in batcher.epoch(trainer, self.rng)]
        with self.schedule.watch(label, sum(len(batch) for _, batch in batches)) as advance:
            for batcher, batch in (batches[number] for number in self.rng.permutation(len(batches))):
                vectors = trainer.step(batcher.pairs[batch, 0], batcher.pairs[batch, 1], self.schedule.blocks)
                if not is_last:
                    batcher.place(batch, vectors[len(batch) :], self.pool)
                advance(len(batch))
        return len(batches)

    def start_screening(self, rough: Trainer, trainer: Trainer, batchers: Sequence[_Batcher]) -> None:
        """A rough table learns from the even pairs and judges the odd ones. The real one starts on those that pass."""
        even = slice(0, 2 * _ROUGH_PAIRS, 2)
        odd = slice(1, 2 * _ROUGH_PAIRS, 2)
        halves = [_Batcher(batcher.pairs[even] if batcher.screen else batcher.pairs, 1) for batcher in batchers]
        for _ in range(_ROUGH_EPOCHS):
            self.run("screening", rough, halves)
        for batcher in batchers:
            if batcher.screen:
                batcher.screen.admit(rough, odd)
        self.run("screening", trainer, batchers)


def _screen(table: UntrainedTable, texts: Pairs, pairs: Array, is_trainable: Array) -> Screen | None:
    if len(pairs) < FEWEST_TO_SCREEN:
        return None
    has_stop = holds(texts.left, _STOP) | holds(texts.right, _STOP)
    return Screen(pairs, table.text.sentence_offsets, has_stop[is_trainable])


def _set_aside(screen: Screen | None, is_trainable: Array) -> Array | None:
    if screen is None or screen.has_given_up:
        return None
    mask = np.zeros(len(is_trainable), np.bool_)
    mask[is_trainable] = screen.is_waiting
    return mask


def train(
    pairs: TrainingPairs, start: TableStart, pooling: Pooling, schedule: Schedule, pool: ThreadPool
) -> TrainedTable:
    table, numbered = _prepare(pairs, start)
    is_trainable = [_is_trainable(table, group) for group in numbered]
    numbered = [group[mask] for group, mask in zip(numbered, is_trainable, strict=True)]
    repeats = _repeats(pairs)
    screens = [
        _screen(table, texts, group, mask) if schedule.screens else None
        for texts, group, mask in zip(pairs.groups, numbered, is_trainable, strict=False)
    ]
    batchers = [_Batcher(*parts) for parts in zip_longest(numbered[: len(repeats)], repeats, screens)]
    checks = [group for group in numbered[len(repeats) :] if len(group) > 1]

    def trainer_of(rows: Floats) -> Trainer:
        return Trainer(table.text, rows, np.array(pooling.gains), pooling.mean, pool, schedule.rate)

    trainer = trainer_of(table.rows)
    epochs = _Epochs(schedule, pool, np.random.default_rng(schedule.seed))
    if any(screens):
        epochs.start_screening(trainer_of(table.rows[:, :_ROUGH_WIDTH].copy()), trainer, batchers)
    losses: list[float] = []
    for epoch in range(1, (schedule.epochs or _MOST_EPOCHS) + 1):
        for screen in filter(None, screens):
            screen.admit(trainer)
            if epoch == min(_PATIENT_EPOCHS, schedule.epochs or _PATIENT_EPOCHS):
                screen.give_up_if_weak()
        steps = epochs.run(f"epoch {epoch}", trainer, batchers, is_last=epoch == schedule.epochs)
        losses.append(float(np.mean([_held_out_loss(trainer, group) for group in checks] or 0)))
        # A small corpus holds out few pairs, whose loss is too noisy to stop on early.
        warmed_up = epoch >= _SMALL_CORPUS_EPOCHS or (epoch > 3 and checks and epoch * steps >= _FEWEST_STEPS)
        if not schedule.epochs and warmed_up and min(losses[-2:]) >= min(losses[:-2]) * (1 - _WORTHWHILE_FALL):
            break
    rows = table.rows[: len(table.keys)].astype(np.float16)
    set_aside = list(map(_set_aside, screens, is_trainable))
    return TrainedTable(LearnedTable(table.keys, rows, start.tokenizer.classes, table.prefixes), epoch, set_aside)
