"""Linking the words of two sentences: an HMM each way over their cosines, and then a small network on each candidate.

Nothing is counted over the corpus, so each pair's links depend on that pair and the model alone.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cosalign.core.match.matches import MatchWords, match_words
from cosalign.core.match.network import ScoringNetwork
from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.runtime.jit import bare_kernel, inlined, kernel
from cosalign.core.runtime.simd import rough_exp, weighted_sum

# Chosen on the development rows of XL-WA.
_SHARPNESS = 13.0
_SUREST = 9.0
_JUMP = 0.6  # how much less likely each further word makes a jump
_STAY = 0.55
_ANY_JUMP = 0.02
_UNLINKED = 0.15

_OF_A_LINK = ("cosine", "both_ways", "next_pair", "previous_pair", "crossed_pairs", "word_with_sign")
_OF_A_WORD = (
    "log_one_way",
    "one_way",
    "behind_best",
    "best_cosine",
    "other_links",
    "next_linked",
    "previous_linked",
    "second_next_linked",
    "letters",
    "is_sign",
    "next_cosine",
    "previous_cosine",
)
FEATURES = (*_OF_A_LINK, *(f"{side}_{name}" for side in ("left", "right") for name in _OF_A_WORD))
_SWAPPED = [
    FEATURES.index(name)
    for name in (*_OF_A_LINK, *(f"{side}_{name}" for side in ("right", "left") for name in _OF_A_WORD))
]
_PAD = 2  # rows and columns of zeros round a pair's matrices, which are flat
_INPUTS = len(FEATURES) + 1  # with the bias
_JUDGED = 128  # candidates at a time
_LANES = 64  # hidden units that `weighted_sum` holds in registers at once

_Side = tuple[Array, Array, Array]  # each text's first word; each word's span of tokens; its letters, or 0 for a sign
_Matches = tuple[Array, Array, Array, Array]
_Integer = int | np.int64  # numba would compile a kernel anew for a literal 1
_Way = tuple[int, int, _Integer, _Integer]  # rows, columns, and the steps from one row and from one column to the next


@inlined
def _set_norms(norms: Array, columns: int) -> None:
    """What makes the jumps from each place a distribution. Place 0 is before the first word."""
    ahead = back = np.float32(0)
    for place in range(columns, -1, -1):
        norms[place] = ahead
        ahead = ahead * np.float32(_JUMP) + np.float32(1)
    for place in range(columns + 1):
        norms[place] = (1 - _UNLINKED) / (norms[place] + _STAY * back + _ANY_JUMP * columns)
        back = back * np.float32(_JUMP) + np.float32(1)


@bare_kernel
def _forward(likeness: Array, way: _Way, work: Array, out: Array) -> None:
    """Jumps fall geometrically, so their sum over all places is a running sum from each end."""
    rows, columns, row_step, column_step = way
    places, scaled, jumped, norms, rarities, shares = work[0], work[1], work[2], work[3], work[4], work[5]
    places[: columns + 1] = 0
    places[0] = 1
    share = np.float32(1)
    for i in range(rows):
        everywhere = back = ahead = np.float32(0)
        for step in range(columns + 1):
            place = np.uint64(columns - step)
            places[place] *= share
            scaled[place] = places[place] * norms[place]
            everywhere += scaled[place]
            back = back * np.float32(_JUMP) + scaled[place]
            jumped[place] = np.float32(_STAY) * back
        everywhere *= np.float32(_ANY_JUMP)
        total = np.float32(_UNLINKED)
        places[0] *= np.float32(_UNLINKED)
        for j in range(columns):
            place = np.uint64(j + 1)
            at = np.uint64((_PAD + i) * row_step + (_PAD + j) * column_step)
            ahead = ahead * np.float32(_JUMP) + scaled[j]
            linked = (jumped[place] + ahead + everywhere) * likeness[at] * rarities[j]
            out[at] = linked
            total += linked
            places[place] = places[place] * np.float32(_UNLINKED) + linked
        share = np.float32(1) / total
        shares[i] = share


@bare_kernel
def _backward(likeness: Array, way: _Way, work: Array, out: Array) -> None:
    """`places` now goes backward, scaled so that its product with the forward values is a probability."""
    rows, columns, row_step, column_step = way
    places, scaled, jumped, norms, rarities, shares = work[0], work[1], work[2], work[3], work[4], work[5]
    total = np.float32(0)
    ending = np.float32(1)
    for j in range(columns, -1, -1):
        total += places[j] * shares[rows - 1] * (ending + np.float32(0.1))
        places[j] = ending + np.float32(0.1)
        ending *= np.float32(0.75)
    for j in range(columns + 1):
        places[j] /= total
    scaled[0] = jumped[0] = 0
    for i in range(rows - 1, -1, -1):
        share = shares[i]
        everywhere = back = ahead = np.float32(0)
        for j in range(columns):
            place = np.uint64(j + 1)
            at = np.uint64((_PAD + i) * row_step + (_PAD + j) * column_step)
            out[at] *= places[place] * share
            scaled[place] = places[place] * likeness[at] * rarities[j]
            everywhere += scaled[place]
            back = back * np.float32(_JUMP) + scaled[place]
            jumped[place] = np.float32(_STAY) * back
        everywhere *= np.float32(_ANY_JUMP)
        for step in range(columns + 1):
            place = np.uint64(columns - step)
            onward = (jumped[place] + ahead + everywhere) * norms[place] + np.float32(_UNLINKED) * places[place]
            places[place] = min(onward * share, np.float32(1e30))
            ahead = ahead * np.float32(_JUMP) + scaled[place]


@bare_kernel
def _one_way(likeness: Array, way: _Way, work: Array, out: Array) -> None:
    """`out` becomes the chance that each row's word comes from each column's. `work` is (6, the longer side + 1)."""
    rows, columns, row_step, column_step = way
    _set_norms(work[3], columns)
    # A word that is like many of the other side's explains each of them less.
    for j in range(columns):
        total = np.float32(0)
        for i in range(rows):
            total += likeness[np.uint64((_PAD + i) * row_step + (_PAD + j) * column_step)]
        work[4, j] = 1 / math.sqrt(1 + total / 20)
    _forward(likeness, way, work, out)
    _backward(likeness, way, work, out)


@bare_kernel
def _posteriors(matrices: Array, rows: int, columns: int, work: Array) -> None:
    """`matrices` is (4, padded cells or more). From the cosines come one way, the other, and their geometric mean."""
    width = columns + 2 * _PAD
    cosines, forward, backward, both = matrices[0], matrices[1], matrices[2], matrices[3]
    for at in range((rows + 2 * _PAD) * width):
        both[at] = rough_exp(min(np.float32(_SHARPNESS) * cosines[at], np.float32(_SUREST)))
        forward[at] = backward[at] = 0
    _one_way(both, (rows, columns, width, np.int64(1)), work, forward)
    _one_way(both, (columns, rows, np.int64(1), width), work, backward)
    for at in range((rows + 2 * _PAD) * width):
        both[at] = math.sqrt(forward[at] * backward[at])


@bare_kernel
def _word_cosines(
    matches: _Matches, pair: int, spans: tuple[Array, Array], scale: tuple[float, float], out: Array
) -> None:
    """Padded. Two words are as alike as their most alike tokens, which `spans` gives for each side."""
    cosines, offsets, left_spans, right_spans = matches
    left, right = spans
    width = len(right) + 2 * _PAD
    out[: (len(left) + 2 * _PAD) * width] = 0
    tokens = right_spans[pair, 1] - right_spans[pair, 0]
    corner = offsets[pair] - left_spans[pair, 0] * tokens - right_spans[pair, 0]
    chance = np.float32(scale[0])
    stretch = np.float32(scale[1])
    for i in range(len(left)):
        for j in range(len(right)):
            first = corner + left[i, 0] * tokens + right[j, 0]
            down = left[i, 1] - left[i, 0]
            across = right[j, 1] - right[j, 0]
            value = np.float32(-1)
            if down == 1 and across == 1:
                value = cosines[np.uint64(first)]
            else:
                for cell in range(down * across):
                    value = max(value, cosines[np.uint64(first + cell // across * tokens + cell % across)])
            value = min(max((value - chance) * stretch, np.float32(-0.3)), np.float32(1))
            out[np.uint64((_PAD + i) * width + _PAD + j)] = value


@bare_kernel
def _describe_words(matrices: Array, way: _Way, letters: Array, out: Array) -> None:
    """`out` is (rows or more, 3): each row's best cosine, all its links, and its word's letters."""
    rows, columns, row_step, column_step = way
    for i in range(rows):
        best = linked = np.float32(0)
        for j in range(columns):
            at = np.uint64((_PAD + i) * row_step + (_PAD + j) * column_step)
            best = max(best, matrices[0, at])
            linked += matrices[3, at]
        out[i, 0] = best
        out[i, 1] = linked
        out[i, 2] = letters[i]


@inlined
def _word_features(matrices: Array, at: int, step: int, one_way: float, word: Array, out: Array) -> None:
    """Of one word, for its link in cell `at`. The next word's cell is `step` further."""
    out[0] = math.log(one_way + np.float32(0.01))
    out[1] = one_way
    out[2] = matrices[0, np.uint64(at)] - word[0]
    out[3] = word[0]
    out[4] = min(word[1] - matrices[3, np.uint64(at)], np.float32(1.5))
    out[5] = matrices[3, np.uint64(at + step)]
    out[6] = matrices[3, np.uint64(at - step)]
    out[7] = matrices[3, np.uint64(at + 2 * step)]
    out[8] = min(word[2], np.float32(8)) / np.float32(4)
    out[9] = word[2] == 0
    out[10] = matrices[0, np.uint64(at + step)]
    out[11] = matrices[0, np.uint64(at - step)]


