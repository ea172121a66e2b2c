"""The tokeniser: UTF-8 bytes to token spans and hashes.

A token is a run of word characters or one other sign; combining marks stay with what they follow. In scripts written
without spaces, each character is a token, and so is each pair of them (each triple too, in the alphabetic ones).
Text is cut as it stands, and only distinct tokens are normalised later, which is far less work.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import (
    Array,
    Strings,
    Utf8,
    bounded_spans,
    make_strings,
    one_chunk,
    string_buffers,
)
from cosalign.core.runtime.hashing import BASIS, absorb, finish, fnv, hash_range, hash_strings, number_distinct
from cosalign.core.runtime.jit import bare_kernel, kernel
from cosalign.core.runtime.simd import choose
from cosalign.core.text.characters import IDEOGRAPH, MARK, SIGN, SPACE, UNSPACED, WORD, class_runs, decode, expand_runs
from cosalign.core.text.folding import fold

TOKENIZER_VERSION = 1

# Bit 8 * a + b: whether a character of class b, after a token of class a, starts anew.
_BOUNDARIES = np.uint64(sum(1 << 8 * a + b for a in range(6) for b in range(6) if b != MARK and not a == b == WORD))
_TOKEN_ENDS = _BOUNDARIES & ~np.uint64(0xFF << 8 * SPACE)


@bare_kernel
def _scan(data: Array, bounds: Array, classes: Array, by_bytes: Array, out: tuple[Array, Array, Array, Array]) -> None:
    """Word ends cannot be predicted, so there is no branch on them: each byte writes the token that would end there,
    and the count moves on only if one does."""
    hashes, starts, stops, offsets = out
    one = np.uint64(1)
    count = np.uint64(0)
    offsets[0] = 0
    for row in range(len(bounds) - 1):
        stop = bounds[row + 1]
        state = BASIS
        start = np.int64(0)
        current = np.int64(SPACE)
        previous = before_previous = run_end = np.int64(-1)
        i = bounds[row]
        while i <= stop:
            # The same step as below, for characters of one or two bytes, which are never unspaced.
            if current < IDEOGRAPH:
                while i + 1 < stop and data[np.uint64(i)] < 0xE0:
                    byte = np.uint64(data[np.uint64(i)])
                    kind = np.int64(by_bytes[byte << np.uint64(6) | np.uint64(data[np.uint64(i + 1)] & 0x3F)])
                    pair = np.uint64(8 * current + kind)
                    is_boundary = _BOUNDARIES >> pair & one == one
                    hashes[count] = state
                    starts[count] = start
                    stops[count] = i
                    count += _TOKEN_ENDS >> pair & one
                    state = absorb(choose(is_boundary, BASIS, state), byte)
                    start = choose(is_boundary, i, start)
                    current = choose(kind == MARK, current, kind)
                    i += 1
            byte = np.uint64(32)
            kind = np.int64(SPACE)
            if i < stop:
                byte = np.uint64(data[np.uint64(i)])
                if byte < 0xE0:
                    following = np.uint64(data[np.uint64(min(i + 1, stop - 1))] & 0x3F)
                    kind = np.int64(by_bytes[byte << np.uint64(6) | following])
                else:
                    kind = np.int64(classes[np.uint64(decode(data, i, stop)[0])])
            boundary = np.int64(_BOUNDARIES >> np.uint64(8 * current + kind) & one)
            if current >= IDEOGRAPH and boundary:
                if run_end != start:
                    previous = before_previous = np.int64(-1)
                if current == UNSPACED and before_previous >= 0:
                    hashes[count] = fnv(data, before_previous, i)
                    starts[count] = before_previous
                    stops[count] = i
                    count += one
                if previous >= 0:
                    hashes[count] = fnv(data, previous, i)
                    starts[count] = previous
                    stops[count] = i
                    count += one
                before_previous = previous
                previous = start
                run_end = np.int64(i)
            hashes[count] = state
            starts[count] = start
            stops[count] = i
            count += np.uint64(boundary & np.int64(current != SPACE))
            state = absorb(choose(boundary == 1, BASIS, state), byte)
            start = choose(boundary == 1, i, start)
            current = choose(boundary == 1, kind, current)
            i += 1
            # The rest of a long character changes nothing but the hash.
            if byte >= 0xE0 and i + 1 < stop and data[np.uint64(i)] >> 6 == data[np.uint64(i + 1)] >> 6 == 2:
                state = absorb(absorb(state, data[np.uint64(i)]), data[np.uint64(i + 1)])
                i += 2
        offsets[row + 1] = count
    for token in range(np.int64(count)):
        hashes[token] = finish(hashes[token])


@kernel
def gather_bytes(data: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """The bytes of these spans end to end, and their offsets."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        offsets[i + 1] = offsets[i] + stops[i] - starts[i]
    out = np.empty(offsets[-1], np.uint8)
    for i in range(len(starts)):
        for j in range(stops[i] - starts[i]):
            out[np.uint64(offsets[i] + j)] = data[np.uint64(starts[i] + j)]
    return out, offsets


