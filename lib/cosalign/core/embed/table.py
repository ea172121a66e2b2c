"""What any table of words can do."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cosalign.core.embed.pooling import empty_rows, make_unit
from cosalign.core.runtime.arrays import Array, Floats, Strings, Utf8, make_strings, string_buffers


@dataclass(frozen=True)
class Entries:
    """Words that were found, before their vectors are made, so that these can be written where they will stay."""

    usable: Array  # the positions of the words that have a vector
    write: Callable[[Array], Floats | None]  # fills a row for each of those; of int8 rows, returns the scales
    sizes: Array | None = None  # of all the words, in characters

    @classmethod
    def of(cls, vectors: Floats) -> Entries:
        usable = np.flatnonzero(~empty_rows(vectors))
        return cls(usable, lambda out: np.copyto(out, vectors[usable]))


class Table(ABC):
    row_type: ClassVar[type[np.generic]] = np.float32  # of the rows that `entries` writes

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def entries(self, words: Strings) -> Entries: ...

    def entries_of_utf8(self, words: Utf8) -> Entries:
        """What the cache of words calls: for a few words, making an Arrow array would be much of the cost."""
        return self.entries(make_strings(*words))

    @abstractmethod
    def lists(self, words: Strings) -> Array:
        """Which words have a row of their own."""

    def lookup(self, words: Strings) -> Floats:
        """A vector for each word; zero if there is none."""
        entries = self.entries(words)
        usable = np.empty((len(entries.usable), self.width), self.row_type)
        scales = entries.write(usable)
        vectors = np.zeros((len(words), self.width), np.float32)
        vectors[entries.usable] = usable if scales is None else usable * scales[:, None]
        return vectors


class Utf8Table(Table):
    """A table whose kernels work on the words' bytes."""

    @abstractmethod
    def entries_of_utf8(self, words: Utf8) -> Entries: ...

    def entries(self, words: Strings) -> Entries:
        return self.entries_of_utf8(string_buffers(words))


class JoinedTable(Table):
    """Several tables' vectors side by side, so that a cosine is the weighted sum of theirs."""

    def __init__(self, tables: Sequence[Table], weights: Sequence[float]) -> None:
        self._tables = tables
        self._weights = weights

    @property
    def width(self) -> int:
        return sum(table.width for table in self._tables)

    def lists(self, words: Strings) -> Array:
        return np.asarray(np.logical_or.reduce([table.lists(words) for table in self._tables]))

    def entries(self, words: Strings) -> Entries:
        parts = []
        for table, weight in zip(self._tables, self._weights, strict=True):
            vectors = table.lookup(words)
            make_unit(vectors)
            parts.append(vectors * np.float32(math.sqrt(weight)))
        return Entries.of(np.hstack(parts))
