"""Texts to token vectors. Each distinct token is looked up once, and kept in a bounded cache."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cosalign.core.embed.length import log_lengths
from cosalign.core.embed.pooling import Pooling
from cosalign.core.embed.table import Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, Utf8, aligned, frozen, owners_of
from cosalign.core.runtime.hashing import MISSING, HashMap, number_distinct
from cosalign.core.runtime.jit import bare_kernel, kernel
from cosalign.core.runtime.threads import ForkSafeLock
from cosalign.core.text.tokens import Tokens, gather_bytes

CACHE_BYTES = 256 << 20


class RowNotes:
    """Numbers that kernels work out from a cached vector when they first need them. NaN stands for not yet."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._notes: dict[Hashable, Floats] = {}

    def get(self, name: Hashable) -> Floats:
        if name not in self._notes:
            self._notes[name] = np.full(self._rows, np.nan, np.float32)
        return self._notes[name]


@dataclass(frozen=True)
class TokenVectors:
    """Text `i` is `vectors[rows[offsets[i] : offsets[i + 1]]]`. Row 0 stands for a token with no vector."""

    vectors: Array  # float32, or int8
    rows: Array
    offsets: Array
    sizes: Array | None = None  # of each row's word
    ends: Array | None = None  # where the tokens are a transformer's own: the byte of the text at which each ends
    notes: RowNotes | None = None  # that last as long as the vectors
    scales: Floats | None = None  # what each int8 row is multiplied by

    def rows_for(self, tokens: Tokens) -> Array:
        """A row for each of our own tokens. Of a transformer's pieces, a token takes that in which it starts."""
        if self.ends is None or not len(tokens.starts):
            return self.rows[: len(tokens.starts)]
        pieces = np.searchsorted(self.ends, tokens.starts - tokens.origin, side="right")
        is_in_text = pieces < self.offsets[1:][owners_of(tokens.offsets)]
        return np.where(is_in_text, np.append(self.rows, 0)[pieces], 0).astype(np.int32)

    def log_lengths(self) -> Array:
        return log_lengths(np.asarray(self.sizes), self.rows, self.offsets)

    def pool(self, pooling: Pooling, out: Floats | None = None, unit: bool = False) -> Floats:
        return pooling.apply(self.vectors, self.rows, self.offsets, out, unit, self.scales)


class Embedder(Protocol):
    @property
    def width(self) -> int: ...

    def embed(self, texts: Strings, tokens: Tokens) -> TokenVectors:
        """`tokens` are those of `texts`."""


@dataclass(frozen=True)
class Analysis:
    """Texts in one language, ready to be compared with those of another."""

    tokens: Tokens
    vectors: Floats  # of the sentences
    words: Sequence[TokenVectors]  # from each source of words, in the space that the languages share
    weights: Sequence[float]  # of the sources


@kernel
def _new_words(rows: Array, hashes: Array, data: Array, starts: Array, stops: Array) -> tuple[Array, Array, Array]:
    """The hashes, bytes and offsets of the distinct tokens whose row is missing. The nth one's row becomes -1 - n."""
    missing = np.empty(len(rows) + 1, np.uint32)
    keys = np.empty(len(rows) + 1, np.uint64)
    count = np.uint64(0)
    for token in range(len(rows)):
        missing[count] = token
        keys[count] = hashes[token]
        count += np.uint64(rows[token] == MISSING)
    numbers, firsts = number_distinct(keys[:count])
    for i in range(len(numbers)):
        rows[missing[i]] = -1 - numbers[i]
    positions = missing[firsts]
    word_data, bounds = gather_bytes(data, starts[positions], stops[positions])
    return hashes[positions], word_data, bounds


@bare_kernel
def _give_rows(usable: Array, first_row: int, added: Array, rows: Array) -> None:
    """To the new words that have a vector, in `added`; and then to their tokens."""
    for i in range(len(usable)):
        added[usable[i]] = first_row + i
    for token in range(len(rows)):
        if rows[token] < 0:
            rows[token] = added[-1 - rows[token]]


class _Generation:
    """Rows are only ever added, so readers need no lock; a full cache is replaced, not emptied."""

    def __init__(self, capacity: int, table: Table) -> None:
        self.room = 2 * capacity  # for tokens: those with no vector need no row
        self.index = HashMap()
        self.vectors = aligned(capacity + 1, table.width, table.row_type)
        self.scales = np.zeros(capacity + 1, np.float32) if table.row_type is np.int8 else None
        self.sizes = np.zeros(capacity + 1, np.float32)
        self.notes = RowNotes(capacity + 1)
        self.rows_used = 1


class TableEmbedder:
    def __init__(self, table: Table, cache_bytes: int = CACHE_BYTES) -> None:
        self.table = table
        self._capacity = min(1 << 19, max(1, cache_bytes // (np.dtype(table.row_type).itemsize * table.width)))
        self._cache = _Generation(self._capacity, table)
        self._lock = ForkSafeLock()

    @property
    def width(self) -> int:
        return self.table.width

    def embed(self, texts: Strings, tokens: Tokens) -> TokenVectors:
        return self.resolve(tokens)

    def resolve(self, tokens: Tokens) -> TokenVectors:
        cache = self._cache
        rows, missing = cache.index.get(tokens.hashes)
        if missing and not self._fill(cache, tokens, rows):
            # Filled before other threads see it, so that there is room for all of this batch.
            cache = _Generation(max(self._capacity, len(number_distinct(tokens.hashes)[1])), self.table)
            rows[:] = MISSING
            self._fill(cache, tokens, rows)
            self._cache = cache
        return TokenVectors(cache.vectors, rows, tokens.offsets, cache.sizes, notes=cache.notes, scales=cache.scales)

    def _fill(self, cache: _Generation, tokens: Tokens, rows: Array) -> bool:
        """Look up the tokens whose rows are missing, unless the cache has no room for them."""
        hashes, data, bounds = _new_words(rows, tokens.hashes, tokens.data, tokens.starts, tokens.stops)
        entries = self.table.entries_of_utf8(Utf8(frozen(data), bounds))
        with self._lock:
            reserved = slice(cache.rows_used, cache.rows_used + len(entries.usable))
            if reserved.stop > len(cache.vectors) or len(hashes) > cache.room:
                return False
            cache.rows_used = reserved.stop
            cache.room -= len(hashes)
        scales = entries.write(cache.vectors[reserved])
        if cache.scales is not None:
            cache.scales[reserved] = scales
        if entries.sizes is not None:
            cache.sizes[reserved] = entries.sizes[entries.usable]
        added = np.zeros(len(hashes), np.int32)
        _give_rows(entries.usable, reserved.start, added, rows)
        with self._lock:
            cache.index.put(hashes, added)
        return True
