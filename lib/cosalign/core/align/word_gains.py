"""How much likelier a sentence's words are, given some sentences of the other document, than by chance.

This is IBM Model 1, with the likeness of two words' vectors in place of a table of translations.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cosalign.core.align.band import Band
from cosalign.core.match.matches import MatchWords, match_words
from cosalign.core.runtime.arrays import Array, Floats, bounded_spans, offsets_of
from cosalign.core.runtime.jit import inlined, kernel
from cosalign.core.runtime.simd import rough_exp

MOST_JOINED = 6  # sentences on one side of a bead
_USUAL_WORDS = 25
_CHUNK_COSINES = 1 << 18

_Band = tuple[Array, Array, Array]


@dataclass(frozen=True)
class WordModel:
    sharpness: float  # two words' likeness is exp(sharpness * (cosine - 1/2))
    translated: float  # the share of words that have a like word on the other side
    chance_cosine: float  # a match no better than this is never news
    rarest: float  # no word is taken to be rarer than one in so many
    dilution: float  # how far a match counts for less in a longer text; 1 in Model 1


@kernel
def _sum_likeness(
    matches: tuple[Array, Array, Array, Array],
    rows: Array,
    band: _Band,
    right_offsets: Array,
    sharpness: float,
    sums: tuple[Array, Array, Array, Array],
) -> None:
    """Pair `p` of the matches is the sentence `rows[p]` with all of its band.

    From `left_at[i]`, `left` has a row for each word of sentence `i`, with its likeness to each sentence of the band.
    From `right_at[i]`, `right` has the likeness to sentence `i` of each word in its band.
    """
    cosines, offsets, left_spans, right_spans = matches
    starts, stops, _ = band
    left, left_at, right, right_at = sums
    for pair in range(len(rows)):
        i = rows[pair]
        first = right_spans[pair, 0]
        columns = right_spans[pair, 1] - first
        by_right = right[right_at[i] : right_at[i] + columns]
        for word in range(left_spans[pair, 1] - left_spans[pair, 0]):
            line = cosines[offsets[pair] + word * columns : offsets[pair] + (word + 1) * columns]
            for at in range(columns):
                line[at] = rough_exp(np.float32(sharpness) * (line[at] - np.float32(0.5)))
                by_right[at] += line[at]
            for j in range(starts[i], min(stops[i], len(right_offsets) - 1)):
                total = np.float32(0)
                for at in range(right_offsets[j] - first, right_offsets[j + 1] - first):
                    total += line[np.uint64(at)]
                left[left_at[i] + word * (stops[i] - starts[i]) + j - starts[i]] = total


@inlined
def _add_word(likeness: Array, offsets: Array, model: tuple[float, float, float, float], products: Array) -> None:
    """`likeness[n]` is one word's to the sentence whose words start at `offsets[n]`.

    Its odds under the `k + 1` sentences from `n` on are multiplied into `products[n, k]`.
    """
    translated, floor, rarest, dilution = model
    count = len(likeness)
    best = total = 0.0
    for value in likeness:
        best = max(best, value)
        total += value
    # The sentence that suits it best may be its translation, so that one says little of chance.
    chance = (total - best) / max(100, offsets[count] - offsets[0]) + best / rarest + floor
    for n in range(count):
        joined = 0.0
        for k in range(min(MOST_JOINED, count - n)):
            joined += likeness[n + k]
            mean = joined / (dilution * (offsets[n + k + 1] - offsets[n] + 2) + (1 - dilution) * _USUAL_WORDS)
            products[n, k] *= 1 - translated + translated * (mean + floor) / chance


@kernel
def _gains(
    sums: tuple[Array, Array, Array, Array],
    band: _Band,
    words: tuple[Array, Array],
    model: tuple[float, float, float, float],
) -> tuple[Array, Array]:
    left, left_at, right, right_at = sums
    starts, stops, offsets = band
    left_offsets, right_offsets = words
    rows = len(left_offsets) - 1
    columns = len(right_offsets) - 1
    left_gains = np.zeros((offsets[-1], MOST_JOINED), np.float32)
    right_gains = np.zeros((offsets[-1], MOST_JOINED), np.float32)
    for i in range(rows):
        count = min(stops[i], columns) - starts[i]
        products = np.ones((count, MOST_JOINED))
        for word in range(left_offsets[i + 1] - left_offsets[i]):
            at = left_at[i] + word * (stops[i] - starts[i])
            _add_word(left[at : at + count], right_offsets[starts[i] :], model, products)
            if word % 64 == 63 or word + 1 == left_offsets[i + 1] - left_offsets[i]:
                left_gains[offsets[i] : offsets[i] + count] += np.log(products)
                products[:] = 1
    for j in range(columns):
        first = int(np.searchsorted(stops, j, side="right"))
        count = min(rows, int(np.searchsorted(starts, j, side="right"))) - first
        products = np.ones((count, MOST_JOINED))
        likeness = np.empty(count, np.float32)
        for word in range(right_offsets[j], right_offsets[j + 1]):
            for n in range(count):
                likeness[n] = right[right_at[first + n] + word - right_offsets[starts[first + n]]]
            _add_word(likeness, left_offsets[first:], model, products)
            if (word - right_offsets[j]) % 64 == 63 or word + 1 == right_offsets[j + 1]:
                for n in range(count):
                    for k in range(MOST_JOINED):
                        right_gains[offsets[first + n] + j - starts[first + n], k] += math.log(products[n, k])
                products[:] = 1
    return left_gains, right_gains


@dataclass(frozen=True)
class DocumentWords:
    """Two documents' words under one model, and the left sentences that this model is to judge."""

    left: MatchWords
    right: MatchWords
    rows: Array


def word_gains(words: Sequence[DocumentWords], band: Band, model: WordModel) -> tuple[Floats, Floats]:
    """Each (cells, MOST_JOINED), in nats. All the models have the same tokens.

    `left[cell, k]` is for the words of the cell's row, given `k + 1` sentences from its column on; `right` is the
    reverse.
    """
    left_offsets = words[0].left.tokens.offsets
    right_offsets = words[0].right.tokens.offsets
    right_spans = right_offsets[np.minimum(np.column_stack([band.starts, band.stops])[:-1], len(right_offsets) - 1)]
    left_at = offsets_of(np.diff(left_offsets) * (band.stops - band.starts)[:-1])
    right_at = offsets_of(right_spans[:, 1] - right_spans[:, 0])
    sums = np.zeros(left_at[-1], np.float32), left_at, np.zeros(right_at[-1], np.float32), right_at
    sizes = np.diff(left_offsets) * np.diff(right_at)
    for one in words:
        left_spans = one.left.spans
        for span in bounded_spans(offsets_of(sizes[one.rows]), len(one.rows), _CHUNK_COSINES):
            rows = one.rows[span]
            matches = match_words(one.left, one.right, left_spans[rows], right_spans[rows])
            _sum_likeness(matches.arrays, rows, band.arrays, right_offsets, model.sharpness, sums)
    floor = math.exp(model.sharpness * (model.chance_cosine - 0.5)) / 20
    return _gains(
        sums, band.arrays, (left_offsets, right_offsets), (model.translated, floor, float(model.rarest), model.dilution)
    )
