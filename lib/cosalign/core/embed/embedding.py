"""Texts to token vectors. Each distinct token is looked up once, and kept in a bounded cache."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cosalign.core.embed.length import log_lengths, word_sizes
from cosalign.core.embed.pooling import Pooling, empty_rows
from cosalign.core.embed.tables import LearnedTable, Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, aligned
from cosalign.core.runtime.hashing import MISSING, HashMap, number_distinct
from cosalign.core.text.characters import fold
from cosalign.core.text.tokens import Tokenizer, Tokens

CACHE_BYTES = 256 << 20


@dataclass(frozen=True)
class Embedded:
    """Text `i` is `vectors[rows[offsets[i] : offsets[i + 1]]]`. Row 0 stands for a token with no vector."""

    vectors: Floats
    rows: Array
    offsets: Array
    sizes: Array | None = None  # of each row's word

    def log_lengths(self) -> Array:
        return log_lengths(np.asarray(self.sizes), self.rows, self.offsets)

    def pool(self, pooling: Pooling, out: Floats | None = None, unit: bool = False) -> Floats:
        return pooling.apply(self.vectors, self.rows, self.offsets, out, unit)


class Embedder(Protocol):
    @property
    def width(self) -> int: ...

    def embed(self, texts: Strings) -> Embedded: ...


class _Generation:
    """Rows are only ever added, so readers need no lock; a full cache is replaced, not emptied."""

    def __init__(self, capacity: int, width: int) -> None:
        self.room = 2 * capacity - 1  # for tokens: those with no vector need no row
        self.index = HashMap(self.room)
        self.vectors = aligned(capacity + 1, width)
        self.sizes = np.zeros(capacity + 1, np.float32)
        self.rows_used = 1


class TableEmbedder:
    def __init__(self, tokenizer: Tokenizer, table: Table, cache_bytes: int = CACHE_BYTES) -> None:
        self.tokenizer = tokenizer
        self.table = table
        self._capacity = min(1 << 19, max(1, cache_bytes // (4 * table.width)))
        self._cache = _Generation(self._capacity, table.width)
        self._lock = threading.Lock()

    @property
    def width(self) -> int:
        return self.table.width

    def embed(self, texts: Strings) -> Embedded:
        return self.resolve(self.tokenizer.scan(texts))

    def resolve(self, tokens: Tokens) -> Embedded:
        cache = self._cache
        rows = cache.index.get(tokens.hashes)
        if len(rows) and rows.min() == MISSING and not self._fill(cache, tokens, rows):
            # Filled before other threads see it, so that there is room for all of this batch.
            cache = _Generation(max(self._capacity, len(number_distinct(tokens.hashes)[1])), self.width)
            rows[:] = MISSING
            self._fill(cache, tokens, rows)
            self._cache = cache
        return Embedded(cache.vectors, rows, tokens.offsets, cache.sizes)

    def _fill(self, cache: _Generation, tokens: Tokens, rows: Array) -> bool:
        """Look up the tokens whose rows are missing, unless the cache has no room for them."""
        missing = np.flatnonzero(rows == MISSING)
        numbers, firsts = number_distinct(tokens.hashes[missing])
        positions = missing[firsts]
        words = tokens.words(positions)
        if isinstance(self.table, LearnedTable):
            words = fold(words)
            vectors = self.table.lookup_folded(words)
            sizes = word_sizes(words, self.tokenizer.classes)
        else:
            vectors = self.table.lookup(words)
            sizes = np.zeros(len(words), np.float32)
        usable = np.flatnonzero(~empty_rows(vectors))
        with self._lock:
            start = cache.rows_used
            if start + len(usable) > len(cache.vectors) or len(words) > cache.room:
                return False
            cache.rows_used = start + len(usable)
            cache.room = cache.room - len(words)
        own = slice(start, start + len(usable))
        added = np.zeros(len(words), np.int32)
        np.take(vectors, usable, axis=0, out=cache.vectors[own], mode="clip")
        cache.sizes[own] = sizes[usable]
        added[usable] = np.arange(own.start, own.stop)
        with self._lock:
            cache.index.put(tokens.hashes[positions], added)
        rows[missing] = added[numbers]
        return True
