"""The table that is learned from parallel text: a word is the sum of its features' rows."""

from __future__ import annotations

import math

import numpy as np

from cosalign.core.embed.length import word_sizes
from cosalign.core.embed.subwords import add_initial, features
from cosalign.core.embed.table import Entries, Utf8Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, Utf8, frozen
from cosalign.core.runtime.hashing import MISSING, SortedKeys, hash_strings
from cosalign.core.runtime.jit import bare_kernel, kernel
from cosalign.core.runtime.simd import streamed_sum
from cosalign.core.text.folding import fold


@kernel
def _usable_words(stored: Array, offsets: Array, optional: Array, bounds: Array) -> Array:
    """A word that folds to nothing, or is optional, counts only if the table has a row for the whole of it."""
    is_usable = np.empty(len(optional), np.bool_)
    for word in range(len(optional)):
        is_usable[word] = stored[offsets[word]] >= 0 or not (optional[word] or bounds[word] == bounds[word + 1])
    return np.flatnonzero(is_usable)


@kernel
def _sum_stored(stored: Array, offsets: Array, words: Array, table: Array, out: Array) -> None:
    """Word `words[i]` has the features from `offsets[word]` on; `stored` is each one's row of `table`, or -1."""
    rows = np.empty(len(stored), np.int32)
    weights = np.empty(len(stored), np.float32)
    starts = np.zeros(len(words) + 1, np.int64)
    count = 0
    for i, word in enumerate(words):
        scale = 1 / math.sqrt(offsets[word + 1] - offsets[word])
        for feature in range(offsets[word], offsets[word + 1]):
            rows[np.uint64(count)] = stored[np.uint64(feature)]
            weights[np.uint64(count)] = scale
            count += stored[np.uint64(feature)] >= 0
        starts[i + 1] = count
    rows = rows[:count]
    for i in range(len(words)):
        streamed_sum(out, i * table.shape[1], table, rows, weights, starts[i], starts[i + 1])


@bare_kernel
def _add_unstored(keys: Array, stored: Array, offsets: Array, words: Array, out: Array) -> None:
    for i in range(len(words)):
        first = offsets[words[i]]
        stop = offsets[words[i] + 1]
        for feature in range(first, stop):
            if stored[feature] < 0:
                add_initial(out[i], keys[feature], 1 / math.sqrt(stop - first))


class LearnedTable(Utf8Table):
    """Trained float16 rows for the commoner features. Any other keeps the vector that its hash gives it."""

    def __init__(
        self, keys: Array, rows: Array, classes: Array, prefixes: Array | None = None, under: LearnedTable | None = None
    ) -> None:
        """`prefixes` are as in `Features`, where they are known. `under` has rows for the features that this lacks."""
        self.keys = keys
        self.rows = rows
        self.prefixes = prefixes
        self._bits = frozen(rows.view(np.uint16))
        self.classes = classes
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
        rows = np.concatenate([self.rows, other.rows[lacking]])[order]
        if self.prefixes is None or other.prefixes is None:
            return LearnedTable(keys[order], rows, self.classes)
        prefixes = np.concatenate([self.prefixes, other.prefixes[lacking]])[order]
        return LearnedTable(keys[order], rows, self.classes, prefixes)

    def entries_of_utf8(self, words: Utf8) -> Entries:
        folded = fold.utf8(words)
        keys, _, offsets, optional = features(folded, self.classes)
        stored = self.rows_of(keys)
        stored_anywhere = stored
        if self._under:
            stored_under = np.where(stored < 0, self._under.rows_of(keys), np.int32(MISSING))
            stored_anywhere = np.maximum(stored, stored_under)
        usable = _usable_words(stored_anywhere, offsets, optional, folded.bounds)

        def write(out: Floats) -> None:
            _sum_stored(stored, offsets, usable, self._bits, out)
            if self._under:
                under = np.empty_like(out)
                _sum_stored(stored_under, offsets, usable, self._under._bits, under)
                out += under
            _add_unstored(keys, stored_anywhere, offsets, usable, out)

        return Entries(usable, write, word_sizes(folded, self.classes))
