"""Texts to sentence vectors, and to the word vectors that matching compares."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.core.embed.embedding import Analysis, TokenVectors
from cosalign.core.embed.pooling import join_unit
from cosalign.core.embed.table import JoinedTable, Table
from cosalign.core.match.matches import MatchWords
from cosalign.core.runtime.arrays import CHUNK_ROWS, Floats, Strings, chunks, one_chunk, spans
from cosalign.core.runtime.threads import ONE_THREAD, ThreadPool, thread_pool
from cosalign.core.text.tokens import Tokenizer, Tokens
from cosalign.errors import InputError
from cosalign.model.spec import ModelSpec
from cosalign.model.words.source import WordSource

_FEW_ROWS = 256


@dataclass(frozen=True)
class Encoder:
    """Several sources' vectors stand side by side, so that a cosine is the weighted sum of theirs."""

    spec: ModelSpec
    tokenizer: Tokenizer
    sources: tuple[WordSource, ...]
    weights: tuple[float, ...] = (1.0,)

    @classmethod
    def of(cls, source: WordSource) -> Encoder:
        return cls(source.spec, source.tokenizer, (source,))

    @property
    def langs(self) -> tuple[str, ...]:
        return self.spec.langs

    @property
    def kind(self) -> str:
        return " and ".join(source.kind for source in self.sources)

    @cached_property
    def dim(self) -> int:
        return sum(source.dim for source in self.sources)

    @property
    def cost(self) -> int:
        return max(source.cost for source in self.sources)

    def pool(self, rows: int, threads: int | None) -> AbstractContextManager[ThreadPool]:
        """Threads for so many rows. A few rows are not worth starting any."""
        if rows <= _FEW_ROWS or any(source.has_own_threads for source in self.sources):
            return nullcontext(ONE_THREAD)
        return thread_pool(threads)

    def _sentence_vectors(self, words: Sequence[TokenVectors], lang: str, out: Floats) -> None:
        if len(self.sources) == 1:
            self.sources[0].sentence_vectors(words[0], lang, out)
            return
        parts = [source.sentence_vectors(embedded, lang) for source, embedded in zip(self.sources, words, strict=True)]
        join_unit(tuple(parts), tuple(map(float, self.weights)), out)

    def _embed(self, texts: Strings, tokens: Tokens, lang: str) -> list[TokenVectors]:
        return [source.embedder(lang).embed(texts, tokens) for source in self.sources]

    def encode(self, texts: Strings | Sequence[Any], lang: str, threads: int | None = None) -> Floats:
        """float32 (texts, dim): of unit length, or zero for a text with no usable token."""
        out = np.empty((len(texts), self.dim), np.float32)

        def fill(rows: slice) -> None:
            # Python strings are converted here, so that one thread does it while the others are in kernels.
            strings = as_strings(texts[rows])
            for span in chunks(strings):
                words = self._embed(strings[span], self.tokenizer.scan(strings[span]), lang)
                self._sentence_vectors(words, lang, out[rows][span])

        with self.pool(len(texts), threads) as pool:
            pool.map(fill, spans(len(texts), CHUNK_ROWS))
        return out

    def word_table(self, lang: str) -> Table:
        """A vector for any word out of context."""
        tables = [source.table(lang) for source in self.sources]
        return tables[0] if len(tables) == 1 else JoinedTable(tables, self.weights)

    def _shared(self, words: Sequence[TokenVectors], lang: str) -> list[TokenVectors]:
        return [source.shared_words(embedded, lang) for source, embedded in zip(self.sources, words, strict=True)]

    def match_words(self, texts: Strings, tokens: Tokens, lang: str) -> MatchWords:
        """`tokens` are those of `texts`."""
        return MatchWords.of(tokens, self._shared(self._embed(texts, tokens, lang), lang), self.weights)

    def analyse(self, texts: Strings, lang: str, tokens: Tokens | None = None) -> Analysis:
        """Of one chunk of texts. `tokens` are theirs, if they are at hand."""
        tokens = tokens or self.tokenizer.scan(texts)
        words = self._embed(texts, tokens, lang)
        vectors = np.empty((len(texts), self.dim), np.float32)
        self._sentence_vectors(words, lang, vectors)
        return Analysis(tokens, vectors, self._shared(words, lang), self.weights)


def as_strings(texts: Any) -> Strings:
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return one_chunk(texts) if texts.type in (pa.string(), pa.large_string()) else as_strings(texts.to_pylist())
    try:
        return pa.array(texts, pa.large_string(), from_pandas=True)
    except UnicodeEncodeError:
        return as_strings([text.encode(errors="replace").decode() if isinstance(text, str) else text for text in texts])
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"texts must be strings or None: {error}") from None
