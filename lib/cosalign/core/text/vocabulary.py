"""Word counts that add up over partitions, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array, Strings
from cosalign.core.runtime.hashing import hash_strings, number_distinct
from cosalign.core.text.tokens import Tokenizer

MAX_WORDS = 500_000


@dataclass(frozen=True)
class Vocabulary:
    words: Strings
    counts: Array

    def __len__(self) -> int:
        return len(self.counts)

    @classmethod
    def count(cls, tokenizer: Tokenizer, texts: Strings) -> Vocabulary:
        """Tokens as they are spelled."""
        tokens = tokenizer.scan(texts)
        numbers, firsts = number_distinct(tokens.hashes)
        return cls(tokens.words(firsts), np.bincount(numbers, minlength=len(firsts)))

    @classmethod
    def merge(cls, parts: Sequence[Vocabulary], most: int = 2 * MAX_WORDS) -> Vocabulary:
        """Equal words added up, commonest first. Past `most` words, the rarest are forgotten."""
        words = pa.concat_arrays([part.words.cast(pa.large_string()) for part in parts])
        hashes = hash_strings(words)
        numbers, firsts = number_distinct(hashes)
        counts = np.bincount(numbers, np.concatenate([part.counts for part in parts]), len(firsts)).astype(np.int64)
        order = np.lexsort((hashes[firsts], -counts))[:most]
        return cls(words.take(firsts[order]), counts[order])


class Tally:
    """Merges now and then, so that the work stays linear."""

    def __init__(self) -> None:
        self._parts: list[Vocabulary] = []

    def add(self, vocabulary: Vocabulary) -> None:
        self._parts.append(vocabulary)
        if sum(map(len, self._parts[1:])) > max(len(self._parts[0]), 200_000):
            self._parts = [self.total()]

    def total(self) -> Vocabulary:
        return Vocabulary.merge(self._parts)
