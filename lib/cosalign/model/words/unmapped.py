"""Word vectors that all languages share, so that a sentence needs no map. Its vector ends with its length."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

import numpy as np

from cosalign.core.embed import length
from cosalign.core.embed.embedding import TokenVectors
from cosalign.core.embed.length import add_lengths
from cosalign.core.runtime.arrays import Floats
from cosalign.formats.store.blobs import Blob
from cosalign.model.words.source import WordSource


class UnmappedWords(WordSource):
    @property
    def width(self) -> int:
        return int(self.stored.blobs["table.rows"].array.shape[1])

    @property
    def dim(self) -> int:
        return self.width * self.spec.pooling.coefficients

    @property
    def has_room_for_length(self) -> bool:
        return self.dim >= 8 * length.VALUES

    def length_offset(self, lang: str) -> float | None:
        """How much longer than the pivot's the language's sentences are, as a logarithm."""
        stored = self._blobs("length", lang)
        return float(stored["offset"].array[0]) if stored else None

    def with_length_offsets(self, offsets: Mapping[str, float]) -> Self:
        blobs = {f"{self.spec.group('length', lang)}.offset": Blob.of(np.array([offsets[lang]])) for lang in offsets}
        return self.with_blobs(blobs)

    def sentence_vectors(self, words: TokenVectors, lang: str, out: Floats | None = None) -> Floats:
        offset = self.length_offset(lang)
        if offset is None:
            return words.pool(self.spec.pooling, out, unit=True)
        out = words.pool(self.spec.pooling, out)
        add_lengths(out, words.log_lengths() - offset)
        return out
