"""One training step: symmetric InfoNCE on a batch of pairs, and Adagrad on the rows that the batch touched.

Features to words, words to sentences and both ways back are all sparse-times-dense products. Each output row has one
writer, so the result does not depend on how threads are scheduled.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cosalign.core.embed.pooling import basis, scale_to_unit
from cosalign.core.runtime.arrays import Array, Floats, aligned, spans
from cosalign.core.runtime.jit import kernel
from cosalign.core.runtime.simd import prefetch, weighted_sum
from cosalign.core.runtime.threads import ThreadPool

TEMPERATURE = 0.1
MARGIN = 0.4
RATE = 0.4
DAMPING = 0.01  # Adagrad's starting sum, which keeps a row's first small gradient from being a full step

Sparse = tuple[Array, Array, Array]  # row offsets, columns, weights


@kernel
def _renumber(ids: Array, seen: Array) -> Array:
    """Replace ids in place by numbers from 0, and return the distinct ids. `seen` is all -1 before and after."""
    distinct = np.empty(len(ids), np.int32)
    count = 0
    for i in range(len(ids)):
        old = ids[i]
        if seen[old] < 0:
            seen[old] = count
            distinct[count] = old
            count += 1
        ids[i] = seen[old]
    for i in range(count):
        seen[distinct[i]] = -1
    return distinct[:count]


@kernel
def _sentence_rows(chosen: Array, offsets: Array, ids: Array, gains: Array, mean: bool) -> Sparse:
    """A row per sentence and coefficient."""
    starts = np.zeros(len(chosen) * len(gains) + 1, np.int64)
    size = (offsets[chosen + 1] - offsets[chosen]).sum()
    columns = np.empty(size * len(gains), np.int32)
    weights = np.empty(size * len(gains), np.float32)
    at = 0
    for i in range(len(chosen)):
        first = offsets[chosen[i]]
        count = offsets[chosen[i] + 1] - offsets[chosen[i]]
        for k in range(len(gains)):
            for j in range(count):
                columns[at + j] = ids[first + j]
            basis(weights, at, count, k, gains, mean)
            at += count
            starts[i * len(gains) + k + 1] = at
    return starts, columns, weights


@kernel
def _word_rows(words: Array, offsets: Array, rows: Array, scales: Array) -> Sparse:
    starts = np.zeros(len(words) + 1, np.int64)
    for i in range(len(words)):
        starts[i + 1] = starts[i] + offsets[words[i] + 1] - offsets[words[i]]
    columns = np.empty(starts[-1], np.int32)
    weights = np.empty(starts[-1], np.float32)
    for i in range(len(words)):
        for j in range(starts[i + 1] - starts[i]):
            columns[starts[i] + j] = rows[offsets[words[i]] + j]
            weights[starts[i] + j] = scales[words[i]]
    return starts, columns, weights


@kernel
def _transpose(starts: Array, columns: Array, weights: Array, count: int) -> Sparse:
    ends = np.zeros(count + 2, np.int64)
    for column in columns:
        ends[column + 2] += 1
    for i in range(count):
        ends[i + 2] += ends[i + 1]
    rows = np.empty(len(columns), np.int32)
    moved = np.empty(len(columns), np.float32)
    for row in range(len(starts) - 1):
        for j in range(starts[row], starts[row + 1]):
            at = ends[columns[j] + 1]
            rows[at] = row
            moved[at] = weights[j]
            ends[columns[j] + 1] = at + 1
    return ends[:-1], rows, moved


@kernel
def _multiply(starts: Array, columns: Array, weights: Array, dense: Array, out: Array, lo: int, hi: int) -> None:
    width = dense.shape[1]
    for i in range(lo, hi):
        if i + 1 < hi:
            for j in range(starts[i + 1], min(starts[i + 2], starts[i + 1] + 32)):
                prefetch(dense, np.int64(columns[j]) * width)
        weighted_sum(out, i * width, dense, columns, weights, starts[i], starts[i + 1])


@kernel
def _unit(rows: Array, factors: Array) -> None:
    for i in range(len(rows)):
        factors[i] = scale_to_unit(rows[i])


@kernel
def _mask(logits: Array, first: int, left: Array, right: Array, scale: float, margin: float) -> None:
    """Cosines to logits below zero. Pairs that share a sentence are not each other's negatives."""
    for i in range(len(logits)):
        row = logits[i]
        partner = first + i
        kept = row[partner]
        a = left[partner]
        b = right[partner]
        factor = np.float32(scale)
        for j in range(len(row)):
            row[j] = np.float32(-60) if (left[j] == a) | (right[j] == b) else (row[j] - np.float32(1)) * factor
        row[partner] = (kept - 1 - margin) * scale


@kernel
def _softmax_gradient(exps: Array, first: int, by_row: Array, by_column: Array) -> None:
    for i in range(len(exps)):
        row = exps[i]
        row_factor = by_row[first + i]
        for j in range(len(row)):
            row[j] *= row_factor + by_column[j]
        row[first + i] -= 2


@kernel
def _through_unit(gradients: Array, units: Array, factors: Array) -> None:
    for i in range(len(gradients)):
        gradient = gradients[i]
        unit = units[i]
        along = np.float32(0)
        for j in range(len(unit)):
            along += gradient[j] * unit[j]
        for j in range(len(unit)):
            gradient[j] = (gradient[j] - along * unit[j]) * factors[i]


