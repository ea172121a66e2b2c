"""Two documents' sentences as beads: first by sentence vectors in a wide band, then by words in a narrow one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosalign.core.align.band import Band, centred, wide_band
from cosalign.core.align.lattice import NEVER, Lattice, cell_at
from cosalign.core.align.times import on_right_clock, time_gains
from cosalign.core.align.word_gains import MOST_JOINED, DocumentWords, WordModel, word_gains
from cosalign.core.runtime.arrays import Array, Floats, Strings, holds
from cosalign.core.runtime.jit import bare_kernel, inlined, kernel
from cosalign.core.runtime.simd import rough_log
from cosalign.core.runtime.threads import ONE_THREAD, ThreadPool
from cosalign.core.text.breaks import Break, are_mostly_in_doubt

_ROUGH_SHAPES = np.array([(1, 1), (1, 2), (2, 1), (1, 3), (3, 1)])
SHAPES = np.array([(a, b) for a in range(1, MOST_JOINED + 1) for b in range(1, MOST_JOINED + 1) if a + b <= 7])
# For a left side that is cut into more pieces than sentences, as Thai is at its spaces.
_ROUGH_SHAPES_OF_PIECES = np.array([(1, 2), (1, 3), *((a, 1) for a in range(1, 13))])
_SHAPES_OF_PIECES = np.array([(a, b) for a in range(1, 19) for b in (1, 2)])
_SHAPES_OF_PIECES_ON_BOTH_SIDES = np.array([(a, b) for a in range(1, 9) for b in range(1, 9)])
RADIUS = 6
_PRIOR_BEADS = 30  # how many beads the usual shares of the shapes count for, beside a document's own

_Band = tuple[Array, Array, Array]
_Side = tuple[Array, Array, Array, Array]


@dataclass(frozen=True)
class BeadWeights:
    """In nats. They were fitted to gold beads by `scripts/reproduce/bead_weights.py`."""

    words: WordModel
    word_gain: float = 0.21
    bead: float = 0.37
    extra_sentence: float = -2.6
    both_joined: float = -1.56
    length: float = -2.8
    length_spread: float = 13.2
    same_ending: float = 1.46
    open_end: float = -0.37
    inner_open_end: float = 0.56
    skip: float = -0.17
    skipped_length: float = -0.49
    gap: float = -3.5
    own_shapes: float = 1.0


FOR_VECTORS = BeadWeights(WordModel(36, 0.4, 0.08, 1200, 0.8))
FOR_SPELLINGS = BeadWeights(
    WordModel(19, 0.3, 0.2, 4000, 0.6),
    word_gain=0.28,
    extra_sentence=-1.3,
    length=-2.2,
    same_ending=2.2,
    own_shapes=0.3,
)


def _for_pieces(weights: BeadWeights) -> BeadWeights:
    """Where a side may be cut almost anywhere, it is cut for each sentence of the other, and lengths say more.

    These were chosen on the Thai of NTREX's first twenty articles.
    """
    return replace(weights, bead=4.0, both_joined=-4.0, length=-4.8, length_spread=19.0, word_gain=0.13)


_PARAGRAPH = 1.0  # for a bead that ends a paragraph on both sides; against one that runs over a paragraph's end
# For a bead that runs over a break of each kind. One that is in doubt is not charged as an extra sentence either.
_OVER_BREAK = np.array([3.0, 0.0, 0.0, 0.0, -3.0, -50.0])
_OVER_BREAK_OF_PIECES = np.array([0.8, -0.8, *_OVER_BREAK[Break.SENTENCE :]])
# Subtitles leave out single short lines far more often than prose does. Chosen on the two tuning episodes.
_TIMED_GAP, _TIMED_SKIP, _TIMED_BEAD = -2.0, 0.5, -0.6
_TIMED_ROUNDS = 2


@dataclass(frozen=True)
class DocumentSide:
    vectors: Floats
    lengths: Array  # in characters
    endings: Array  # of each sentence, as `ending_kinds` gives them
    ends_paragraph: Array
    breaks: Array  # the `Break` after each sentence
    times: Array | None = None  # (sentences, 2), of subtitles

    @cached_property
    def is_in_pieces(self) -> bool:
        return are_mostly_in_doubt(self.breaks)

    def bounds(self, scale: float = 1.0) -> Array:
        return np.append(0, np.cumsum(self.lengths * scale))

    def arrays(self, scale: float, weights: BeadWeights) -> _Side:
        is_in_doubt = self.breaks < Break.SENTENCE
        run_on = np.where(is_in_doubt, -weights.extra_sentence, weights.inner_open_end * (self.endings == OPEN))
        run_on += (_OVER_BREAK_OF_PIECES if self.is_in_pieces else _OVER_BREAK)[self.breaks]
        run_on -= _PARAGRAPH * self.ends_paragraph
        return self.bounds(scale), self.endings, self.ends_paragraph, np.cumsum(run_on) - run_on


CLOSED, OPEN = range(2)
_ENDINGS = (r"[^|\pP]$|[,;:，；：、]$", r"[?？؟]\s*\pP*$", r"[!！]\s*\pP*$")


def ending_kinds(sentences: Strings) -> Array:
    """CLOSED, OPEN, a question or an exclamation; and 4 more if a quotation ends there."""
    kinds = np.zeros(len(sentences), np.int64)
    for kind, pattern in enumerate(_ENDINGS, OPEN):
        kinds[holds(sentences, pattern)] = kind
    kinds[holds(sentences, r"""[.!?。！？…—]\s*["'”’»«“」』]$""")] += 4
    return kinds


