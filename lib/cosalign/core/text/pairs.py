"""Two columns of text, row by row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array, Strings, Utf8, join_strings, string_buffers
from cosalign.core.runtime.hashing import combine, hash_strings
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.tokens import Tokenizer

Langs = tuple[str, str]
LENGTH_PADDING = 10.0  # characters that are added to a length, since short texts vary most


@dataclass(frozen=True)
class Pairs:
    left: Strings
    right: Strings

    def __len__(self) -> int:
        return len(self.left)

    def take(self, rows: Array) -> Pairs:
        return Pairs(self.left.take(rows), self.right.take(rows))

    def hashes(self) -> Array:
        return combine(hash_strings(self.left), hash_strings(self.right))

    def __getitem__(self, span: slice) -> Pairs:
        return Pairs(self.left[span], self.right[span])

    def where(self, mask: Array) -> Pairs:
        return self if mask.all() else Pairs(self.left.filter(mask), self.right.filter(mask))

    @property
    def sides(self) -> tuple[Strings, Strings]:
        return self.left, self.right

    def swapped(self) -> Pairs:
        return Pairs(self.right, self.left)

    @classmethod
    def of(cls, rows: Sequence[tuple[str, str]]) -> Pairs:
        left = pa.array([row[0] for row in rows], pa.large_string())
        right = pa.array([row[1] for row in rows], pa.large_string())
        return cls(left, right)

    @classmethod
    def join(cls, parts: Sequence[Pairs]) -> Pairs:
        return cls(join_strings([part.left for part in parts]), join_strings([part.right for part in parts]))


@dataclass(frozen=True)
class KeyedPairs:
    """Pairs with a key of each side that ignores case, spaces and punctuation."""

    pairs: Pairs
    left_keys: Array
    right_keys: Array

    @classmethod
    def of(cls, pairs: Pairs, tokenizer: Tokenizer) -> KeyedPairs:
        return cls(pairs, tokenizer.keys(pairs.left), tokenizer.keys(pairs.right))

    @classmethod
    def join(cls, parts: Sequence[KeyedPairs]) -> KeyedPairs:
        left_keys = np.concatenate([part.left_keys for part in parts])
        right_keys = np.concatenate([part.right_keys for part in parts])
        return cls(Pairs.join([part.pairs for part in parts]), left_keys, right_keys)

    def __len__(self) -> int:
        return len(self.left_keys)

    @property
    def keys(self) -> Array:
        return pair_keys(self.left_keys, self.right_keys)

    def take(self, rows: Array) -> KeyedPairs:
        return KeyedPairs(self.pairs.take(rows), self.left_keys[rows], self.right_keys[rows])

    def where(self, mask: Array) -> KeyedPairs:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def head(self, count: int) -> KeyedPairs:
        return self if count >= len(self) else self.take(np.arange(count))

    def without_sentences(self, keys: Array) -> KeyedPairs:
        return self.where(~np.isin(self.left_keys, keys) & ~np.isin(self.right_keys, keys)) if len(keys) else self

    def distinct(self) -> KeyedPairs:
        """In the order of their keys. A pair and its swapped copy both stay, side by side."""
        keys = self.keys
        # Which spelling of a repeated pair stays must not depend on the order in which they came.
        order = np.lexsort((self.pairs.hashes(), self.left_keys, keys))
        is_first = np.ones(len(order), np.bool_)
        is_first[1:] = (np.diff(keys[order]) != 0) | (np.diff(self.left_keys[order]) != 0)
        return self.take(order[is_first])


def pair_keys(first: Array, second: Array) -> Array:
    """The same for a pair either way round."""
    return combine(np.minimum(first, second), np.maximum(first, second))


def characters(texts: Strings | Utf8) -> Array:
    return _count_characters(*string_buffers(texts))


def padded_lengths(texts: Strings) -> Array:
    return characters(texts) + LENGTH_PADDING


@kernel
def _count_characters(data: Array, bounds: Array) -> Array:
    out = np.zeros(len(bounds) - 1, np.int64)
    for row in range(len(out)):
        count = 0
        for i in range(bounds[row], bounds[row + 1]):
            count += data[np.uint64(i)] & 0xC0 != 0x80
        out[row] = count
    return out


def log_ratios(pairs: Pairs) -> Array:
    """How much longer each left side is."""
    return np.asarray(np.log(padded_lengths(pairs.left) / padded_lengths(pairs.right)))
