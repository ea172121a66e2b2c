"""One table for all languages, learned from parallel text."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cosalign.core.embed import length
from cosalign.core.embed.embedding import Embedder, TableEmbedder, TokenVectors
from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.length import add_lengths
from cosalign.core.runtime.arrays import Floats
from cosalign.core.text.tokens import Tokenizer
from cosalign.formats.store.blobs import Blob, prefixed
from cosalign.model.spec import ModelSpec
from cosalign.model.words.source import Stored, WordSource


class LearnedWords(WordSource):
    """A language that was added later has rows of its own, which lie over the shared ones."""

    kind = "learned"
    remembers_pairs = True

    @classmethod
    def of(cls, spec: ModelSpec, tokenizer: Tokenizer, table: LearnedTable) -> LearnedWords:
        return cls(spec, tokenizer, Stored({}, table_blobs("table", table)))

    @property
    def width(self) -> int:
        return int(self.stored.blobs["table.rows"].array.shape[1])

    @property
    def dim(self) -> int:
        return self.width * self.spec.pooling.coefficients

    @property
    def has_room_for_length(self) -> bool:
        return self.dim >= 8 * length.VALUES

    def _owner(self, lang: str) -> str | None:
        """The language, if it has rows of its own."""
        return lang if self._blobs("added", lang) else None

    def _open(self, owner: str | None) -> LearnedTable:
        shared = self.stored.blobs
        table = LearnedTable(shared["table.keys"].array, shared["table.rows"].array, self.tokenizer.classes)
        if owner is None:
            return table
        added = self._blobs("added", owner)
        return LearnedTable(added["keys"].array, added["rows"].array, self.tokenizer.classes, under=table)

    def table(self, lang: str) -> LearnedTable:
        owner = self._owner(lang)
        return self._on_demand.get(("table", owner), lambda: self._open(owner))

    def embedder(self, lang: str) -> Embedder:
        return self._on_demand.get(("embedder", self._owner(lang)), lambda: TableEmbedder(self.table(lang)))

    def length_offset(self, lang: str) -> float | None:
        """How much longer than the pivot's the language's sentences are, as a logarithm."""
        stored = self._blobs("length", lang)
        return float(stored["offset"].array[0]) if stored else None

    def with_length_offsets(self, offsets: Mapping[str, float]) -> LearnedWords:
        blobs = {f"{self.spec.group('length', lang)}.offset": Blob.of(np.array([offsets[lang]])) for lang in offsets}
        return self.with_blobs(blobs)

    def sentence_vectors(self, words: TokenVectors, lang: str, out: Floats | None = None) -> Floats:
        offset = self.length_offset(lang)
        if offset is None:
            return words.pool(self.spec.pooling, out, unit=True)
        out = words.pool(self.spec.pooling, out)
        add_lengths(out, words.log_lengths() - offset)
        return out


def table_blobs(prefix: str, table: LearnedTable) -> dict[str, Blob]:
    return prefixed(prefix, {"keys": Blob.of(table.keys), "rows": Blob.of(table.rows)})
