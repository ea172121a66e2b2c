"""What the encoder needs of any source of word vectors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar, cast

from cosalign.core.embed.embedding import Embedder, TokenVectors
from cosalign.core.embed.maps import Map
from cosalign.core.embed.table import Table
from cosalign.core.runtime.arrays import Floats
from cosalign.core.runtime.threads import ForkSafeLock
from cosalign.core.text.tokens import Tokenizer
from cosalign.formats.store.blobs import Blob, Blobs, blobs_under
from cosalign.model.spec import ModelSpec

T = TypeVar("T")


@dataclass(frozen=True)
class Stored:
    """A part of a model as it is kept: settings that go into the manifest, and arrays."""

    settings: Mapping[str, Any]
    blobs: Blobs


class OnDemand:
    """Things that are made when first asked for, once however many threads ask."""

    def __init__(self) -> None:
        self._made: dict[object, Any] = {}
        self._lock = ForkSafeLock()

    def get(self, key: object, make: Callable[[], T]) -> T:
        if key not in self._made:
            with self._lock:
                if key not in self._made:
                    self._made[key] = make()
        return cast(T, self._made[key])


class WordSource(ABC):
    kind: ClassVar[str]
    cost: ClassVar[int] = 1  # of encoding a byte, in times a table's
    has_own_threads: ClassVar[bool] = False
    remembers_pairs: ClassVar[bool] = False  # whether it scores the pairs that it was fitted on too high

    def __init__(self, spec: ModelSpec, tokenizer: Tokenizer, stored: Stored) -> None:
        self.spec = spec
        self.tokenizer = tokenizer
        self.stored = stored
        self._on_demand = OnDemand()

    def _blobs(self, kind: str, lang: str) -> dict[str, Blob]:
        return self._on_demand.get((kind, lang), lambda: blobs_under(self.spec.group(kind, lang), self.stored.blobs))

    def with_blobs(self, blobs: Blobs) -> Self:
        return type(self)(self.spec, self.tokenizer, Stored(self.stored.settings, {**self.stored.blobs, **blobs}))

    @property
    @abstractmethod
    def dim(self) -> int:
        """Of its sentence vectors."""

    @abstractmethod
    def table(self, lang: str) -> Table:
        """A vector for any word out of context."""

    @abstractmethod
    def embedder(self, lang: str) -> Embedder: ...

    @abstractmethod
    def sentence_vectors(self, words: TokenVectors, lang: str, out: Floats | None = None) -> Floats:
        """Of unit length, in the space that the languages share; zero for a text with no usable token."""

    def shared_words(self, words: TokenVectors, lang: str) -> TokenVectors:
        """The words in the space that the languages share."""
        return words

    def map(self, lang: str) -> Map:
        """What takes the pooled words to the shared space."""
        return Map()
