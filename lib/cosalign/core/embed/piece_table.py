"""A neural encoder's token table as word vectors: a word is the weighted sum of its pieces' rows."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cosalign.core.embed.length import word_sizes
from cosalign.core.embed.table import Entries, Utf8Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, Utf8, frozen, lengths_of, spans
from cosalign.core.runtime.hashing import BASIS, SortedKeys, absorb, fetch_bucket, fetch_key, finish, position_of
from cosalign.core.runtime.jit import bare_kernel, inlined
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


@inlined
def _longest_piece(data: Array, at: int, stop: int, is_first: bool, index: tuple[Array, Array], room: Array) -> Any:
    """The row of the longest piece that starts at `at`, or -1; and where it ends. `room` is for keys and their ends."""
    keys, directory = index
    state = BASIS
    count = 0
    for i in range(at, stop):
        state = absorb(state, data[np.uint64(i)])
        room[count, 0] = finish(state) & ~_CONTINUES
        room[count, 1] = i + 1
        if i + 1 == stop or data[np.uint64(i + 1)] & 0xC0 != 0x80:
            fetch_bucket(directory, room[count, 0])
            count += 1
    for candidate in range(count):
        fetch_key(keys, directory, room[candidate, 0])
    row = -1
    while count and row < 0:
        count -= 1
        if is_first:
            row = position_of(keys, directory, room[count, 0])
        if row < 0:
            row = position_of(keys, directory, room[count, 0] | _CONTINUES)
    return row, np.int64(room[count, 1])


@bare_kernel
def _split(
    data: Array, bounds: Array, classes: Array, index: tuple[Array, Array], out: tuple[Array, Array, Array]
) -> None:
    """The longest piece first, as WordPiece does. `out` is the pieces' rows, the words' offsets, and room."""
    pieces, offsets, room = out
    count = 0
    for word in range(len(bounds) - 1):
        at = bounds[word]
        stop = min(bounds[word + 1], at + _LONGEST)
        is_unspaced = at < stop and classes[decode(data, at, stop)[0]] >= IDEOGRAPH
        while at < stop:
            row, end = _longest_piece(data, at, stop, at == bounds[word], index, room)
            # A run of unspaced characters is only a guess at a word, so it counts if it is one piece.
            if row >= 0 and (end == stop or not is_unspaced):
                pieces[count] = row
                count += 1
            at = stop if is_unspaced else end
        offsets[word + 1] = count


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

    def split(self, words: Strings | Utf8) -> tuple[Array, Array]:
        plain = _lower.utf8(words) if self.is_lower_case else normalise.utf8(words)
        plain = plain if self.has_accents else _without_accents.utf8(plain)
        pieces = np.empty(min(plain.bounds[-1] - plain.bounds[0], _LONGEST * len(plain.bounds)), np.int32)
        offsets = np.zeros(len(plain.bounds), np.int64)
        _split(*plain, self.classes, self._index.arrays, (pieces, offsets, np.empty((_LONGEST, 2), np.uint64)))
        return pieces[: offsets[-1]], offsets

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


class PieceTable(Utf8Table):
    def __init__(self, pieces: Pieces, weights: Array, mean: Floats) -> None:
        self._pieces = pieces
        self._arrays = frozen(pieces.rows), frozen(pieces.scales), frozen(weights), frozen(mean)

    @property
    def width(self) -> int:
        return int(self._pieces.rows.shape[1])

    def lists(self, words: Strings) -> Array:
        return np.asarray(np.diff(self._pieces.split(words)[1]) == 1)

    def entries_of_utf8(self, words: Utf8) -> Entries:
        split = self._pieces.split(words)
        usable = np.flatnonzero(lengths_of(split[1]))
        sizes = word_sizes(words, self._pieces.classes)
        return Entries(usable, lambda out: _sum_pieces(split, usable, self._arrays, out), sizes)
