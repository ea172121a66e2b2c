"""A neural encoder's token table as word vectors: a word is the weighted sum of its pieces' rows."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosalign.core.embed.length import word_sizes
from cosalign.core.embed.table import Entries, Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, frozen, spans, string_buffers
from cosalign.core.runtime.hashing import BASIS, SortedKeys, absorb, finish, position_of
from cosalign.core.runtime.jit import bare_kernel, kernel
from cosalign.core.runtime.simd import prefetch
from cosalign.core.text.characters import IDEOGRAPH, decode
from cosalign.core.text.folding import Rewriter, normalise
from cosalign.core.text.vocabulary import Vocabulary

_LONGEST = 96  # bytes of a word that count
_CONTINUES = np.uint64(1)  # set in the key of a piece that does not start a word
_TOKENS_A_TEXT = 25
_IDF_POWER = 0.6

_lower = Rewriter(lambda text: unicodedata.normalize("NFKC", text).lower())
_without_accents = Rewriter(
    lambda text: unicodedata.normalize("NFD", text).translate(dict.fromkeys(range(0x300, 0x370)))
)


def piece_keys(hashes: Array, continues: Array) -> Array:
    """From the hashes of the pieces' texts."""
    return np.asarray(hashes & ~_CONTINUES | continues.astype(np.uint64))


@kernel
def _split(data: Array, bounds: Array, classes: Array, keys: Array, directory: Array) -> tuple[Array, Array]:
    """The longest piece first, as WordPiece does. Returns the pieces' rows, and each word's offset among them."""
    pieces = np.empty(min(bounds[-1] - bounds[0], _LONGEST * len(bounds)), np.int32)
    offsets = np.zeros(len(bounds), np.int64)
    states = np.empty(_LONGEST + 1, np.uint64)
    count = 0
    for word in range(len(bounds) - 1):
        at = bounds[word]
        stop = min(bounds[word + 1], at + _LONGEST)
        is_unspaced = at < stop and classes[decode(data, at, stop)[0]] >= IDEOGRAPH
        while at < stop:
            states[0] = BASIS
            for i in range(at, stop):
                states[i - at + 1] = absorb(states[i - at], data[i])
            row = -1
            end = stop
            while end > at and row < 0:
                key = finish(states[end - at]) & ~_CONTINUES
                if at == bounds[word]:
                    row = position_of(keys, directory, key)
                if row < 0:
                    row = position_of(keys, directory, key | _CONTINUES)
                # A run of unspaced characters is only a guess at a word, so it counts if it is one piece.
                end = end if row >= 0 else at if is_unspaced else end - 1
            if row >= 0:
                pieces[count] = row
                count += 1
            at = end if row >= 0 else stop if is_unspaced else at + 1
        offsets[word + 1] = count
    return pieces[:count], offsets


@bare_kernel
def _sum_pieces(split: tuple[Array, Array], words: Array, table: tuple[Array, Array, Array, Array], out: Array) -> None:
    """`table` is the int8 rows, what each is multiplied by, each piece's weight, and the language's mean."""
    pieces, offsets = split
    rows, scales, weights, mean = table
    width = rows.shape[1]
    for i in range(len(words)):
        if i + 2 < len(words):
            for at in range(offsets[words[i + 2]], offsets[words[i + 2] + 1]):
                for j in range(0, width, 64):
                    prefetch(rows, np.int64(pieces[at]) * width + j)
        first = offsets[words[i]]
        stop = offsets[words[i] + 1]
        share = np.float32(1 / (255 * math.sqrt(stop - first)))
        vector = out[i]
        vector[:] = 0
        for at in range(first, stop):
            row = rows[pieces[at]]
            weight = np.float32(weights[pieces[at]]) * share
            scale = scales[pieces[at]]
            for j in range(width):
                vector[j] += weight * (scale * np.float32(row[j]) - mean[j])


@dataclass(frozen=True)
class Pieces:
    """A base's rows, centred, of unit length, and turned so that the first columns say most."""

    keys: Array  # sorted
    rows: Array  # int8
    scales: Floats
    classes: Array
    is_lower_case: bool = False
    has_accents: bool = True

    @cached_property
    def _index(self) -> SortedKeys:
        return SortedKeys(self.keys)

    def split(self, words: Strings) -> tuple[Array, Array]:
        words = _lower(words) if self.is_lower_case else normalise(words)
        words = words if self.has_accents else _without_accents(words)
        return _split(*string_buffers(words), self.classes, *self._index.arrays)

    def in_language(self, vocabulary: Vocabulary) -> tuple[Array, Floats]:
        """Each piece's weight, from 0 to 255 by how rare it is in this text; and the weighted mean of the rows."""
        pieces, offsets = self.split(vocabulary.words)
        counts = np.bincount(pieces, np.repeat(vocabulary.counts, np.diff(offsets)), len(self.keys))
        texts = max(2.0, counts.sum() / _TOKENS_A_TEXT)
        weights = (np.maximum(np.log((1 + texts) / (1 + counts)), 0.3) / math.log(1 + texts)) ** _IDF_POWER
        seen = np.flatnonzero(counts)
        shares = counts * weights / max(1.0, counts @ weights) * self.scales
        mean = np.zeros(self.rows.shape[1])
        for span in spans(len(seen), 4096):
            mean += shares[seen[span]] @ self.rows[seen[span]]
        return np.rint(255 * weights).astype(np.uint8), mean.astype(np.float32)


class PieceTable(Table):
    def __init__(self, pieces: Pieces, weights: Array, mean: Floats) -> None:
        self._pieces = pieces
        self._arrays = frozen(pieces.rows), frozen(pieces.scales), frozen(weights), frozen(mean)

    @property
    def width(self) -> int:
        return int(self._pieces.rows.shape[1])

    def lists(self, words: Strings) -> Array:
        return np.asarray(np.diff(self._pieces.split(words)[1]) == 1)

    def entries(self, words: Strings) -> Entries:
        split = self._pieces.split(words)
        usable = np.flatnonzero(np.diff(split[1]))
        sizes = word_sizes(words, self._pieces.classes)
        return Entries(usable, lambda out: _sum_pieces(split, usable, self._arrays, out), sizes)
