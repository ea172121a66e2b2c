"""A neural encoder's token table as word vectors: a word is the weighted sum of its pieces' rows."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cosalign.core.embed.embedding import TableEmbedder, TokenVectors
from cosalign.core.embed.length import word_sizes
from cosalign.core.embed.table import Entries, Utf8Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, Utf8, frozen, lengths_of, spans, string_buffers
from cosalign.core.runtime.hashing import (
    BASIS,
    SortedKeys,
    absorb,
    fetch_bucket,
    fetch_key,
    finish,
    hash_range,
    hash_strings,
    number_distinct,
    position_of,
)
from cosalign.core.runtime.jit import bare_kernel, inlined, kernel
from cosalign.core.runtime.simd import prefetch
from cosalign.core.text.characters import IDEOGRAPH, decode
from cosalign.core.text.folding import Rewriter, normalise
from cosalign.core.text.pairs import characters
from cosalign.core.text.tokens import Tokenizer, Tokens
from cosalign.core.text.vocabulary import Vocabulary

_LONGEST = 96  # bytes of a word that count
_CONTINUES = np.uint64(1)  # set in the key of a piece that does not start a word
_STARTING, _CONTINUING = (
    1,
    2,
)  # bytes that no token has, before a part of an unspaced run, which is looked up as it is spelled
_TOKENS_A_TEXT = 25
_IDF_POWER = 0.6
_FIRST_IDEOGRAPH = 0x3400

_lower = Rewriter(lambda text: unicodedata.normalize("NFKC", text).lower())
_without_accents = Rewriter(
    lambda text: unicodedata.normalize("NFD", text).translate(dict.fromkeys(range(0x300, 0x370)))
)
_without_marks = Rewriter(
    lambda text: "".join(char for char in unicodedata.normalize("NFD", text) if unicodedata.category(char) != "Mn")
)


def piece_keys(hashes: Array, continues: Array) -> Array:
    """From the hashes of the pieces' texts."""
    return np.asarray(hashes & ~_CONTINUES | continues.astype(np.uint64))


@inlined
def _longest_piece(data: Array, at: Any, stop: Any, is_first: bool, index: tuple[Array, Array], room: Array) -> Any:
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
    words: tuple[Array, Array],
    plain: tuple[Array, Array],
    classes: Array,
    index: tuple[Array, Array],
    out: tuple[Array, Array, Array],
) -> None:
    """The longest piece first, as WordPiece does. `out` is the pieces' rows, the words' offsets, and room."""
    pieces, offsets, room = out
    count = 0
    for word in range(len(offsets) - 1):
        marker = words[0][words[1][word]] if words[1][word + 1] > words[1][word] else 255
        is_marked = marker <= _CONTINUING
        data, bounds = words if is_marked else plain
        first = at = bounds[word] + is_marked
        stop = min(bounds[word + 1], at + _LONGEST)
        is_guess = not is_marked and at < stop and classes[decode(data, at, stop)[0]] >= IDEOGRAPH
        while at < stop:
            row, end = _longest_piece(data, at, stop, at == first and marker != _CONTINUING, index, room)
            # A run of unspaced characters is only a guess at a word, so it counts if it is one piece.
            if row >= 0 and (end == stop or not is_guess):
                pieces[count] = row
                count += 1
            at = stop if is_guess else end
        offsets[word + 1] = count


@kernel
def _are_marked(data: Array, bounds: Array) -> Array:
    out = np.zeros(len(bounds) - 1, np.bool_)
    for word in range(len(out)):
        out[word] = bounds[word + 1] > bounds[word] and data[bounds[word]] <= _CONTINUING
    return out


@kernel
def _any_unspaced(data: Array, starts: Array, stops: Array, classes: Array) -> bool:
    for token in range(len(starts)):
        at = starts[token]
        if data[at] >= 0xE0 and classes[decode(data, at, stops[token])[0]] >= IDEOGRAPH:
            return True
    return False


@inlined
def _joins(data: Array, at: int, stop: int, classes: Array, splits_ideographs: bool) -> bool:
    """Whether the character at `at` may share a piece with its neighbours, though it is a token of ours."""
    code = decode(data, at, stop)[0]
    return bool(classes[code] >= IDEOGRAPH and not (splits_ideographs and code >= _FIRST_IDEOGRAPH))


@bare_kernel
def _unspaced_pieces(
    tokens: tuple[Array, Array, Array, Array, Array],
    classes: Array,
    splits_ideographs: bool,
    index: tuple[Array, Array],
    room: Array,
) -> None:
    """Each piece of an unspaced run takes the place of a token that ends where it does, and the run's other tokens
    become empty. A marked piece is spelled in the free bytes after the last token."""
    data, hashes, starts, stops, offsets = tokens
    free = stops[len(stops) - 1]
    for text in range(len(offsets) - 1):
        last = offsets[text + 1]
        done = piece_end = run_end = np.int64(-1)
        marker = 0
        for token in range(offsets[text], last):
            first = starts[token]
            stop = stops[token]
            if token + 1 < last and stops[token + 1] == stop:
                first = stop
            elif _joins(data, first, stop, classes, splits_ideographs):
                if first >= piece_end:
                    marker = _CONTINUING if first == run_end else _STARTING
                    done = piece_end = first
                # A piece that ends before a combining mark is joined by the next.
                while piece_end < stop:
                    limit = min(stops[last - 1], piece_end + _LONGEST)
                    is_first = piece_end == done and marker == _STARTING
                    row, piece_end = _longest_piece(data, piece_end, limit, is_first, index, room)
                    if row < 0 and done == first:
                        marker = 0
                run_end = stop
                first = done if stop >= piece_end else stop
                if marker and first < stop:
                    data[free] = marker
                    for i in range(stop - first):
                        data[free + 1 + i] = data[first + i]
                    first, stop = free, free + 1 + stop - first
                    free = stop
            else:
                continue
            starts[token] = first
            stops[token] = stop
            hashes[token] = hash_range(data, first, stop)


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


