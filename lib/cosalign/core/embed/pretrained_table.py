"""A table of pretrained word vectors."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from cosalign.core.embed.table import Entries, Table
from cosalign.core.runtime.arrays import Array, Floats, Strings, frozen, make_strings, string_buffers
from cosalign.core.runtime.hashing import MISSING, SortedKeys, hash_strings
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.folding import fold, lower, normalise, rewrite


@kernel
def add_ngrams(
    out: Array, rows_so_far: int, data: Array, bounds: Array, buckets: Array, shortest: int, longest: int
) -> None:
    """Average each row of `out` (the sum of `rows_so_far` rows) with its n-grams' rows, hashed as fastText does."""
    for word in range(len(out)):
        size = bounds[word + 1] - bounds[word] + 2
        text = np.empty(size, np.uint8)
        text[0] = 60
        text[-1] = 62
        text[1:-1] = data[bounds[word] : bounds[word + 1]]
        count = rows_so_far
        for first in range(size):
            if text[first] & 0xC0 == 0x80:
                continue
            state = 2166136261
            at = first
            length = 0
            while at < size and length < longest:
                while True:
                    byte = int(text[at])
                    state = ((state ^ (byte | 0xFFFFFF00 if byte > 127 else byte)) * 16777619) & 0xFFFFFFFF
                    at += 1
                    if at == size or text[at] & 0xC0 != 0x80:
                        break
                length += 1
                if length >= shortest and not (length == 1 and (first == 0 or at == size)):
                    row = buckets[state % len(buckets)]
                    for j in range(len(row)):
                        out[word, j] += row[j]
                    count += 1
        for j in range(out.shape[1]):
            out[word, j] /= max(count, 1)


_DIGITS_AS_HASHES = str.maketrans("0123456789", "#" * 10)


class PretrainedTable(Table):
    """Rows for listed words, and fastText's n-gram rows for the others if the file had them."""

    def __init__(self, arrays: Mapping[str, Array], ngrams: tuple[int, int] = (0, 0), exact: bool = False) -> None:
        self.vectors = arrays["vectors"]
        self._arrays = arrays
        self._ngrams = ngrams
        self._exact = exact
        self._keys = SortedKeys(arrays["keys"])
        self._aliases = SortedKeys(arrays["alias_keys"])

    @property
    def width(self) -> int:
        return int(self.vectors.shape[1])

    @property
    def words(self) -> Strings:
        return make_strings(self._arrays["words"], self._arrays["word_offsets"])

    def _rows(self, words: Strings, alias: bool = False) -> Array:
        rows = (self._aliases if alias else self._keys).find(hash_strings(words))
        rows[rows >= 0] = self._arrays["alias_rows" if alias else "rows"][rows[rows >= 0]]
        return rows

    def find(self, words: Strings) -> Array:
        """Each word's row, or -1. Unless exact: then in lower case, in any case, and with digits as `#`."""
        if self._exact:
            return self._rows(words)
        words = normalise(words)
        rows = self._rows(words)
        retries: tuple[Callable[[Strings], Array], ...] = (
            lambda rest: self._rows(lower(rest)),
            lambda rest: self._rows(fold(rest), alias=True),
            lambda rest: self._rows(rewrite(rest, lambda text: text.translate(_DIGITS_AS_HASHES))),
        )
        for retry in retries:
            if len(missing := np.flatnonzero(rows == MISSING)):
                rows[missing] = retry(words.take(missing))
        return rows

    def lists(self, words: Strings) -> Array:
        return np.asarray(self.find(words) != MISSING)

    def entries(self, words: Strings) -> Entries:
        return Entries.of(self.lookup(words))

    def lookup(self, words: Strings) -> Floats:
        rows = self.find(words)
        listed = rows != MISSING
        out = np.zeros((len(rows), self.width), np.float32)
        out[listed] = self.vectors[rows[listed]]
        if self._ngrams[1] and not listed.all():
            rest = words.filter(pa.array(~listed))
            buffers = string_buffers(rest if self._exact else normalise(rest))
            guessed = out[~listed]
            add_ngrams(guessed, 0, *buffers, frozen(self._arrays["subwords"]), *self._ngrams)
            out[~listed] = guessed
        return out
