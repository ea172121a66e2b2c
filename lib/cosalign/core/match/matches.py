"""The cosine of every word of a text with every word of another: the one kernel under scores, links and beads."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosalign.core.embed.embedding import TokenVectors
from cosalign.core.runtime.arrays import Array, Floats, offsets_of
from cosalign.core.runtime.jit import bare_kernel, kernel
from cosalign.core.runtime.simd import dot_block, prefetch
from cosalign.core.text.tokens import Tokens

SAME_WORD = 0.995
_DISTANCE_COST = 0.2  # off the cosine of two words at opposite ends of their texts


@dataclass(frozen=True)
class MatchWords:
    """Texts' tokens as rows of one matrix for each source of word vectors. Row 0 stands for no vector."""

    tokens: Tokens
    vectors: Sequence[Floats]
    rows: Sequence[Array]
    weights: Sequence[float]

    @classmethod
    def of(cls, tokens: Tokens, sources: Sequence[TokenVectors], weights: Sequence[float]) -> MatchWords:
        return cls(
            tokens, [source.vectors for source in sources], [source.rows_for(tokens) for source in sources], weights
        )

    def where(self, mask: Array) -> MatchWords:
        return replace(self, tokens=self.tokens.where(mask), rows=[rows[mask] for rows in self.rows])

    @property
    def has_vector(self) -> Array:
        return np.asarray(functools.reduce(np.maximum, self.rows) > 0)

    @property
    def spans(self) -> Array:
        """(texts, 2): each text's first token, and the one after its last."""
        return np.column_stack([self.tokens.offsets[:-1], self.tokens.offsets[1:]])

    @cached_property
    def scales(self) -> list[Floats]:
        """What makes each token's vector a share of a unit vector. One source may lack a word that another has."""
        scales = [_inverse_norms(vectors, rows) for vectors, rows in zip(self.vectors, self.rows, strict=True)]
        return [scale * np.float32(math.sqrt(weight)) for scale, weight in zip(scales, self.weights, strict=True)]


@kernel
def _inverse_norms(vectors: Array, rows: Array) -> Array:
    out = np.zeros(len(rows), np.float32)
    for token in range(len(rows)):
        if token + 2 < len(rows):
            for j in range(0, vectors.shape[1], 16):
                prefetch(vectors, np.int64(rows[token + 2]) * vectors.shape[1] + j)
        total = np.float32(0)
        for j in range(vectors.shape[1]):
            value = vectors[np.uint32(rows[token]), j]
            total += value * value
        if rows[token] > 0 and total > 0:
            out[token] = 1 / math.sqrt(total)
    return out


_Side = tuple[Array, Array, Array, Array]  # vectors; each token's row and scale; each text's span of tokens


@bare_kernel
def _add_cosines(left: _Side, right: _Side, offsets: Array, out: Array) -> None:
    """Pair `p` has a matrix of (its left tokens, its right tokens) from `out[offsets[p]]`."""
    x, x_rows, x_scales, x_spans = left
    y, y_rows, y_scales, y_spans = right
    width = x.shape[1]
    for pair in range(len(offsets) - 1):
        x_first = x_spans[pair, 0]
        x_last = x_spans[pair, 1] - 1
        y_first = y_spans[pair, 0]
        y_last = y_spans[pair, 1] - 1
        columns = y_last + 1 - y_first
        for j in range(y_first, y_last + 1, 3):
            others = (np.int64(y_rows[j]), np.int64(y_rows[min(j + 1, y_last)]), np.int64(y_rows[min(j + 2, y_last)]))
            for i in range(x_first, x_last + 1, 4):
                rows = (
                    np.int64(x_rows[i]),
                    np.int64(x_rows[min(i + 1, x_last)]),
                    np.int64(x_rows[min(i + 2, x_last)]),
                    np.int64(x_rows[min(i + 3, x_last)]),
                )
                products = dot_block(x, rows, y, others)
                corner = offsets[pair] + (i - x_first) * columns + j - y_first
                for a in range(4):
                    for b in range(3):
                        if i + a <= x_last and j + b <= y_last:
                            product = products[3 * a + b]
                            for k in range(width - width % 8, width):
                                product += x[rows[a], k] * y[others[b], k]
                            scale = x_scales[np.uint64(i + a)] * y_scales[np.uint64(j + b)]
                            out[np.uint64(corner + a * columns + b)] += product * scale


@dataclass(frozen=True)
class Matches:
    """Pair `p` has a matrix of (its left tokens, its right tokens), row by row from `cosines[offsets[p]]`."""

    cosines: Floats
    offsets: Array
    left_spans: Array
    right_spans: Array

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """For kernels."""
        return self.cosines, self.offsets, self.left_spans, self.right_spans


def match_words(
    left: MatchWords, right: MatchWords, left_spans: Array | None = None, right_spans: Array | None = None
) -> Matches:
    """Text by text; or between the given spans of tokens."""
    left_spans = np.ascontiguousarray(left.spans if left_spans is None else left_spans)
    right_spans = np.ascontiguousarray(right.spans if right_spans is None else right_spans)
    offsets = offsets_of((left_spans[:, 1] - left_spans[:, 0]) * (right_spans[:, 1] - right_spans[:, 0]))
    cosines = np.zeros(offsets[-1], np.float32)
    for source in range(len(left.vectors)):
        left_side = left.vectors[source], left.rows[source], left.scales[source], left_spans
        right_side = right.vectors[source], right.rows[source], right.scales[source], right_spans
        _add_cosines(left_side, right_side, offsets, cosines)
    return Matches(cosines, offsets, left_spans, right_spans)


@kernel
def _best_of_each(matches: tuple[Array, Array, Array, Array], hashes: tuple[Array, Array]) -> tuple[Array, Array]:
    cosines, offsets, left_spans, right_spans = matches
    left_hashes, right_hashes = hashes
    left_best = np.zeros(len(left_hashes), np.float32)
    right_best = np.zeros(len(right_hashes), np.float32)
    for pair in range(len(offsets) - 1):
        first = right_spans[pair, 0]
        columns = right_spans[pair, 1] - first
        rows = left_spans[pair, 1] - left_spans[pair, 0]
        step = np.float32(_DISTANCE_COST / max(1, columns))
        at = offsets[pair]
        for i in range(left_spans[pair, 0], left_spans[pair, 1]):
            best = np.float32(0)
            place = np.float32((i - left_spans[pair, 0] + 0.5) / rows * _DISTANCE_COST) - step / 2
            for j in range(columns):
                other = np.uint64(first + j)
                cosine = cosines[np.uint64(at + j)]
                is_same = (left_hashes[i] == right_hashes[other]) | (cosine > SAME_WORD)
                cosine = np.float32(1) if is_same else cosine - abs(place - np.float32(j) * step)
                best = cosine if cosine > best else best
                right_best[other] = cosine if cosine > right_best[other] else right_best[other]
            left_best[i] = best
            at += columns
    return left_best, right_best


def best_cosines(left: MatchWords, right: MatchWords) -> tuple[Floats, Floats]:
    """Each token's cosine with its best match on the other side, less if that is far off; 1 if it is unchanged."""
    return _best_of_each(match_words(left, right).arrays, (left.tokens.hashes, right.tokens.hashes))
