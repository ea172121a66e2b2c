"""A learned table in the form that is stored, which makes a new word's vector from a fifth of the bytes.

An n-gram's row is the sum of its own and those of its prefixes. So each place in a word needs only the row of the
longest n-gram that is stored. Rows are int8, each with its own scale.
"""

from __future__ import annotations

import math
import mmap
from functools import cached_property

import numpy as np

from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.length import word_sizes
from cosalign.core.embed.pooling import quantise
from cosalign.core.embed.subwords import NO_PREFIX, SIZES, add_initial, feature_count, ngrams_of, skeletons
from cosalign.core.embed.table import Entries, Utf8Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, Utf8, frozen, lengths_of, spans
from cosalign.core.runtime.hashing import MISSING, SortedKeys, find_into, hash_strings
from cosalign.core.runtime.jit import inlined, kernel
from cosalign.core.runtime.simd import streamed_sum, weighted_sum
from cosalign.core.text.folding import fold

_Index = tuple[Array, Array]
_BLOCK = 256  # words whose n-grams stay in the processor's cache from one step to the next


@kernel
def _sum_prefixes(halves: Array, prefixes: Array) -> tuple[Array, Array]:
    """From float16 bits to int8 rows and their scales."""
    rows = np.empty(halves.shape, np.int8)
    scales = np.empty(len(halves), np.float32)
    total = np.empty(halves.shape[1], np.float32)
    chain = np.empty(len(SIZES), np.int32)
    ones = np.ones(len(SIZES), np.float32)
    for row in range(len(rows)):
        chain[0] = row
        count = 1
        while count < len(chain) and prefixes[chain[count - 1]] >= 0:
            chain[count] = prefixes[chain[count - 1]]
            count += 1
        weighted_sum(total, 0, halves, chain, ones, 0, count)
        scales[row] = quantise(total, rows[row])
    return rows, scales


@inlined
def _longest_stored(index: _Index, counts: Array, ngrams: Array) -> tuple[Array, Array, Array]:
    """At each place, the row of the longest n-gram that has one, or -1. Then the place and key of each longer one."""
    rows = np.full(len(counts), MISSING, np.int32)
    found = np.empty(len(counts), np.int32)
    # A queue of those to look up. One that has no row stays at its front, and its prefix joins the next round.
    places = np.empty((len(SIZES) + 1) * len(counts), np.uint32)
    keys = np.empty(len(places), np.uint64)
    unstored = asked = np.uint64(0)
    for place in range(np.uint64(len(counts))):
        places[asked] = place
        asked += np.uint64(counts[place] > 0)
    while unstored < asked:
        first = unstored
        for i in range(first, asked):
            counts[places[i]] -= 1
            keys[i] = ngrams[counts[places[i]], places[i]]
        find_into(index[0], index[1], keys[first:asked], found)
        for i in range(first, asked):
            rows[places[i]] = found[i - first]
            places[unstored] = places[i]
            keys[unstored] = keys[i]
            unstored += np.uint64(found[i - first] < 0)
        asked = unstored
        for i in range(first, unstored):
            places[asked] = places[i]
            asked += np.uint64(counts[places[i]] > 0)
    return rows, places[:unstored], keys[:unstored]


@inlined
def _owners(offsets: Array) -> Array:
    """The word of each place. A running maximum has no loop over a word, whose end would be mispredicted."""
    owners = np.zeros(offsets[-1], np.uint32)
    for word in range(len(offsets) - 1):
        owners[offsets[word]] = word
    owner = np.uint32(0)
    for place in range(len(owners)):
        owner = owners[place] = max(owner, owners[place])
    return owners


