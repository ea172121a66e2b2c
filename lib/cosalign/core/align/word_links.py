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
from cosalign.core.runtime.simd import rough_exp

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
_PAD = 2  # rows and columns of zeros round a pair's matrices

_Side = tuple[Array, Array, Array]  # each text's first word; each word's span of tokens; its letters, or 0 for a sign


@inlined
def _jump(values: Array, out: Array, is_forward: bool) -> None:
    """Between places 0 (before the first word) to `len(values) - 1`; backward, by the transposed jumps."""
    count = len(values)
    total = ahead = back = np.float32(0)
    for at in range(count):
        total += values[at]
    for step in range(count):
        near = step if is_forward else count - 1 - step
        out[near] = ahead + np.float32(_ANY_JUMP) * total
        ahead = ahead * np.float32(_JUMP) + values[near]
    for step in range(count):
        far = count - 1 - step if is_forward else step
        back = back * np.float32(_JUMP) + values[far]
        out[far] += np.float32(_STAY) * back


@bare_kernel
def _one_way(emissions: Array, work: Array, out: Array) -> None:
    """`out[_PAD + i, _PAD + j]` becomes the chance that word `i` comes from word `j`. `work` is (4, columns + 1)."""
    rows, columns = emissions.shape
    places, scaled, jumped, norms = work[0], work[1], work[2], work[3]
    scaled[:] = 1
    scaled[0] = 0
    _jump(scaled, norms, False)
    for j in range(columns + 1):
        norms[j] = np.float32(1 - _UNLINKED) / norms[j]
    places[:] = 0
    places[0] = 1
    for i in range(rows):
        for j in range(columns + 1):
            scaled[j] = places[j] * norms[j]
        _jump(scaled, jumped, True)
        total = np.float32(_UNLINKED)
        for j in range(columns):
            jumped[j + 1] *= emissions[i, j]
            total += jumped[j + 1]
        jumped[0] = 0
        for j in range(columns + 1):
            places[j] = (places[j] * np.float32(_UNLINKED) + jumped[j]) / total
        for j in range(columns):
            out[_PAD + i, _PAD + j] = jumped[j + 1] / total
        out[_PAD + i, 0] = total
    # `places` now goes backward, scaled so that its product with the forward values is a probability.
    total = np.float32(0)
    ending = np.float32(1)
    for j in range(columns, -1, -1):
        total += places[j] * (ending + np.float32(0.1))
        places[j] = ending + np.float32(0.1)
        ending *= np.float32(0.75)
    for j in range(columns + 1):
        places[j] /= total
    for i in range(rows - 1, -1, -1):
        scaled[0] = 0
        for j in range(columns):
            out[_PAD + i, _PAD + j] *= places[j + 1]
            scaled[j + 1] = places[j + 1] * emissions[i, j]
        _jump(scaled, jumped, False)
        for j in range(columns + 1):
            places[j] = min(
                (jumped[j] * norms[j] + np.float32(_UNLINKED) * places[j]) / out[_PAD + i, 0], np.float32(1e30)
            )
        out[_PAD + i, 0] = 0


@kernel
def _posteriors(cosines: Array) -> Array:
    """Of padded cosines. A word that is like many of the other side's explains each of them less."""
    rows = cosines.shape[0] - 2 * _PAD
    columns = cosines.shape[1] - 2 * _PAD
    emissions = np.empty((rows, columns), np.float32)
    totals = np.zeros(columns, np.float32)
    for i in range(rows):
        for j in range(columns):
            emissions[i, j] = rough_exp(min(np.float32(_SHARPNESS) * cosines[_PAD + i, _PAD + j], np.float32(_SUREST)))
            totals[j] += emissions[i, j]
    for j in range(columns):
        totals[j] = 1 / math.sqrt(1 + totals[j] / 20)
    for i in range(rows):
        for j in range(columns):
            emissions[i, j] *= totals[j]
    out = np.zeros(cosines.shape, np.float32)
    _one_way(emissions, np.empty((4, columns + 1), np.float32), out)
    return out


@kernel
def _word_cosines(
    matches: tuple[Array, Array, Array, Array], pair: int, left: Array, right: Array, scale: tuple[float, float]
) -> Array:
    """Padded. Two words are as alike as their most alike tokens, whose spans are `left` and `right`."""
    cosines, offsets, left_spans, right_spans = matches
    out = np.zeros((len(left) + 2 * _PAD, len(right) + 2 * _PAD), np.float32)
    columns = right_spans[pair, 1] - right_spans[pair, 0]
    best = np.empty(columns, np.float32)
    for i in range(len(left)):
        best[:] = -1
        for token in range(left[i, 0], left[i, 1]):
            start = offsets[pair] + (token - left_spans[pair, 0]) * columns
            for other in range(columns):
                best[other] = max(best[other], cosines[np.uint64(start + other)])
        for j in range(len(right)):
            value = np.float32(-1)
            for other in range(right[j, 0] - right_spans[pair, 0], right[j, 1] - right_spans[pair, 0]):
                value = max(value, best[np.uint64(other)])
            out[_PAD + i, _PAD + j] = min(max(float(value - scale[0]) * scale[1], -0.3), 1.0)
    return out


