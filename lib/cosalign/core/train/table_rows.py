"""The rows of a table before it is trained, and the training text as numbers into them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.pooling import empty_rows
from cosalign.core.embed.subwords import features, initial_rows
from cosalign.core.embed.table import Table
from cosalign.core.runtime.arrays import Array, Floats, aligned, offsets_of, spans
from cosalign.core.runtime.hashing import MISSING, SortedKeys, number_distinct
from cosalign.core.text.folding import fold
from cosalign.core.text.tokens import NumberedTexts, Tokenizer
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.core.train.contrastive import TrainingText

TABLE_BYTES = 136_000_000  # as float16; it is stored in half of that
MIN_COUNT = 3  # a rarer feature does better with its fixed vector than with a trained one


def _idf(keys: Array, vocabularies: Sequence[Vocabulary], classes: Array) -> Array:
    """From 0 to 1, by the language in which the feature is commonest."""
    index = SortedKeys(keys)
    weights = np.ones(len(keys))
    for vocabulary in vocabularies:
        word_keys, _, offsets, _ = features(fold(vocabulary.words), classes)
        positions = index.find(word_keys)
        repeated = np.repeat(vocabulary.counts, np.diff(offsets))
        counts = np.bincount(positions[positions >= 0], repeated[positions >= 0], len(keys))
        documents = max(2.0, vocabulary.counts.sum() / 8)
        weights = np.minimum(weights, np.log((1 + documents) / (1 + counts)) / math.log(1 + documents))
    return np.maximum(weights, 0.05).astype(np.float32)


def _most_rows(width: int) -> int:
    return TABLE_BYTES // (2 * width + 8)


def _sorted(keys: Array, prefixes: Array, chosen: Array) -> tuple[Array, Array]:
    chosen = chosen[np.argsort(keys[chosen])]
    return keys[chosen], prefixes[chosen]


def spelling_table(vocabularies: Sequence[Vocabulary], classes: Array, width: int) -> LearnedTable:
    """Untrained: texts are alike as far as they share spellings, of which the common ones count for less."""
    words = Vocabulary.merge([vocabulary.folded() for vocabulary in vocabularies])
    keys, prefixes, offsets, optional = features(words.words, classes)
    numbers, firsts = number_distinct(keys)
    counts = np.bincount(numbers, np.repeat(words.counts * ~optional, np.diff(offsets)))
    commonest = np.argsort(-counts, kind="stable")[: _most_rows(width) // 4]
    stored, prefixes = _sorted(keys, prefixes, firsts[commonest[counts[commonest] >= MIN_COUNT]])
    rows = aligned(len(stored), width)
    initial_rows(stored, _idf(stored, vocabularies, classes), np.arange(len(stored)), rows)
    return LearnedTable(stored, rows.astype(np.float16), classes, prefixes)


@dataclass(frozen=True)
class TableStart:
    """What a new table starts from."""

    tokenizer: Tokenizer
    width: int
    vocabularies: Sequence[Vocabulary]
    table: LearnedTable | None = None  # its features start from its rows

    def add_rows(self, keys: Array, weights: Array, slots: Array, out: Floats) -> None:
        """Add each feature's first vector to the row of its slot. `slots` is sorted."""
        rows = self.table.rows_of(keys) if self.table else np.full(len(keys), MISSING)
        initial_rows(keys[rows < 0], weights[rows < 0], slots[rows < 0], out)
        known = np.flatnonzero(rows >= 0)
        for span in spans(len(known), 1 << 14):
            assert self.table
            targets, starts = np.unique(slots[known[span]], return_index=True)
            out[targets] += np.add.reduceat(self.table.rows[rows[known[span]]].astype(np.float32), starts)


@dataclass(frozen=True)
class UntrainedTable:
    text: TrainingText
    keys: Array  # of the trainable rows, which come first
    prefixes: Array  # of those keys
    rows: Floats

    def with_fixed_texts(self, texts: NumberedTexts, table: Table) -> UntrainedTable:
        """More sentences, each of whose words has one row that is never trained: its vector in `table`."""
        text = self.text
        vectors = table.lookup(texts.words)
        is_usable = ~empty_rows(vectors)[texts.ids]
        rows = aligned(len(self.rows) + len(vectors), table.width)
        np.concatenate([self.rows, vectors], out=rows)
        joined = TrainingText(
            np.append(text.sentence_offsets, len(text.word_ids) + offsets_of(is_usable)[texts.offsets[1:]]),
            np.append(text.word_ids, texts.ids[is_usable] + np.int32(len(text.word_scales))),
            np.append(text.word_offsets, len(text.word_rows) + np.arange(1, len(vectors) + 1)),
            np.append(text.word_rows, np.arange(len(self.rows), len(rows), dtype=np.int32)),
            np.append(text.word_scales, np.ones(len(vectors), np.float32)),
            text.trainable,
        )
        return UntrainedTable(joined, self.keys, self.prefixes, rows)


def _word_totals(texts: NumberedTexts, by_text: Array) -> Array:
    totals = np.zeros(len(texts.words))
    for span in spans(len(by_text), 1 << 16):
        bounds = texts.offsets[span.start : span.stop + 1]
        totals += np.bincount(texts.ids[bounds[0] : bounds[-1]], np.repeat(by_text[span], np.diff(bounds)), len(totals))
    return totals


def untrained_table(texts: NumberedTexts, sightings: Array, repeats: Array, start: TableStart) -> UntrainedTable:
    """For each text, `sightings` is how often it counts as seen, and `repeats` how often an epoch trains on it."""
    classes = start.tokenizer.classes
    words = len(texts.words)
    keys, prefixes, offsets, optional = features(texts.words, classes)
    owners = np.repeat(np.arange(words, dtype=np.int32), np.diff(offsets))
    numbers, firsts = number_distinct(keys)
    counts = np.bincount(numbers, _word_totals(texts, sightings)[owners])
    # When rows run out, a feature ranks by how much of its words it is: a Chinese word has only one.
    worth = np.bincount(numbers, (_word_totals(texts, repeats) / np.diff(offsets))[owners]) * (counts >= MIN_COUNT)
    best = np.argsort(-worth, kind="stable")[: _most_rows(start.width)]
    stored, prefixes = _sorted(keys, prefixes, firsts[best[worth[best] > 0]])
    rows = SortedKeys(stored).find(keys)

    # A word's other features never change, so one fixed row holds their sum.
    dropped = optional & (rows[offsets[:-1]] < 0)
    rare = np.flatnonzero((rows < 0) & ~dropped[owners])
    _, leads, slots = np.unique(owners[rare], return_index=True, return_inverse=True)
    table = aligned(len(stored) + len(leads), start.width)
    start.add_rows(stored, _idf(stored, start.vocabularies, classes), np.arange(len(stored)), table)
    start.add_rows(keys[rare], np.ones(len(rare), np.float32), len(stored) + slots, table)
    rows[rare[leads]] = len(stored) + np.arange(len(leads))
    word_offsets = offsets_of(np.bincount(owners[rows >= 0], minlength=words))
    scales = (1 / np.sqrt(np.diff(offsets))).astype(np.float32)

    ids = texts.ids
    sentence_offsets = texts.offsets
    if dropped.any():
        gone = np.flatnonzero(dropped[ids])
        ids = np.delete(ids, gone)
        sentence_offsets = sentence_offsets - np.searchsorted(gone, sentence_offsets)
    text = TrainingText(sentence_offsets, ids, word_offsets, rows[rows >= 0], scales, len(stored))
    return UntrainedTable(text, stored, prefixes, table)