@kernel
def _adagrad(
    back: Sparse, gradients: Array, rows: Array, table: Array, squares: Array, rate: float, lo: int, hi: int
) -> None:
    starts, columns, weights = back
    width = table.shape[1]
    gradient = np.empty(width, np.float32)
    for i in range(lo, hi):
        if rows[i] >= len(squares):
            continue
        if i + 2 < hi:
            for j in range(0, width, 16):
                prefetch(table, np.int64(rows[i + 2]) * width + j)
        weighted_sum(gradient, 0, gradients, columns, weights, starts[i], starts[i + 1])
        total = np.float32(0)
        for j in range(width):
            total += gradient[j] * gradient[j]
        squares[rows[i]] += total
        step = np.float32(rate / math.sqrt(squares[rows[i]]))
        row = table[rows[i]]
        for j in range(width):
            row[j] -= step * gradient[j]


@dataclass(frozen=True)
class TrainingText:
    """Sentences as word numbers, and words as table rows."""

    sentence_offsets: Array
    word_ids: Array
    word_offsets: Array
    word_rows: Array
    word_scales: Array
    trainable: int  # later rows of the table are fixed


class Trainer:
    def __init__(
        self, text: TrainingText, table: Floats, gains: Array, mean: bool, pool: ThreadPool, rate: float = RATE
    ) -> None:
        self.text = text
        self._rate = rate
        self.table = table
        self._pool = pool
        self._gains = gains
        self._mean = mean
        self._squares = np.full(text.trainable, DAMPING, np.float32)
        self._seen = np.full(max(len(table), len(text.word_scales)), -1, np.int32)
        self._buffers: dict[str, Floats] = {}

    def _buffer(self, name: str, rows: int, width: int) -> Floats:
        """Reused between steps: fresh memory would be faulted in page by page each time."""
        if name not in self._buffers or self._buffers[name].size < rows * width:
            self._buffers[name] = aligned(rows + rows // 4, width).ravel()
        return self._buffers[name][: rows * width].reshape(rows, width)

    def _product(self, name: str, sparse: Sparse, dense: Floats) -> Floats:
        out = self._buffer(name, len(sparse[0]) - 1, dense.shape[1])
        self._pool.split(lambda lo, hi: _multiply(*sparse, dense, out, lo, hi), len(out), pieces=4)
        return out

    def _forward(self, sentences: Array) -> tuple[Floats, Floats, Sparse, Sparse]:
        text = self.text
        pooling = _sentence_rows(sentences, text.sentence_offsets, text.word_ids, self._gains, self._mean)
        words = _word_rows(_renumber(pooling[1], self._seen), text.word_offsets, text.word_rows, text.word_scales)
        pooled = self._product("sentences", pooling, self._product("words", words, self.table))
        units = pooled.reshape(len(sentences), -1)
        factors = np.empty(len(sentences), np.float32)
        self._pool.split(lambda lo, hi: _unit(units[lo:hi], factors[lo:hi]), len(units))
        return units, factors, pooling, words

    def embed(self, sentences: Array) -> Floats:
        return self._forward(sentences)[0].copy()

    def step(self, left: Array, right: Array, blocks: int = 1) -> Floats:
        """Train on the pairs `left[i]`, `right[i]`. Returns the sentences' vectors, valid until the next call.

        A pair's negatives are the others of its block, so more `blocks` make the dense products smaller.
        """
        units, factors, pooling, words = self._forward(np.concatenate([left, right]))
        gradients = self._buffer("gradients", *units.shape)
        sides = [array.reshape(2, len(left), *array.shape[1:]) for array in (units, factors, gradients)]
        for block in spans(len(left), math.ceil(len(left) / blocks)):
            self._write_gradients(left[block], right[block], *(array[:, block] for array in sides))
        rows = _renumber(words[1], self._seen)
        to_words, to_rows = self._pool.map(
            lambda job: _transpose(*job[0], job[1]), [(pooling, len(words[0]) - 1), (words, len(rows))]
        )
        by_word = self._product("words", to_words, gradients.reshape(-1, self.table.shape[1]))
        self._pool.split(
            lambda lo, hi: _adagrad(to_rows, by_word, rows, self.table, self._squares, self._rate, lo, hi),
            len(rows),
            pieces=4,
        )
        return units

    def _write_gradients(self, left: Array, right: Array, units: Floats, factors: Floats, gradients: Floats) -> None:
        """The summed loss's gradient by each pooled vector, times the temperature. The arrays have both sides."""
        size = len(left)
        x, y = units
        exps = self._buffer("logits", size, size)
        row_sums = np.empty(size, np.float32)

        def exponentiate(lo: int, hi: int) -> Array:
            block = np.matmul(x[lo:hi], y.T, out=exps[lo:hi])
            _mask(block, lo, left, right, 1 / TEMPERATURE, MARGIN)
            np.exp(block, out=block)
            row_sums[lo:hi] = block @ np.ones(size, np.float32)
            return np.asarray(np.ones(hi - lo, np.float32) @ block)

        column_sums = np.sum(self._pool.split(exponentiate, size), axis=0)
        by_row = 1 / row_sums
        by_column = 1 / column_sums

        def to_left(lo: int, hi: int) -> None:
            _softmax_gradient(exps[lo:hi], lo, by_row, by_column)
            _through_unit(np.matmul(exps[lo:hi], y, out=gradients[0, lo:hi]), x[lo:hi], factors[0, lo:hi])

        def to_right(lo: int, hi: int) -> None:
            out = np.matmul(exps[:, lo:hi].T, x, out=gradients[1, lo:hi])
            _through_unit(out, y[lo:hi], factors[1, lo:hi])

        self._pool.split(to_left, size)
        self._pool.split(to_right, size)
