"""Texts to token vectors. Each distinct token is looked up once, and kept in a bounded cache."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cosalign.core.arrays import Array, Floats, Strings, aligned
from cosalign.core.hashing import MISSING, HashMap, number_distinct
from cosalign.core.length import log_lengths, word_sizes
from cosalign.core.pooling import Pooling, empty_rows
from cosalign.core.tables import Table
from cosalign.core.tokens import Tokenizer, Tokens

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
        self.index, self.vectors = HashMap(capacity), aligned(capacity + 1, width)
        self.sizes, self.used = np.zeros(capacity + 1, np.float32), 1


class TableEmbedder:
    def __init__(self, tokenizer: Tokenizer, table: Table, cache_bytes: int = CACHE_BYTES) -> None:
        self.tokenizer, self.table = tokenizer, table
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
        with self._lock:
            start = cache.used
            if start + len(positions) > len(cache.vectors):
                return False
            cache.used += len(positions)
        words = tokens.words(positions)
        vectors = self.table.lookup(words)
        cache.sizes[start : start + len(vectors)] = word_sizes(words, self.tokenizer.classes)
        cache.vectors[start : start + len(vectors)] = vectors
        added = np.where(empty_rows(vectors), 0, start + np.arange(len(vectors)))
        with self._lock:
            cache.index.put(tokens.hashes[positions], added)
        rows[missing] = added[numbers]
        return True
