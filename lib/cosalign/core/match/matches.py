"""The cosine of every word of a text with every word of another: the one kernel under scores, links and beads."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cosalign.core.embed.embedding import RowNotes, TokenVectors
from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.runtime.jit import bare_kernel, inlined, kernel
from cosalign.core.runtime.simd import dot_block, dot_columns
from cosalign.core.text.tokens import Tokens

SAME_WORD = 0.995


@dataclass(frozen=True)
class MatchWords:
    """Texts' tokens as rows of one matrix for each source of word vectors. Row 0 stands for no vector."""

    tokens: Tokens
    vectors: Sequence[Array]
    rows: Sequence[Array]
    weights: Sequence[float]
    notes: Sequence[RowNotes]

    @classmethod
    def of(cls, tokens: Tokens, sources: Sequence[TokenVectors], weights: Sequence[float]) -> MatchWords:
        vectors = [source.vectors for source in sources]
        rows = [source.rows_for(tokens) for source in sources]
        notes = [source.notes or RowNotes(len(source.vectors)) for source in sources]
        return cls(tokens, vectors, rows, weights, notes)

    def where(self, mask: Array) -> MatchWords:
        return self.take(mask.nonzero()[0])

    def take(self, kept: Array) -> MatchWords:
        """`kept` is positions in ascending order."""
        return self._chosen(kept, kept.searchsorted(self.tokens.offsets))

    def of_texts(self, texts: slice) -> MatchWords:
        offsets = self.tokens.offsets[texts.start : texts.stop + 1]
        return self._chosen(slice(offsets[0], offsets[-1]), offsets - offsets[0])

    def as_one_text(self, positions: Array) -> MatchWords:
        return self._chosen(positions, np.array([0, len(positions)]))

    def _chosen(self, positions: Array | slice, offsets: Array) -> MatchWords:
        rows = [rows[positions] for rows in self.rows]
        return MatchWords(self.tokens.chosen(positions, offsets), self.vectors, rows, self.weights, self.notes)

    @property
    def has_vector(self) -> Array:
        return np.asarray(functools.reduce(np.maximum, self.rows) > 0)

    @property
    def spans(self) -> Array:
        """(texts, 2): each text's first token, and the one after its last."""
        return self.tokens.offsets.repeat(2)[1:-1].reshape(-1, 2)

    @cached_property
    def scales(self) -> list[Floats]:
        """What makes each token's vector a share of a unit vector. One source may lack a word that another has."""
        return [
            _scales(vectors, rows, notes.get("inverse norm"), math.sqrt(weight))
            for vectors, rows, notes, weight in zip(self.vectors, self.rows, self.notes, self.weights, strict=True)
        ]


@kernel
def _scales(vectors: Array, rows: Array, inverse_norms: Array, norm: float) -> Array:
    out = np.empty(len(rows), np.float32)
    for token in range(len(rows)):
        row = np.uint32(rows[token])
        if math.isnan(inverse_norms[row]):
            total = np.float32(0)
            for j in range(vectors.shape[1]):
                total += np.float32(vectors[row, j]) * np.float32(vectors[row, j])
            inverse_norms[row] = 1 / math.sqrt(total) if row > 0 and total > 0 else 0
        out[token] = inverse_norms[row] * np.float32(norm)
    return out


_Side = tuple[Array, Array, Array, Array]  # vectors; each token's row and scale; each text's span of tokens


@inlined
def _row(rows: Array, token: int, last: int) -> Any:
    return np.int64(rows[np.uint64(min(token, last))])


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
        ahead = 0  # among the tokens that follow this pair's
        for i in range(x_first, x_last + 1, 4):
            rows = (
                _row(x_rows, i, x_last),
                _row(x_rows, i + 1, x_last),
                _row(x_rows, i + 2, x_last),
                _row(x_rows, i + 3, x_last),
            )
            for j in range(y_first, y_last + 1, 3):
                others = (_row(y_rows, j, y_last), _row(y_rows, j + 1, y_last), _row(y_rows, j + 2, y_last))
                ahead += 1
                later = (_row(x_rows, x_last + ahead, len(x_rows) - 1), _row(y_rows, y_last + ahead, len(y_rows) - 1))
                products = dot_block(x, rows, y, others, later)
                corner = offsets[pair] + (i - x_first) * columns + j - y_first
                for a in range(4):
                    for b in range(3):
                        if i + a <= x_last and j + b <= y_last:
                            scale = x_scales[np.uint64(i + a)] * y_scales[np.uint64(j + b)]
                            out[np.uint64(corner + a * columns + b)] += products[3 * a + b] * scale
        for k in range(width - width % dot_columns(x, y), width):
            for i in range(x_first, x_last + 1):
                for j in range(y_first, y_last + 1):
                    product = np.float32(x[x_rows[i], k]) * np.float32(y[y_rows[j], k])
                    out[offsets[pair] + (i - x_first) * columns + j - y_first] += product * x_scales[i] * y_scales[j]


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


@bare_kernel
def _matrix_offsets(left_spans: Array, right_spans: Array, out: Array) -> int:
    for pair in range(len(left_spans)):
        cells = (left_spans[pair, 1] - left_spans[pair, 0]) * (right_spans[pair, 1] - right_spans[pair, 0])
        out[pair + 1] = out[pair] + cells
    return int(out[-1])


def match_words(
    left: MatchWords, right: MatchWords, left_spans: Array | None = None, right_spans: Array | None = None
) -> Matches:
    """Text by text; or between the given spans of tokens."""
    left_spans = left.spans if left_spans is None else np.ascontiguousarray(left_spans)
    right_spans = right.spans if right_spans is None else np.ascontiguousarray(right_spans)
    offsets = np.zeros(len(left_spans) + 1, np.int64)
    cosines = np.zeros(_matrix_offsets(left_spans, right_spans, offsets), np.float32)
    for source in range(len(left.vectors)):
        left_side = left.vectors[source], left.rows[source], left.scales[source], left_spans
        right_side = right.vectors[source], right.rows[source], right.scales[source], right_spans
        _add_cosines(left_side, right_side, offsets, cosines)
    return Matches(cosines, offsets, left_spans, right_spans)
