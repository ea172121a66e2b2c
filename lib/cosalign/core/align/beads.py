"""Two documents' sentences as beads: first by sentence vectors in a wide band, then by words in a narrow one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cosalign.core.align.band import Band, centred, wide_band
from cosalign.core.align.lattice import NEVER, Lattice, cell_at
from cosalign.core.align.word_gains import MOST_JOINED, DocumentWords, WordModel, word_gains
from cosalign.core.runtime.arrays import Array, Floats, Strings, holds
from cosalign.core.runtime.jit import kernel

_ROUGH_SHAPES = np.array([(1, 1), (1, 2), (2, 1), (1, 3), (3, 1)])
SHAPES = np.array([(a, b) for a in range(1, MOST_JOINED + 1) for b in range(1, MOST_JOINED + 1) if a + b <= 7])
RADIUS = 6
_PRIOR_BEADS = 30  # how many beads the usual shares of the shapes count for, beside a document's own

_Band = tuple[Array, Array, Array]
_Side = tuple[Array, Array, Array]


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
_PARAGRAPH = 1.0  # for a bead that ends a paragraph on both sides; against one that runs over a paragraph's end


@dataclass(frozen=True)
class DocumentSide:
    vectors: Floats
    lengths: Array  # in characters
    endings: Array  # of each sentence, as `ending_kinds` gives them
    ends_paragraph: Array

    def arrays(self, scale: float) -> _Side:
        return np.append(0, np.cumsum(self.lengths * scale)), self.endings, self.ends_paragraph


CLOSED, OPEN = range(2)
_ENDINGS = (r"[^.!?。！？…।۔؟\pP]$|[,;:，；：、]$", r"[?？؟]\s*\pP*$", r"[!！]\s*\pP*$")


def ending_kinds(sentences: Strings) -> Array:
    """CLOSED, OPEN, a question or an exclamation; and 4 more if a quotation ends there."""
    kinds = np.zeros(len(sentences), np.int64)
    for kind, pattern in enumerate(_ENDINGS, OPEN):
        kinds[holds(sentences, pattern)] = kind
    kinds[holds(sentences, r"""[.!?。！？…—]\s*["'”’»«“」』]$""")] += 4
    return kinds


@kernel
def _form_gains(band: _Band, shapes: Array, left: _Side, right: _Side, weights: Array) -> Array:
    """(cells, shapes): what speaks for each bead apart from its words. A side is its sentences' bounds in characters,
    their endings, and which end a paragraph."""
    starts, stops, offsets = band
    length, spread, same_ending, open_end, inner_open_end = weights
    gains = np.full((offsets[-1], len(shapes)), NEVER, np.float32)
    for i in range(len(starts)):
        for j in range(starts[i], stops[i]):
            for shape in range(len(shapes)):
                row = i + shapes[shape, 0]
                column = j + shapes[shape, 1]
                if cell_at(band, row, column) < 0 or column > stops[i] or j < starts[row - 1]:
                    continue
                first = left[0][row] - left[0][i]
                second = right[0][column] - right[0][j]
                gain = length * math.log(1 + (first - second) ** 2 / (spread * (first + second + 10)))
                gain += same_ending * (left[1][row - 1] == right[1][column - 1])
                gain += open_end * ((left[1][row - 1] == OPEN) != (right[1][column - 1] == OPEN))
                gain += _PARAGRAPH * (left[2][row - 1] & right[2][column - 1])
                for inner in range(i, row - 1):
                    gain += inner_open_end * (left[1][inner] == OPEN) - _PARAGRAPH * left[2][inner]
                for inner in range(j, column - 1):
                    gain += inner_open_end * (right[1][inner] == OPEN) - _PARAGRAPH * right[2][inner]
                gains[offsets[i] + j - starts[i], shape] = gain
    return gains


@kernel
def _add_word_gains(band: _Band, shapes: Array, left: Array, right: Array, weight: float, gains: Array) -> None:
    starts, stops, _ = band
    for i in range(len(starts)):
        for j in range(starts[i], stops[i]):
            cell = cell_at(band, i, j)
            for shape in range(len(shapes)):
                rows, columns = shapes[shape]
                if gains[cell, shape] > NEVER / 2:
                    total = 0.0
                    for row in range(i, i + rows):
                        total += left[cell_at(band, row, j), columns - 1]
                    for column in range(columns):
                        total += right[cell + column, rows - 1]
                    gains[cell, shape] += weight * total