@inlined
def _columns_of_shape(band: _Band, i: int, rows: int, columns: int) -> tuple[int, int]:
    """From which columns of row `i` a bead of this shape stays inside the band."""
    starts, stops, _ = band
    if i + rows >= len(starts):
        return 0, 0
    first = max(starts[i + rows - 1], starts[i + rows] - columns)
    return first, max(first, min(stops[i + rows], stops[i] + 1) - columns)


@kernel
def _form_gains(band: _Band, shapes: Array, left: _Side, right: _Side, weights: Array) -> Array:
    """(cells, shapes): what speaks for each bead apart from its words. A side is its sentences' bounds in characters,
    their endings, which end a paragraph, and the running sum of the gains for going on past each."""
    starts, stops, offsets = band
    length, spread, same_ending, open_end = weights.astype(np.float32)
    left_bounds, left_endings, left_ends_paragraph, left_inner = left
    right_bounds, right_endings, right_ends_paragraph, right_inner = right
    gains = np.full((offsets[-1], len(shapes)), NEVER, np.float32)
    line = np.empty(stops[-1], np.float32)
    for i in range(len(starts) - 1):
        for shape in range(len(shapes)):
            rows = shapes[shape, 0]
            columns = shapes[shape, 1]
            start, stop = _columns_of_shape(band, i, rows, columns)
            if start == stop:
                continue
            first = np.float32(left_bounds[i + rows] - left_bounds[i])
            ending = left_endings[i + rows - 1]
            paragraph = np.float32(_PARAGRAPH * left_ends_paragraph[i + rows - 1])
            inner = left_inner[i + rows - 1] - left_inner[i]
            for n in range(stop - start):
                j = np.uint64(start + n)
                last = np.uint64(start + n + columns - 1)
                second = np.float32(right_bounds[np.uint64(start + n + columns)] - right_bounds[j])
                apart = (first - second) * (first - second) / (spread * (first + second + np.float32(10)))
                gain = length * rough_log(np.float32(1) + apart)
                gain += same_ending * np.float32(ending == right_endings[last])
                gain += open_end * np.float32((ending == OPEN) != (right_endings[last] == OPEN))
                gain += paragraph * np.float32(right_ends_paragraph[last])
                line[n] = gain + np.float32(inner + right_inner[last] - right_inner[j])
            for n in range(stop - start):
                gains[np.uint64(offsets[i] + start - starts[i] + n), shape] = line[n]
    return gains


@inlined
def _word_gain(band: _Band, left: Array, right: Array, i: int, j: int, rows: int, columns: int) -> np.float32:
    """Of one bead."""
    starts, _, offsets = band
    total = np.float32(0)
    for row in range(i, i + rows):
        total += left[np.uint64(offsets[row] - starts[row] + j), np.uint64(columns - 1)]
    for column in range(j, j + columns):
        total += right[np.uint64(offsets[i] - starts[i] + column), np.uint64(rows - 1)]
    return total