def _as_tokens(words: Strings) -> Tokens:
    data, bounds = string_buffers(words)
    return Tokens(data, hash_strings(words), bounds[:-1], bounds[1:], np.arange(len(bounds)))


@dataclass(frozen=True)
class Pieces:
    """A base's rows, centred, of unit length, and turned so that the first columns say most."""

    keys: Array  # sorted
    rows: Array  # int8
    scales: Floats
    classes: Array
    is_lower_case: bool = False
    has_accents: bool = True
    has_marks: bool = True
    splits_ideographs: bool | None = None  # None if the base was prepared before this was asked

    @cached_property
    def _index(self) -> SortedKeys:
        return SortedKeys(self.keys)

    def split(self, words: Strings | Utf8) -> tuple[Array, Array]:
        plain = _lower.utf8(words) if self.is_lower_case else normalise.utf8(words)
        if not self.has_accents:
            plain = (_without_accents if self.has_marks else _without_marks).utf8(plain)
        spelled = string_buffers(words)
        pieces = np.empty(
            np.minimum(np.maximum(np.diff(plain.bounds), np.diff(spelled.bounds)), _LONGEST).sum(), np.int32
        )
        offsets = np.zeros(len(plain.bounds), np.int64)
        out = pieces, offsets, np.empty((_LONGEST, 2), np.uint64)
        _split(
            (frozen(spelled.data), frozen(spelled.bounds)),
            (frozen(plain.data), frozen(plain.bounds)),
            self.classes,
            self._index.arrays,
            out,
        )
        return pieces[: offsets[-1]], offsets

    def with_unspaced_pieces(self, tokens: Tokens) -> Tokens:
        """Our tokens have at most three characters of a script without spaces, and a base's pieces have more."""
        if self.splits_ideographs is None or not self.has_marks:
            return tokens
        if not _any_unspaced(tokens.data, tokens.starts, tokens.stops, self.classes):
            return tokens
        first = tokens.starts[0]
        spelled = tokens.data[first : tokens.stops[-1]]
        data = np.empty(2 * len(spelled) + len(tokens.starts), np.uint8)
        data[: len(spelled)] = spelled
        pieces = tokens.hashes.copy(), tokens.starts - first, tokens.stops - first, tokens.offsets
        room = np.empty((_LONGEST, 2), np.uint64)
        _unspaced_pieces((data, *pieces), self.classes, self.splits_ideographs, self._index.arrays, room)
        return Tokens(frozen(data), *pieces)

    def _counts(self, words: Strings, counts: Array) -> Array:
        pieces, offsets = self.split(words)
        return np.bincount(pieces, np.repeat(counts, np.diff(offsets)), len(self.keys))

    def _piece_counts(self, vocabulary: Vocabulary, tokenizer: Tokenizer) -> Array:
        """Those of unspaced runs are counted in the vocabulary's sample of texts, and scaled up."""
        tokens = tokenizer.scan(vocabulary.unspaced)
        is_sampled = tokenizer.classes_of(tokens) >= IDEOGRAPH
        if not is_sampled.any():
            return self._counts(vocabulary.words, vocabulary.counts)
        is_unspaced = tokenizer.classes_of(_as_tokens(vocabulary.words)) >= IDEOGRAPH
        scale = vocabulary.counts[is_unspaced].sum() / is_sampled.sum()
        sampled = self.with_unspaced_pieces(tokens).where(is_sampled)
        numbers, firsts = number_distinct(sampled.hashes)
        spaced = self._counts(vocabulary.words, vocabulary.counts * ~is_unspaced)
        return np.asarray(spaced + self._counts(sampled.words(firsts), scale * np.bincount(numbers)))

    def in_language(self, vocabulary: Vocabulary, tokenizer: Tokenizer) -> tuple[Array, Floats]:
        """Each piece's weight, from 0 to 255 by how rare it is in this text; and the weighted mean of the rows."""
        counts = self._piece_counts(vocabulary, tokenizer)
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
        self.pieces = pieces
        self._arrays = frozen(pieces.rows), frozen(pieces.scales), frozen(weights), frozen(mean)

    @property
    def width(self) -> int:
        return int(self.pieces.rows.shape[1])

    def lists(self, words: Strings) -> Array:
        return np.asarray(np.diff(self.pieces.split(words)[1]) == 1)

    def entries_of_utf8(self, words: Utf8) -> Entries:
        split = self.pieces.split(words)
        usable = np.flatnonzero(lengths_of(split[1]))
        sizes = word_sizes(words, self.pieces.classes)
        is_marked = _are_marked(*words)
        if is_marked.any():
            sizes[is_marked] = characters(words)[is_marked] - 1
        return Entries(usable, lambda out: _sum_pieces(split, usable, self._arrays, out), sizes)


class PieceEmbedder(TableEmbedder):
    """Scripts without spaces are cut into the base's own pieces."""

    table: PieceTable

    def embed(self, texts: Strings, tokens: Tokens) -> TokenVectors:
        return self.resolve(self.table.pieces.with_unspaced_pieces(tokens))