@dataclass(frozen=True)
class DocumentPair:
    left: DocumentSide
    right: DocumentSide
    ratio: float  # how many characters on the right a character on the left is worth

    def _scales(self) -> tuple[float, float]:
        """Lengths are counted in the characters of the side that has more of them."""
        return max(1.0, self.ratio), max(1.0, 1 / self.ratio)

    def lattice(self, band: Band, shapes: Array, weights: BeadWeights, gains: tuple[Floats, Floats]) -> Lattice:
        left_scale, right_scale = self._scales()
        of_form = [
            weights.length,
            weights.length_spread,
            weights.same_ending,
            weights.open_end,
            weights.inner_open_end,
        ]
        left = self.left.arrays(left_scale)
        beads = _form_gains(band.arrays, shapes, left, self.right.arrays(right_scale), np.array(of_form))
        _add_word_gains(band.arrays, shapes, *gains, weights.word_gain, beads)
        beads += _shape_gains(shapes, weights)
        left_skips = weights.skip + weights.skipped_length * np.log(self.left.lengths * left_scale / 20 + 0.25)
        right_skips = weights.skip + weights.skipped_length * np.log(self.right.lengths * right_scale / 20 + 0.25)
        return Lattice(band, shapes, beads, left_skips, right_skips, weights.gap)

    def rough_path(self) -> Array:
        left = centred(self.left.vectors)
        right = centred(self.right.vectors)
        band = wide_band(left, right)
        gains = _cosine_gains(band.cosines(left, right), band.arrays)
        return self.lattice(band, _ROUGH_SHAPES, _ROUGH, gains).best_path()

    def with_ratio_of(self, path: Array) -> DocumentPair:
        is_bead = (np.diff(path, axis=0) > 0).all(axis=1)
        left, right = (
            np.diff(side.arrays(1)[0][corners]) for side, corners in zip((self.left, self.right), path.T, strict=True)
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
def _cosine_gains(cosines: Array, band: _Band) -> tuple[Array, Array]:
    """In the form of `word_gains`: each sentence gains by its best cosine with one on the bead's other side."""
    starts, stops, _ = band
    left = np.zeros((len(cosines), 3), np.float32)
    right = np.zeros((len(cosines), 3), np.float32)
    for i in range(len(starts)):
        for j in range(starts[i], stops[i]):
            cell = cell_at(band, i, j)
            along = down = 0.0
            for k in range(3):
                along = max(along, cosines[cell + k] if j + k < stops[i] else 0)
                below = cell_at(band, i + k, j)
                down = max(down, cosines[below] if below >= 0 else 0)
                left[cell, k] = min(along, 8) - 1 - 0.3 * k
                right[cell, k] = min(down, 8) - 1 - 0.3 * k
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


def surest_beads(probabilities: Lattice) -> tuple[Array, Floats]:
    """The way on which most sentences can be expected to be in the right bead."""
    by_sentences = probabilities.gains * probabilities.shapes.sum(axis=1, dtype=np.float32)
    path = replace(probabilities, gains=by_sentences).best_path()
    return path, np.clip(probabilities.along(path), 0, 1)


def align_sentences(documents: DocumentPair, words: Sequence[DocumentWords], weights: BeadWeights) -> Beads:
    rough = documents.rough_path()
    documents = documents.with_ratio_of(rough)
    band = Band.round(rough, RADIUS)
    gains = word_gains(words, band, weights.words)
    lattice = documents.lattice(band, SHAPES, weights, gains)
    path, scores = surest_beads(bead_probabilities(lattice, weights))
    of_words = np.where(lattice.gains > NEVER / 2, np.float32(0), np.float32(NEVER))
    _add_word_gains(band.arrays, SHAPES, *gains, 1.0, of_words)
    no_skips = np.zeros(len(lattice.left_skips)), np.zeros(len(lattice.right_skips))
    return Beads(path, scores, Lattice(band, SHAPES, of_words, *no_skips, 0).along(path))
