"""Word alignment: IBM Model 1 with a preference for the diagonal, run both ways and intersected."""

from __future__ import annotations

import math

import numpy as np

from cosalign.core.runtime.arrays import Array, offsets_of
from cosalign.core.runtime.hashing import finish, number_distinct
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.tokens import NumberedTexts

MAX_CELLS = 30_000_000  # pairs of tokens; later sentences are not aligned
_ROUNDS = 5
_TENSION = 4.0
_UNALIGNED = 1e-4


@kernel
def _cells(a: Array, a_offsets: Array, b: Array, b_offsets: Array, starts: Array) -> tuple[Array, Array, Array, Array]:
    """For each pair of tokens in a pair of sentences: a key of their words, their positions, and their closeness."""
    keys = np.empty(starts[-1], np.uint64)
    closeness = np.empty(starts[-1], np.float32)
    left = np.empty(starts[-1], np.int32)
    right = np.empty(starts[-1], np.int32)
    for pair in range(len(starts) - 1):
        at = starts[pair]
        n = a_offsets[pair + 1] - a_offsets[pair]
        m = b_offsets[pair + 1] - b_offsets[pair]
        for i in range(n):
            for j in range(m):
                left[at] = a_offsets[pair] + i
                right[at] = b_offsets[pair] + j
                keys[at] = finish(np.uint64(a[left[at]]) << np.uint64(32) | np.uint64(b[right[at]]))
                closeness[at] = math.exp(-_TENSION * abs((i + 0.5) / n - (j + 0.5) / m))
                at += 1
    return keys, left, right, closeness


def _posteriors(kinds: Array, given: Array, explained: Array, closeness: Array) -> Array:
    """The chance that each cell explains its token. `given` is the word on the other side of each kind of cell."""
    translation = np.ones(len(given), np.float32)
    for _ in range(_ROUNDS):
        shares = translation[kinds] * closeness
        shares /= (np.bincount(explained, shares) + _UNALIGNED).astype(np.float32)[explained]
        counts = np.bincount(kinds, shares)
        translation = (counts / (np.bincount(given, counts)[given] + 1)).astype(np.float32)
    return np.asarray(shares)


def align(a: NumberedTexts, b: NumberedTexts) -> tuple[Array, Array, Array]:
    """Aligned words, as numbers into each side's words, and how often each pair was aligned."""
    starts = offsets_of(np.diff(a.offsets) * np.diff(b.offsets))
    keys, left, right, closeness = _cells(a.ids, a.offsets, b.ids, b.offsets, starts[starts <= MAX_CELLS])
    kinds, firsts = number_distinct(keys)
    del keys
    a_words = a.ids[left[firsts]]
    b_words = b.ids[right[firsts]]
    linked = (_posteriors(kinds, a_words, right, closeness) > 0.5) & (
        _posteriors(kinds, b_words, left, closeness) > 0.5
    )
    found, counts = np.unique(kinds[linked], return_counts=True)
    return a_words[found], b_words[found], counts