@inlined
def _word_features(matrices: tuple[Array, Array, Array], i: int, j: int, word: Array, out: Array) -> None:
    """Of the word in row `i`, for its link with column `j`. `word` is its best cosine, all its links, its letters."""
    cosines, one_way, both = matrices
    out[0] = math.log(one_way[i, j] + np.float32(0.01))
    out[1] = one_way[i, j]
    out[2] = cosines[i, j] - word[0]
    out[3] = word[0]
    out[4] = min(word[1] - both[i, j], 1.5)
    out[5] = both[i + 1, j]
    out[6] = both[i - 1, j]
    out[7] = both[i + 2, j]
    out[8] = min(word[2], 8) / 4
    out[9] = word[2] == 0
    out[10] = cosines[i + 1, j]
    out[11] = cosines[i - 1, j]


@kernel
def _candidates(
    matches: tuple[Array, Array, Array, Array], left: _Side, right: _Side, scale: tuple[float, float]
) -> tuple[Array, Array]:
    """(candidates, FEATURES), and each candidate's left and right word."""
    features = np.empty((4 * (len(left[2]) + len(right[2])), len(FEATURES)), np.float32)
    words = np.empty((len(features), 2), np.int64)
    count = 0
    for pair in range(len(left[0]) - 1):
        lefts = slice(left[0][pair], left[0][pair + 1])
        rights = slice(right[0][pair], right[0][pair + 1])
        if lefts.start == lefts.stop or rights.start == rights.stop:
            continue
        cosines = _word_cosines(matches, pair, left[1][lefts], right[1][rights], scale)
        forward = _posteriors(cosines)
        backward = _posteriors(np.ascontiguousarray(cosines.T))
        both = np.zeros(cosines.shape, np.float32)
        by_row = np.zeros((cosines.shape[0], 3), np.float32)
        by_column = np.zeros((cosines.shape[1], 3), np.float32)
        by_row[_PAD:-_PAD, 2] = left[2][lefts]
        by_column[_PAD:-_PAD, 2] = right[2][rights]
        for i in range(_PAD, len(by_row) - _PAD):
            for j in range(_PAD, len(by_column) - _PAD):
                both[i, j] = math.sqrt(forward[i, j] * backward[j, i])
                by_row[i, 0] = max(by_row[i, 0], cosines[i, j])
                by_row[i, 1] += both[i, j]
                by_column[j, 0] = max(by_column[j, 0], cosines[i, j])
                by_column[j, 1] += both[i, j]
        for i in range(_PAD, len(by_row) - _PAD):
            for j in range(_PAD, len(by_column) - _PAD):
                beside = both[i + 1, j] + both[i - 1, j] + both[i, j + 1] + both[i, j - 1]
                if max(forward[i, j], backward[j, i]) < 0.02 and beside < 0.3:
                    continue
                if count == len(words):
                    features = np.concatenate((features, features))
                    words = np.concatenate((words, words))
                row = features[count]
                row[0] = cosines[i, j]
                row[1] = both[i, j]
                row[2] = both[i + 1, j + 1]
                row[3] = both[i - 1, j - 1]
                row[4] = both[i + 1, j - 1] + both[i - 1, j + 1]
                row[5] = (by_row[i, 2] == 0) != (by_column[j, 2] == 0)
                _word_features((cosines, forward, both), i, j, by_row[i], row[len(_OF_A_LINK) :])
                _word_features((cosines.T, backward, both.T), j, i, by_column[j], row[-len(_OF_A_WORD) :])
                words[count, 0] = lefts.start + i - _PAD
                words[count, 1] = rights.start + j - _PAD
                count += 1
    return features[:count], words[:count]


@dataclass(frozen=True)
class LinkSide:
    vectors: MatchWords
    offsets: Array  # each text's first word
    token_spans: Array
    letters: Array  # of each word; 0 for a sign


@dataclass(frozen=True)
class Candidates:
    """In the order of their left words."""

    features: Floats
    words: Array  # (candidates, 2)

    @classmethod
    def of(cls, left: LinkSide, right: LinkSide, chance: float, scale: float) -> Candidates:
        """A cosine counts by how far it is above `chance`, times `scale`."""
        matches = match_words(left.vectors, right.vectors)
        sides = [(side.offsets, side.token_spans, side.letters) for side in (left, right)]
        return cls(*_candidates(matches.arrays, sides[0], sides[1], (chance, scale)))

    @property
    def swapped_features(self) -> Floats:
        return self.features[:, _SWAPPED]

    def probabilities(self, network: ScoringNetwork) -> Floats:
        """The same whichever side is on the left."""
        swapped = ScoringNetwork(network.hidden[[*_SWAPPED, -1]], network.output)
        return np.asarray((network.probability(self.features) + swapped.probability(self.features)) / 2)
