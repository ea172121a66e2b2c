"""Given word vectors, whose pooled sentences a map takes into the pivot's space: from files, or from a transformer."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from cosalign.core.embed.embedding import CACHE_BYTES, Embedder, TableEmbedder, TokenVectors
from cosalign.core.embed.maps import Map
from cosalign.core.embed.pooling import make_unit
from cosalign.core.embed.pretrained_table import PretrainedTable
from cosalign.core.embed.table import Table
from cosalign.core.runtime.arrays import Floats
from cosalign.core.runtime.hashing import number_distinct
from cosalign.core.text.tokens import Tokenizer
from cosalign.errors import InputError
from cosalign.formats.store.blobs import Blob, arrays_of, blobs_under, prefixed
from cosalign.formats.vectors.table import StoredTable
from cosalign.formats.vectors.transformer import TransformerEmbedder, pin
from cosalign.model.spec import ModelSpec
from cosalign.model.words.source import OnDemand, Stored, WordSource


class MappedWords(WordSource):
    @abstractmethod
    def width(self, lang: str) -> int:
        """Of the language's word vectors."""

    @property
    def dim(self) -> int:
        lang = self.spec.langs[0]
        matrix = self.map(lang).matrix
        return self.width(lang) * self.spec.pooling.coefficients if matrix is None else int(matrix.shape[1])

    def map(self, lang: str) -> Map:
        return Map(**arrays_of(self._blobs("map", lang)))

    def with_maps(self, maps: Mapping[str, Map]) -> Self:
        blobs: dict[str, Blob] = {}
        for lang, fitted in maps.items():
            arrays = {name: Blob.of(array) for name, array in vars(fitted).items() if array is not None}
            blobs |= prefixed(self.spec.group("map", lang), arrays)
        mapped = self.with_blobs(blobs)
        mapped._embedders = self._embedders  # a transformer is slow to load
        return mapped

    @cached_property
    def _embedders(self) -> OnDemand:
        return OnDemand()

    def sentence_vectors(self, words: TokenVectors, lang: str, out: Floats | None = None) -> Floats:
        fitted = self.map(lang)
        if fitted.matrix is None:
            return words.pool(self.spec.pooling, out, unit=True)
        out = fitted.apply(words.pool(self.spec.pooling, unit=fitted.shift is not None), out)
        make_unit(out)
        return out

    def shared_words(self, words: TokenVectors, lang: str) -> TokenVectors:
        """The map's first block takes a word to the shared space, as it would a sentence of that one word."""
        matrix = self.map(lang).matrix
        if matrix is None:
            return words
        # Under the paper's recipe, single words are compared in the pivot's own space.
        width = min(self.dim, self.width(self.spec.pivot))
        rows = np.append(0, words.rows)
        numbers, firsts = number_distinct(rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))
        mapped = words.vectors[rows[firsts]] @ matrix[: self.width(lang), :width]
        return replace(words, vectors=mapped, rows=numbers[1:], sizes=None, notes=None)


class PretrainedWords(MappedWords):
    kind = "pretrained"

    @classmethod
    def of(cls, spec: ModelSpec, tokenizer: Tokenizer, tables: Mapping[str, StoredTable]) -> PretrainedWords:
        blobs: dict[str, Blob] = {}
        for lang in spec.langs:
            blobs |= prefixed(spec.group("table", lang), tables[lang].blobs)
        return cls(spec, tokenizer, Stored({"ngrams": [tables[lang].manifest["ngrams"] for lang in spec.langs]}, blobs))

    def with_table(self, lang: str, table: StoredTable) -> PretrainedWords:
        """For the last of the spec's languages."""
        settings = {"ngrams": [*self.stored.settings["ngrams"], table.manifest["ngrams"]]}
        blobs = {**self.stored.blobs, **prefixed(self.spec.group("table", lang), table.blobs)}
        return PretrainedWords(self.spec, self.tokenizer, Stored(settings, blobs))

    def stored_table(self, lang: str) -> StoredTable:
        ngrams = self.stored.settings["ngrams"][self.spec.langs.index(lang)]
        return StoredTable({"ngrams": ngrams}, self._blobs("table", lang))

    def width(self, lang: str) -> int:
        return int(self._blobs("table", lang)["vectors"].array.shape[1])

    def table(self, lang: str) -> PretrainedTable:
        return self.stored_table(lang).open(exact=self.spec.recipe == "paper")

    def embedder(self, lang: str) -> Embedder:
        return self._embedders.get(lang, lambda: TableEmbedder(self.table(lang), CACHE_BYTES // len(self.spec.langs)))


class TransformerWords(MappedWords):
    kind = "transformer"
    cost = 1000
    has_own_threads = True

    @classmethod
    def of(cls, spec: ModelSpec, tokenizer: Tokenizer, name: str, layer: int | None) -> TransformerWords:
        pinned, files = pin(name, layer)
        return cls(spec, tokenizer, Stored({"transformer": pinned}, prefixed("transformer", files)))

    def width(self, lang: str) -> int:
        return int(self.stored.settings["transformer"]["width"])

    def table(self, lang: str) -> Table:
        raise InputError("a transformer has no table of words")

    def embedder(self, lang: str) -> Embedder:
        files = arrays_of(blobs_under("transformer", self.stored.blobs))
        return self._embedders.get(None, lambda: TransformerEmbedder(self.stored.settings["transformer"], files))