@kernel
def _first_classes(data: Array, starts: Array, stops: Array, classes: Array) -> Array:
    out = np.empty(len(starts), np.uint8)
    for token in range(len(starts)):
        out[token] = classes[decode(data, starts[token], stops[token])[0]]
    return out


@bare_kernel
def _letter_hashes(data: Array, bounds: Array, classes: Array, out: Array) -> None:
    for row in range(len(out)):
        state = BASIS
        i = bounds[row]
        stop = bounds[row + 1]
        while i < stop:
            code, size = decode(data, i, stop)
            kind = classes[np.uint64(code)]
            state = choose((kind == SPACE) | (kind == SIGN), state, absorb(state, code))
            i += size
        out[row] = hash_range(data, bounds[row], stop) if state == BASIS else finish(state)


@dataclass(frozen=True)
class Tokens:
    """The tokens of some texts: text `i` has those from `offsets[i]` to `offsets[i + 1]`."""

    data: Array
    hashes: Array
    starts: Array
    stops: Array
    offsets: Array
    origin: int = 0  # the byte of `data` at which the first text starts

    def where(self, mask: Array) -> Tokens:
        return self.take(mask.nonzero()[0])

    def take(self, kept: Array) -> Tokens:
        """`kept` is positions in ascending order."""
        return self.chosen(kept, kept.searchsorted(self.offsets))

    def chosen(self, kept: Array | slice, offsets: Array) -> Tokens:
        """`offsets` cuts them into texts."""
        return Tokens(self.data, self.hashes[kept], self.starts[kept], self.stops[kept], offsets, self.origin)

    def is_run(self) -> Array:
        """In unspaced scripts, a run of characters ends where its last character does, and is no word of the text."""
        is_run = np.zeros(len(self.stops), np.bool_)
        np.equal(self.stops[:-1], self.stops[1:], out=is_run[:-1])
        return is_run

    def without_runs(self) -> Tokens:
        return self.where(~self.is_run())

    def words(self, positions: Array | slice = slice(None)) -> Strings:
        return make_strings(*gather_bytes(self.data, self.starts[positions], self.stops[positions]))

    def between(self, firsts: Array, lasts: Array) -> Strings:
        """The text from each first token to its last."""
        return make_strings(*gather_bytes(self.data, self.starts[firsts], self.stops[lasts]))


@dataclass(frozen=True)
class NumberedTexts:
    """Texts as numbers into their distinct words."""

    words: Strings
    ids: Array
    offsets: Array


class Tokenizer:
    def __init__(self, runs: Array | None = None) -> None:
        self.runs = class_runs() if runs is None else runs
        self.classes = expand_runs(self.runs)
        # By a character's first byte and the low bits of the next. Its later bytes join what they follow, as marks do.
        rest = np.full(0x40 * 0x40, MARK, np.uint8)
        self._by_bytes = np.concatenate([np.repeat(self.classes[:0x80], 0x40), rest, self.classes[:0x800]])

    def __reduce__(self) -> tuple[type[Tokenizer], tuple[Array]]:
        return Tokenizer, (np.array(self.runs),)

    def scan(self, texts: Strings | Utf8) -> Tokens:
        data, bounds = string_buffers(texts)
        most = int(bounds[-1] - bounds[0]) + 1  # a character yields no more tokens than it has bytes
        hashes = np.empty(most, np.uint64)
        starts = np.empty(most, np.int64)
        stops = np.empty(most, np.int64)
        offsets = np.empty(len(bounds), np.int64)
        _scan(data, bounds, self.classes, self._by_bytes, (hashes, starts, stops, offsets))
        count = offsets[-1]
        return Tokens(data, hashes[:count], starts[:count], stops[:count], offsets, int(bounds[0]))

    def number(self, texts: Strings) -> NumberedTexts:
        """The texts' folded words."""
        texts = one_chunk(texts)
        words = [pa.array([], pa.large_string())]
        ids = []
        offsets = [np.zeros(1, np.int64)]
        for span in bounded_spans(string_buffers(texts)[1], 1 << 16, 1 << 22):
            tokens = self.scan(texts[span])
            numbers, firsts = number_distinct(tokens.hashes)
            words.append(fold(tokens.words(firsts)))
            ids.append(numbers)
            offsets.append(tokens.offsets[1:] + offsets[-1][-1])
        spellings = pa.concat_arrays(words)
        merged, firsts = number_distinct(hash_strings(spellings))
        bases = np.cumsum([len(chunk) for chunk in words])
        renumbered = [merged[base:][numbers] for base, numbers in zip(bases, ids, strict=False)]
        return NumberedTexts(spellings.take(firsts), np.concatenate([merged[:0], *renumbered]), np.concatenate(offsets))

    def classes_of(self, tokens: Tokens) -> Array:
        """That of each token's first character."""
        return _first_classes(tokens.data, tokens.starts, tokens.stops, self.classes)

    def keys(self, texts: Strings) -> Array:
        """A hash of each text that ignores case, spaces and punctuation: equal keys are the same sentence."""
        keys = np.empty(len(texts), np.uint64)
        _letter_hashes(*string_buffers(pc.utf8_lower(texts)), self.classes, keys)
        return keys