@bare_kernel
def _add_word_gains(band: _Band, shapes: Array, left: Array, right: Array, weight: float, gains: Array) -> None:
    starts, _, offsets = band
    for i in range(len(starts) - 1):
        origin = offsets[i] - starts[i]
        for shape in range(len(shapes)):
            rows = shapes[shape, 0]
            columns = shapes[shape, 1]
            start, stop = _columns_of_shape(band, i, rows, columns)
            for j in range(start, stop):
                total = _word_gain(band, left, right, i, j, rows, columns)
                gains[np.uint64(origin + j), shape] += np.float32(weight) * total


@dataclass(frozen=True)
class DocumentPair:
    left: DocumentSide
    right: DocumentSide
    ratio: float  # how many characters on the right a character on the left is worth
    left_times: Array | None = None  # on the right side's clock, once that is known

    def shapes(self, usual: Array, of_pieces: Array) -> Array:
        if self.left.is_in_pieces and self.right.is_in_pieces:
            return _SHAPES_OF_PIECES_ON_BOTH_SIDES if usual is SHAPES else usual
        if self.right.is_in_pieces:
            return np.ascontiguousarray(of_pieces[:, ::-1])
        return of_pieces if self.left.is_in_pieces else usual

    def _scales(self) -> tuple[float, float]:
        """Lengths are counted in the characters of the side that has more of them."""
        return max(1.0, self.ratio), max(1.0, 1 / self.ratio)

    def lattice(self, band: Band, shapes: Array, weights: BeadWeights, gains: tuple[Floats, Floats]) -> Lattice:
        left_scale, right_scale = self._scales()
        of_form = np.array([weights.length, weights.length_spread, weights.same_ending, weights.open_end])
        left, right = self.left.arrays(left_scale, weights), self.right.arrays(right_scale, weights)
        beads = _form_gains(band.arrays, shapes, left, right, of_form)
        _add_word_gains(band.arrays, shapes, *gains, weights.word_gain, beads)
        beads += _shape_gains(shapes, weights)
        if self.left_times is not None and self.right.times is not None:
            beads += time_gains(band, shapes, self.left_times, self.right.times)
        left_skips = weights.skip + weights.skipped_length * np.log(self.left.lengths * left_scale / 20 + 0.25)
        right_skips = weights.skip + weights.skipped_length * np.log(self.right.lengths * right_scale / 20 + 0.25)
        return Lattice(band, shapes, beads, left_skips, right_skips, weights.gap)

    def rough_path(self) -> Array:
        left = centred(self.left.vectors)
        right = centred(self.right.vectors)
        band = wide_band(left, right)
        shapes = self.shapes(_ROUGH_SHAPES, _ROUGH_SHAPES_OF_PIECES)
        gains = _cosine_gains(band.cosines(left, right), band.arrays, int(shapes.max()))
        return self.lattice(band, shapes, _ROUGH, gains).best_path()

    def with_ratio_of(self, path: Array) -> DocumentPair:
        is_bead = (np.diff(path, axis=0) > 0).all(axis=1)
        left, right = (
            np.diff(side.bounds()[corners]) for side, corners in zip((self.left, self.right), path.T, strict=True)
        )
        known = 1000 / max(1.0, self.ratio)  # so that a few sentences cannot move it far
        return replace(self, ratio=float((right[is_bead].sum() + known * self.ratio) / (left[is_bead].sum() + known)))


_ROUGH = BeadWeights(
    FOR_VECTORS.words,
    word_gain=0.45,
    bead=1,
    extra_sentence=-1.2,
    length=-3,
    same_ending=0.7,
    skip=-1.2,
    skipped_length=0,
    gap=-4,
)


