"""Learning one subword table for all languages from parallel sentences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.pooling import Pooling
from cosalign.core.embed.subwords import features, initial_rows
from cosalign.core.runtime.arrays import Array, Floats, Strings, aligned, offsets_of, spans
from cosalign.core.runtime.hashing import SortedKeys, hash_strings, number_distinct
from cosalign.core.runtime.threads import ThreadPool
from cosalign.core.search.neighbours import nearest
from cosalign.core.text.folding import fold
from cosalign.core.text.pairs import Pairs
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.core.train.contrastive import Trainer, TrainingText

# Each of these was chosen on pairs held out from training corpora.
TABLE_BYTES = 136_000_000
BATCH = 1024
MAX_TOKENS = 2048  # longer texts are not trained on
_MIN_COUNT = 3  # a rarer feature does better with its fixed vector than with a trained one
_MOST_REPEATS = 6
_LANDMARKS = 512
_RUN = 32
_MOST_EPOCHS = 30
_SMALL_CORPUS_EPOCHS = 12
_FEWEST_STEPS = 400
_WORTHWHILE_FALL = 0.03  # of the held-out loss, over two epochs


@dataclass(frozen=True)
class TrainedTable:
    table: LearnedTable
    epochs: int


def _idf(keys: Array, vocabularies: Sequence[Vocabulary], classes: Array) -> Array:
    """From 0 to 1, by the language in which the feature is commonest."""
    index = SortedKeys(keys)
    weights = np.ones(len(keys))
    for vocabulary in vocabularies:
        word_keys, offsets, _ = features(fold(vocabulary.words), classes)
        positions = index.find(word_keys)
        repeated = np.repeat(vocabulary.counts, np.diff(offsets))
        counts = np.bincount(positions[positions >= 0], repeated[positions >= 0], len(keys))
        documents = max(2.0, vocabulary.counts.sum() / 8)
        weights = np.minimum(weights, np.log((1 + documents) / (1 + counts)) / math.log(1 + documents))
    return np.maximum(weights, 0.05).astype(np.float32)


def prepare(
    texts: Strings, weights: Array, vocabularies: Sequence[Vocabulary], tokenizer: Tokenizer, width: int
) -> tuple[TrainingText, Array, Floats]:
    """Sentences as rows of a new table, and the keys of its trainable rows. `weights` counts each text's worth."""
    numbered = tokenizer.number(texts)
    words = len(numbered.words)
    word_counts = np.zeros(words)
    weighted = np.zeros(words)
    for span in spans(len(weights), 1 << 16):
        bounds = numbered.offsets[span.start : span.stop + 1]
        ids = numbered.ids[bounds[0] : bounds[-1]]
        repeats = np.repeat(weights[span], np.diff(bounds))
        word_counts += np.bincount(ids, repeats > 0, words)
        weighted += np.bincount(ids, repeats, words)
    keys, offsets, optional = features(numbered.words, tokenizer.classes)
    owners = np.repeat(np.arange(words, dtype=np.int32), np.diff(offsets))
    numbers, firsts = number_distinct(keys)
    counts = np.bincount(numbers, word_counts[owners])
    # When rows run out, a feature ranks by how much of its words it is: a Chinese word has only one.
    worth = np.bincount(numbers, (weighted / np.diff(offsets))[owners]) * (counts >= _MIN_COUNT)
    best = np.argsort(-worth, kind="stable")[: TABLE_BYTES // (2 * width + 8)]
    stored = np.sort(keys[firsts[best[worth[best] > 0]]])
    rows = SortedKeys(stored).find(keys)

    # A word's other features never change, so one fixed row holds their sum.
    dropped = optional & (rows[offsets[:-1]] < 0)
    rare = np.flatnonzero((rows < 0) & ~dropped[owners])
    _, leads, slots = np.unique(owners[rare], return_index=True, return_inverse=True)
    table = aligned(len(stored) + len(leads), width)
    initial_rows(stored, _idf(stored, vocabularies, tokenizer.classes), np.arange(len(stored)), table)
    initial_rows(keys[rare], np.ones(len(rare), np.float32), len(stored) + slots, table)
    rows[rare[leads]] = len(stored) + np.arange(len(leads))
    word_offsets = offsets_of(np.bincount(owners[rows >= 0], minlength=words))
    scales = (1 / np.sqrt(np.diff(offsets))).astype(np.float32)

    ids = numbered.ids
    sentence_offsets = numbered.offsets
    if dropped.any():
        gone = np.flatnonzero(dropped[ids])
        ids = np.delete(ids, gone)
        sentence_offsets = sentence_offsets - np.searchsorted(gone, sentence_offsets)
    return TrainingText(sentence_offsets, ids, word_offsets, rows[rows >= 0], scales, len(stored)), stored, table


def _embed(trainer: Trainer, sentences: Array) -> Floats:
    return np.concatenate([trainer.embed(sentences[span]) for span in spans(len(sentences), 2048)])


class _Batcher:
    """Batches of one language pair, made of runs of similar sentences, which are each other's hard negatives.

    Sentences are alike if they had the same two nearest landmarks when they were last trained on.
    """

    def __init__(self, pairs: Array, repeats: int) -> None:
        self.pairs = pairs
        self._repeats = repeats
        self._cells = np.zeros(len(pairs), np.int64)
        self._landmarks = np.zeros((0, 0), np.float32)

    def epoch(self, trainer: Trainer, rng: np.random.Generator) -> list[Array]:
        chosen = rng.choice(self.pairs[:, 1], min(_LANDMARKS, len(self.pairs) // _RUN + 2))
        self._landmarks = np.ascontiguousarray(_embed(trainer, chosen)[:, : trainer.table.shape[1]])
        batches = []
        for _ in range(self._repeats):
            order = rng.permutation(len(self.pairs))
            order = order[np.argsort(self._cells[order], kind="stable")]
            runs = (np.arange(len(order)) + rng.integers(_RUN)) // _RUN
            order = order[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]
            batches += np.array_split(order, max(1, round(len(order) / BATCH)))
        return batches

    def train(self, trainer: Trainer, batch: Array, pool: ThreadPool) -> None:
        vectors = trainer.step(self.pairs[batch, 0], self.pairs[batch, 1])[len(batch) :]
        near = nearest(vectors[:, : self._landmarks.shape[1]], self._landmarks, 2, pool).ids
        self._cells[batch] = near[:, 0] * _LANDMARKS + near[:, 1]


def _held_out_loss(trainer: Trainer, pairs: Array) -> float:
    logits = _embed(trainer, pairs[:, 0]) @ _embed(trainer, pairs[:, 1]).T / np.float32(0.05)
    shared = (pairs[:, None, 0] == pairs[:, 0]) | (pairs[:, None, 1] == pairs[:, 1])
    exps = np.exp(logits)
    partners = exps.diagonal().copy()
    exps[shared] = 0
    return float(np.mean(np.log1p(exps.sum(axis=0) / partners) + np.log1p(exps.sum(axis=1) / partners)) / 2)


def train(
    groups: Sequence[Pairs],
    held_out: Sequence[Pairs],
    vocabularies: Sequence[Vocabulary],
    tokenizer: Tokenizer,
    pooling: Pooling,
    width: int,
    seed: int,
    pool: ThreadPool,
    epochs: int | None = None,
    watch: Callable[[str, int], AbstractContextManager[Callable[[int], None]]] = lambda *_: nullcontext(lambda _: None),
) -> TrainedTable:
    """Each group is one pair of languages. Without `epochs`, training ends when the held-out loss stops falling."""
    rng = np.random.default_rng(seed)
    everything = [*groups, *held_out]
    texts = pa.concat_arrays(
        [side.cast(pa.large_string()) for pairs in everything for side in (pairs.left, pairs.right)]
    )
    numbers, firsts = number_distinct(hash_strings(texts))
    bounds = offsets_of(np.array([2 * len(pairs) for pairs in everything]))
    numbered = [numbers[lo:hi].reshape(2, -1).T for lo, hi in pairwise(bounds)]
    # A small language is repeated, so that a large one does not drown it.
    repeats = [round(min(_MOST_REPEATS, math.sqrt(max(map(len, groups)) / len(pairs)))) for pairs in groups]
    weights = np.zeros(len(firsts))
    for pairs, times in zip(numbered, repeats, strict=False):
        weights[pairs.ravel()] = np.maximum(weights[pairs.ravel()], times)
    text, keys, table = prepare(texts.take(firsts), weights, vocabularies, tokenizer, width)
    del texts
    lengths = np.diff(text.sentence_offsets)
    numbered = [pairs[((lengths[pairs] > 0) & (lengths[pairs] <= MAX_TOKENS)).all(axis=1)] for pairs in numbered]
    batchers = [_Batcher(pairs, times) for pairs, times in zip(numbered, repeats, strict=False) if len(pairs)]
    checks = [pairs for pairs in numbered[len(groups) :] if len(pairs) > 1]

    trainer = Trainer(text, table, np.array(pooling.gains), pooling.mean, pool)
    losses: list[float] = []
    for epoch in range(1, (epochs or _MOST_EPOCHS) + 1):
        batches = [(batcher, batch) for batcher in batchers for batch in batcher.epoch(trainer, rng)]
        with watch(f"epoch {epoch}", sum(len(batch) for _, batch in batches)) as advance:
            for batcher, batch in (batches[number] for number in rng.permutation(len(batches))):
                batcher.train(trainer, batch, pool)
                advance(len(batch))
        losses.append(float(np.mean([_held_out_loss(trainer, pairs) for pairs in checks] or 0)))
        # A small corpus holds out few pairs, whose loss is too noisy to stop on early.
        warmed_up = epoch >= _SMALL_CORPUS_EPOCHS or (epoch > 3 and checks and epoch * len(batches) >= _FEWEST_STEPS)
        if not epochs and warmed_up and min(losses[-2:]) >= min(losses[:-2]) * (1 - _WORTHWHILE_FALL):
            break
    return TrainedTable(LearnedTable(keys, table[: len(keys)].astype(np.float16), tokenizer.classes), epoch)
