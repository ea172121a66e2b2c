"""Texts to token vectors. Each distinct token is looked up once, and kept in a bounded cache."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cosalign.core.embed.length import log_lengths
from cosalign.core.embed.pooling import Pooling
from cosalign.core.embed.table import Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, aligned, owners_of
from cosalign.core.runtime.hashing import MISSING, HashMap, number_distinct
from cosalign.core.runtime.threads import ForkSafeLock
from cosalign.core.text.tokens import Tokens

CACHE_BYTES = 256 << 20


@dataclass(frozen=True)
class TokenVectors:
    """Text `i` is `vectors[rows[offsets[i] : offsets[i + 1]]]`. Row 0 stands for a token with no vector."""

    vectors: Floats
    rows: Array
    offsets: Array
    sizes: Array | None = None  # of each row's word
    ends: Array | None = None  # where the tokens are a transformer's own: the byte of the text at which each ends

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
        return pooling.apply(self.vectors, self.rows, self.offsets, out, unit)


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


class _Generation:
    """Rows are only ever added, so readers need no lock; a full cache is replaced, not emptied."""

    def __init__(self, capacity: int, width: int) -> None:
        self.room = 2 * capacity - 1  # for tokens: those with no vector need no row
        self.index = HashMap(self.room)
        self.vectors = aligned(capacity + 1, width)
        self.sizes = np.zeros(capacity + 1, np.float32)
        self.rows_used = 1


class TableEmbedder:
    def __init__(self, table: Table, cache_bytes: int = CACHE_BYTES) -> None:
        self.table = table
        self._capacity = min(1 << 19, max(1, cache_bytes // (4 * table.width)))
        self._cache = _Generation(self._capacity, table.width)
        self._lock = ForkSafeLock()

    @property
    def width(self) -> int:
        return self.table.width

    def embed(self, texts: Strings, tokens: Tokens) -> TokenVectors:
        return self.resolve(tokens)

    def resolve(self, tokens: Tokens) -> TokenVectors:
        cache = self._cache
        rows = cache.index.get(tokens.hashes)
        if len(rows) and rows.min() == MISSING and not self._fill(cache, tokens, rows):
            # Filled before other threads see it, so that there is room for all of this batch.
            cache = _Generation(max(self._capacity, len(number_distinct(tokens.hashes)[1])), self.width)
            rows[:] = MISSING
            self._fill(cache, tokens, rows)
            self._cache = cache
        return TokenVectors(cache.vectors, rows, tokens.offsets, cache.sizes)

    def _fill(self, cache: _Generation, tokens: Tokens, rows: Array) -> bool:
        """Look up the tokens whose rows are missing, unless the cache has no room for them."""
        missing = np.flatnonzero(rows == MISSING)
        numbers, firsts = number_distinct(tokens.hashes[missing])
        positions = missing[firsts]
        entries = self.table.entries(tokens.words(positions))
        with self._lock:
            reserved = slice(cache.rows_used, cache.rows_used + len(entries.usable))
            if reserved.stop > len(cache.vectors) or len(positions) > cache.room:
                return False
            cache.rows_used = reserved.stop
            cache.room -= len(positions)
        entries.write(cache.vectors[reserved])
        if entries.sizes is not None:
            cache.sizes[reserved] = entries.sizes[entries.usable]
        added = np.zeros(len(positions), np.int32)
        added[entries.usable] = np.arange(reserved.start, reserved.stop)
        with self._lock:
            cache.index.put(tokens.hashes[positions], added)
        rows[missing] = added[numbers]
        return True