@kernel
def _cosine_gains(cosines: Array, band: _Band, most: int) -> tuple[Array, Array]:
    """In the form of `word_gains`: each sentence gains by its best cosine with one on the bead's other side."""
    starts, stops, _ = band
    left = np.zeros((len(cosines), most), np.float32)
    right = np.zeros((len(cosines), most), np.float32)
    for i in range(len(starts)):
        for j in range(starts[i], stops[i]):
            cell = cell_at(band, i, j)
            along = down = 0.0
            for k in range(most):
                along = max(along, cosines[cell + k] if j + k < stops[i] else 0)
                below = cell_at(band, i + k, j)
                down = max(down, cosines[below] if below >= 0 else 0)
                left[cell, k] = min(along, 8) - 1 - 0.3 * min(k, 2)
                right[cell, k] = min(down, 8) - 1 - 0.3 * min(k, 2)
    return left, right


def _shape_gains(shapes: Array, weights: BeadWeights) -> Floats:
    extra = shapes.sum(axis=1) - 2
    return np.asarray(
        weights.bead + weights.extra_sentence * extra + weights.both_joined * (shapes.min(axis=1) - 1), np.float32
    )


def bead_probabilities(lattice: Lattice, weights: BeadWeights) -> Lattice:
    """A second time, with the shapes that this translator favours."""
    counts = np.maximum(lattice.posteriors().gains, 0).sum(axis=0)
    usual = np.exp(_shape_gains(lattice.shapes, weights))
    usual /= usual.sum()
    shares = (counts + _PRIOR_BEADS * usual) / (counts.sum() + _PRIOR_BEADS)
    return replace(
        lattice, gains=lattice.gains + (weights.own_shapes * np.log(shares / usual)).astype(np.float32)
    ).posteriors()


@dataclass(frozen=True)
class Beads:
    path: Array  # (steps + 1, 2): the corners. A step with no sentence on one side leaves one out on the other
    scores: Floats  # the probability of each step
    word_gains: Floats  # in nats, of each step's words over chance

    @property
    def has_both_sides(self) -> Array:
        return np.asarray((np.diff(self.path, axis=0) > 0).all(axis=1))


def surest_beads(probabilities: Lattice) -> tuple[Array, Floats]:
    """The way on which most sentences can be expected to be in the right bead."""
    by_sentences = probabilities.gains * probabilities.shapes.sum(axis=1, dtype=np.float32)
    path = replace(probabilities, gains=by_sentences).best_path()
    return path, np.clip(probabilities.along(path), 0, 1)


@kernel
def _word_gains_along(path: Array, band: _Band, left: Array, right: Array) -> Array:
    gains = np.zeros(len(path) - 1, np.float32)
    for step in range(len(gains)):
        i, j = path[step]
        rows, columns = path[step + 1] - path[step]
        if rows and columns:
            gains[step] = _word_gain(band, left, right, i, j, rows, columns)
    return gains


def _align_once(
    documents: DocumentPair, words: Sequence[DocumentWords], weights: BeadWeights, pool: ThreadPool
) -> Beads:
    rough = documents.rough_path()
    documents = documents.with_ratio_of(rough)
    band = Band.round(rough, RADIUS)
    shapes = documents.shapes(SHAPES, _SHAPES_OF_PIECES)
    if shapes is not SHAPES:
        weights = _for_pieces(weights)
    gains = word_gains(words, band, weights.words, pool, int(shapes.max()))
    lattice = documents.lattice(band, shapes, weights, gains)
    # How many pieces make a sentence says nothing of the translator.
    path, scores = surest_beads(bead_probabilities(lattice, weights) if shapes is SHAPES else lattice.posteriors())
    return Beads(path, scores, _word_gains_along(path, band.arrays, *gains))


def align_sentences(
    documents: DocumentPair, words: Sequence[DocumentWords], weights: BeadWeights, pool: ThreadPool = ONE_THREAD
) -> Beads:
    """Subtitles are aligned by their words first, and the likeliest beads then set one clock by the other."""
    beads = _align_once(documents, words, weights, pool)
    left, right = documents.left.times, documents.right.times
    if left is None or right is None:
        return beads
    timed = replace(weights, gap=_TIMED_GAP, skip=_TIMED_SKIP, bead=_TIMED_BEAD)
    for _ in range(_TIMED_ROUNDS):
        anchors = beads.path[:-1][beads.has_both_sides & (beads.scores >= np.median(beads.scores))]
        if (left_times := on_right_clock(left, right, anchors)) is None:
            break
        beads = _align_once(replace(documents, left_times=left_times), words, timed, pool)
    return beads