@bare_kernel
def _candidate_cells(matrices: Array, rows: int, columns: int, out: Array) -> int:
    """Those that either way finds likely, and those beside a link. Returns how many."""
    width = columns + 2 * _PAD
    both = matrices[3]
    count = 0
    for i in range(_PAD, _PAD + rows):
        for at in range(i * width + _PAD, i * width + _PAD + columns):
            beside = both[np.uint64(at + width)] + both[np.uint64(at - width)]
            beside += both[np.uint64(at + 1)] + both[np.uint64(at - 1)]
            one_way = max(matrices[1, np.uint64(at)], matrices[2, np.uint64(at)])
            out[np.uint64(count)] = at
            count += (one_way >= np.float32(0.02)) | (beside >= np.float32(0.3))
    return count


@bare_kernel
def _features(matrices: Array, width: int, cells: Array, by_word: Array, out: Array) -> None:
    """`out` is (cells or more, FEATURES and a 1 for the bias). `by_word` describes each side's words."""
    both = matrices[3]
    for n in range(len(cells)):
        at = int(cells[n])
        left = by_word[0, np.uint32(at) // np.uint32(width) - _PAD]
        right = by_word[1, np.uint32(at) % np.uint32(width) - _PAD]
        row = out[n]
        row[0] = matrices[0, at]
        row[1] = both[at]
        row[2] = both[at + width + 1]
        row[3] = both[at - width - 1]
        row[4] = both[at + width - 1] + both[at - width + 1]
        row[5] = (left[2] == 0) != (right[2] == 0)
        _word_features(matrices, at, width, matrices[1, at], left, row[len(_OF_A_LINK) :])
        _word_features(matrices, at, 1, matrices[2, at], right, row[len(_OF_A_LINK) + len(_OF_A_WORD) :])
        row[_INPUTS - 1] = 1


@bare_kernel
def _judge(features: Array, network: tuple[Array, Array, float], inputs: Array, units: Array, out: Array) -> None:
    """The mean of the network's probabilities with either side on the left; see `_both_ways`."""
    hidden, output, bias = network
    for n in range(len(out)):
        weighted_sum(units, 0, hidden, inputs, features[n], 0, len(inputs))
        as_given = swapped = np.float32(bias)
        for unit in range(len(units)):
            active = max(units[unit], np.float32(0))
            as_given += active * output[0, unit]
            swapped += active * output[1, unit]
        half = np.float32(0.5)
        out[n] = half / (np.float32(1) + math.exp(-as_given)) + half / (np.float32(1) + math.exp(-swapped))


@kernel
def _link(
    matches: _Matches,
    sides: tuple[_Side, _Side],
    scale: tuple[float, float],
    network: tuple[Array, Array, float],
    threshold: float,
    keeps_features: bool,
) -> tuple[Array, Array, Array]:
    """Each link's left and right word, its probability, and if asked its FEATURES.

    A pair's features are judged while they are still in the processor's cache.
    """
    left, right = sides
    heights = left[0][1:] - left[0][:-1]
    widths = right[0][1:] - right[0][:-1]
    longest = most_cells = 0
    for pair in range(len(heights)):
        longest = max(longest, heights[pair], widths[pair])
        most_cells = max(most_cells, (heights[pair] + 2 * _PAD) * (widths[pair] + 2 * _PAD))
    matrices = np.empty((4, most_cells), np.float32)
    cells = np.empty(most_cells, np.int32)
    work = np.empty((6, longest + 1), np.float32)
    by_word = np.empty((2, longest, 3), np.float32)
    features = np.empty((_JUDGED, _INPUTS), np.float32)
    judged = np.empty(_JUDGED, np.float32)
    inputs = np.arange(_INPUTS, dtype=np.int32)
    units = np.empty(network[0].shape[1], np.float32)
    words = [0][:0]
    probabilities = [np.float32(0)][:0]
    kept_features = [np.float32(0)][:0]
    for pair in range(len(heights)):
        rows = heights[pair]
        columns = widths[pair]
        if rows == 0 or columns == 0:
            continue
        width = columns + 2 * _PAD
        lefts = slice(left[0][pair], left[0][pair + 1])
        rights = slice(right[0][pair], right[0][pair + 1])
        _word_cosines(matches, pair, (left[1][lefts], right[1][rights]), scale, matrices[0])
        _posteriors(matrices, rows, columns, work)
        _describe_words(matrices, (rows, columns, width, np.int64(1)), left[2][lefts], by_word[0])
        _describe_words(matrices, (columns, rows, np.int64(1), width), right[2][rights], by_word[1])
        count = _candidate_cells(matrices, rows, columns, cells)
        for start in range(0, count, _JUDGED):
            some = cells[start : min(count, start + _JUDGED)]
            _features(matrices, width, some, by_word, features)
            _judge(features, network, inputs, units, judged[: len(some)])
            for n in range(len(some)):
                if judged[n] >= threshold:
                    words.append(lefts.start + some[n] // width - _PAD)
                    words.append(rights.start + some[n] % width - _PAD)
                    probabilities.append(judged[n])
                    for feature in range(_INPUTS - 1 if keeps_features else 0):
                        kept_features.append(features[n, feature])
    return np.array(words), np.array(probabilities), np.array(kept_features)


def _both_ways(network: ScoringNetwork) -> tuple[Array, Array, float]:
    """The hidden units twice, the second time for swapped sides; the outputs of each half; and the outputs' bias."""
    size = network.hidden.shape[1]
    spare = -2 * size % _LANES
    hidden = np.pad(np.hstack([network.hidden, network.hidden[[*_SWAPPED, -1]]]), ((0, 0), (0, spare)))
    output = np.pad(np.kron(np.eye(2, dtype=np.float32), network.output[:-1]), ((0, 0), (0, spare)))
    return hidden, output, float(network.output[-1])


@dataclass(frozen=True)
class LinkSide:
    vectors: MatchWords
    offsets: Array  # each text's first word
    token_spans: Array
    letters: Array  # of each word; 0 for a sign


@dataclass(frozen=True)
class WordMatches:
    """A cosine counts by how far it is above the first of `scale`, times the second."""

    left: LinkSide
    right: LinkSide
    scale: tuple[float, float]

    def _linked(self, network: ScoringNetwork, threshold: float, keeps_features: bool) -> tuple[Array, Array, Array]:
        matches = match_words(self.left.vectors, self.right.vectors)
        left, right = ((side.offsets, side.token_spans, side.letters) for side in (self.left, self.right))
        return _link(matches.arrays, (left, right), self.scale, _both_ways(network), float(threshold), keeps_features)

    def links(self, network: ScoringNetwork, threshold: float) -> tuple[Array, Floats]:
        """(links, 2) in the order of their left words, and their probabilities."""
        words, probabilities, _ = self._linked(network, threshold, keeps_features=False)
        return words.reshape(-1, 2), probabilities

    def candidates(self) -> Candidates:
        """All that a network would judge, to train one on."""
        untrained = ScoringNetwork(np.zeros((len(FEATURES) + 1, 1), np.float32), np.zeros(2, np.float32))
        words, _, features = self._linked(untrained, threshold=0, keeps_features=True)
        return Candidates(features.reshape(-1, len(FEATURES)), words.reshape(-1, 2))


@dataclass(frozen=True)
class Candidates:
    """In the order of their left words."""

    features: Floats
    words: Array  # (candidates, 2)

    @property
    def swapped_features(self) -> Floats:
        return self.features[:, _SWAPPED]

    def probabilities(self, network: ScoringNetwork) -> Floats:
        """The same whichever side is on the left."""
        return np.asarray((network.probability(self.features) + network.probability(self.swapped_features)) / 2)
