"""The table that is learned from parallel text: a word is the sum of its features' rows."""

from __future__ import annotations

import math

import numpy as np

from cosalign.core.embed.length import word_sizes
from cosalign.core.embed.subwords import add_initial, features
from cosalign.core.embed.table import Entries, Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, frozen, string_buffers
from cosalign.core.runtime.hashing import MISSING, SortedKeys, hash_strings
from cosalign.core.runtime.jit import bare_kernel, kernel
from cosalign.core.runtime.simd import prefetch, weighted_sum
from cosalign.core.text.folding import fold


@kernel
def _add_stored(stored: Array, offsets: Array, words: Array, table: Array, is_first: bool, out: Array) -> None:
    """Word `words[i]` has the features from `offsets[word]` on; `stored` is each one's row of `table`, or -1."""
    width = table.shape[1]
    rows = np.empty(256, np.int32)
    weights = np.empty(256, np.float32)
    total = np.empty(width, np.float32)
    for i in range(len(words)):
        if i + 1 < len(words):
            for feature in range(offsets[words[i + 1]], offsets[words[i + 1] + 1]):
                for j in range(0, width if stored[feature] >= 0 else 0, 32):
                    prefetch(table, np.int64(stored[feature]) * width + j)
        first = offsets[words[i]]
        stop = offsets[words[i] + 1]
        scale = 1 / math.sqrt(stop - first)
        count = 0
        for feature in range(first, stop):
            rows[count] = stored[feature]
            weights[count] = scale
            count += stored[feature] >= 0
        if is_first:
            weighted_sum(out, i * width, table, rows, weights, 0, count)
        else:
            weighted_sum(total, 0, table, rows, weights, 0, count)
            for j in range(width):
                out[i, j] += total[j]


@bare_kernel
def _add_unstored(keys: Array, stored: Array, offsets: Array, words: Array, out: Array) -> None:
    for i in range(len(words)):
        first = offsets[words[i]]
        stop = offsets[words[i] + 1]
        for feature in range(first, stop):
            if stored[feature] < 0:
                add_initial(out[i], keys[feature], 1 / math.sqrt(stop - first))


class LearnedTable(Table):
    """Trained float16 rows for the commoner features. Any other keeps the vector that its hash gives it."""

    def __init__(self, keys: Array, rows: Array, classes: Array, under: LearnedTable | None = None) -> None:
        """`under` has the rows for the features that this table lacks."""
        self.keys = keys
        self.rows = rows
        self._classes = classes
        self._index = SortedKeys(keys)
        self._under = under

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    def rows_of(self, keys: Array) -> Array:
        """Each feature's row, or -1."""
        return self._index.find(keys)

    def lists(self, words: Strings) -> Array:
        return np.asarray(self.rows_of(hash_strings(fold(words))) != MISSING)

    def over(self, other: LearnedTable) -> LearnedTable:
        """One table, with the other's rows for the features that this one lacks."""
        lacking = self.rows_of(other.keys) < 0
        keys = np.concatenate([self.keys, other.keys[lacking]])
        order = np.argsort(keys)
        return LearnedTable(keys[order], np.concatenate([self.rows, other.rows[lacking]])[order], self._classes)

    def entries(self, words: Strings) -> Entries:
        folded = fold(words)
        keys, offsets, optional = features(folded, self._classes)
        layers = [(self, self.rows_of(keys))]
        if self._under:
            layers.append((self._under, np.where(layers[0][1] < 0, self._under.rows_of(keys), np.int32(MISSING))))
        stored = np.maximum(layers[0][1], layers[1][1]) if self._under else layers[0][1]
        optional |= np.diff(string_buffers(folded)[1]) == 0
        usable = np.flatnonzero(~optional | (stored[offsets[:-1]] >= 0))

        def write(out: Floats) -> None:
            for table, rows in layers:
                _add_stored(rows, offsets, usable, frozen(table.rows.view(np.uint16)), table is self, out)
            _add_unstored(keys, stored, offsets, usable, out)

        return Entries(usable, write, word_sizes(folded, self._classes))