@kernel
def _write_vectors(
    table: tuple[_Index, Array, Array, Array], words: tuple[Array, Array, Array], usable: Array, out: Array
) -> Array:
    """`words` are the skeletons' bytes and bounds, and each whole word's key. Returns the scales of `out`'s rows."""
    index, table_rows, table_scales, classes = table
    data, bounds, wholes = words
    sums = np.empty((min(_BLOCK, len(usable)), out.shape[1]), np.float32)
    scales = np.empty(len(usable), np.float32)
    for first in range(0, len(usable), _BLOCK):
        block = usable[first : first + _BLOCK]
        offsets, counts, ngrams = ngrams_of(data, bounds, block, classes)
        for i in range(len(block)):
            # The whole word takes a place where no n-gram starts.
            ngrams[0, offsets[i + 1] - 2] = wholes[block[i]]
            counts[offsets[i + 1] - 2] = 1
        rows, unstored, keys = _longest_stored(index, counts, ngrams)
        weights = np.empty(len(rows), np.float32)
        for place in range(len(rows)):
            is_stored = np.float32(rows[place] >= 0)
            rows[place] = max(rows[place], 0)
            weights[place] = table_scales[np.uint32(rows[place])] * is_stored
        for i in range(len(block)):
            streamed_sum(sums, i * out.shape[1], table_rows, rows, weights, offsets[i], offsets[i + 1] - 1)
        owners = _owners(offsets)
        for i in range(len(keys)):
            add_initial(sums[owners[unstored[i]]], keys[i], 1.0)
        for i in range(len(block)):
            features = feature_count(offsets[i + 1] - offsets[i])
            scales[first + i] = quantise(sums[i], out[first + i]) / math.sqrt(features)
    return scales


class SummedTable(Utf8Table):
    row_type = np.int8

    def __init__(self, keys: Array, rows: Array, scales: Floats, prefixes: Array, classes: Array) -> None:
        """`prefixes` has, for each n-gram, the row of the one that lacks its last character, or -1."""
        self.keys = keys
        self.rows = frozen(rows)
        self.scales = frozen(scales)
        self.prefixes = prefixes
        self._classes = classes
        self._index = SortedKeys(keys)
        # Mapped pages cost less when they are asked for in order than one by one, in the middle of a sum.
        self.rows.ravel()[:: mmap.PAGESIZE].sum()

    @classmethod
    def of(cls, table: LearnedTable, prefix_keys: Array) -> SummedTable:
        """Training never stores an n-gram without its prefix, which is at least as common."""
        prefixes = table.rows_of(prefix_keys)
        rows, scales = _sum_prefixes(frozen(table.rows.view(np.uint16)), prefixes)
        return cls(table.keys, rows, scales, prefixes, table.classes)

    @cached_property
    def by_feature(self) -> LearnedTable:
        """With each feature's own row again, which training goes on from."""
        rows = np.empty(self.rows.shape, np.float16)
        has_prefix = self.prefixes >= 0
        for span in spans(len(rows), 1024):
            prefixes = self.prefixes[span]
            summed = self.rows[span] * self.scales[span, None]
            rows[span] = summed - self.rows[prefixes] * (self.scales[prefixes] * has_prefix[span])[:, None]
        return LearnedTable(self.keys, rows, self._classes, np.where(has_prefix, self.keys[self.prefixes], NO_PREFIX))

    @property
    def width(self) -> int:
        return int(self.rows.shape[1])

    def lists(self, words: Strings) -> Array:
        return np.asarray(self._index.find(hash_strings(fold(words))) != MISSING)

    def entries_of_utf8(self, words: Utf8) -> Entries:
        folded = fold.utf8(words)
        wholes = hash_strings(folded)
        whole_rows = self._index.find(wholes)
        sizes = word_sizes(folded, self._classes)
        # Unspaced characters have no n-grams, so such a word's row is its vector.
        is_finished = (whole_rows >= 0) & (sizes <= 1)
        finished = np.flatnonzero(is_finished)
        # With no row, a run of them does not count; nor does a word that folds to nothing.
        summed = np.flatnonzero(~is_finished & (sizes > 0) & (lengths_of(folded.bounds) > 0))

        def write(out: Array) -> Floats:
            rows = whole_rows[finished]
            self.rows.take(rows, axis=0, out=out[: len(rows)], mode="clip")
            spelled = *skeletons.utf8(folded), wholes
            table = self._index.arrays, self.rows, self.scales, self._classes
            return np.concatenate([self.scales[rows], _write_vectors(table, spelled, summed, out[len(rows) :])])

        return Entries(np.concatenate([finished, summed]), write, sizes)
