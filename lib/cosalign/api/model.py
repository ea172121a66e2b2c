"""The public `Model`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from cosalign.core.runtime.arrays import Floats
from cosalign.core.text.pairs import Langs, Pairs
from cosalign.errors import InputError
from cosalign.formats.store.storage import Location
from cosalign.model.encoder import as_strings
from cosalign.model.fitted import FittedModel
from cosalign.model.loading import load_model
from cosalign.tasks.fit.files import save_model


def listed(texts: Iterable[str | None]) -> Any:
    if isinstance(texts, str | bytes):
        raise InputError("texts must be a list of strings, not one string")
    if hasattr(texts, "to_arrow"):  # Polars
        return texts.to_arrow()
    return texts if isinstance(texts, list | tuple | pa.Array | pa.ChunkedArray) else list(texts)


def _pairs(sources: Iterable[str | None], targets: Iterable[str | None]) -> Pairs:
    pairs = Pairs(as_strings(listed(sources)), as_strings(listed(targets)))
    if len(pairs.left) != len(pairs.right):
        raise InputError(f"{len(pairs.left):,} sources but {len(pairs.right):,} targets")
    return pairs


class Model:
    """Encodes, scores and aligns text in the languages that it was fitted on. One instance can serve many threads."""

    def __init__(self, fitted: FittedModel, path: str | None = None) -> None:
        """Not for users: get a model from `Model.load`, `cosalign.fit` or `cosalign.spark.fit`."""
        self._fitted = fitted
        self._path = path

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, verify: bool = False) -> Model:
        """From a folder or URI. `verify` reads all of it once, and raises InputError if a byte has changed."""
        return cls(load_model(path, verify), Location.of(path).uri)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Into a new folder or URI; with `overwrite`, in place of what cosalign stored there."""
        save_model(self._fitted, Location.of(path), overwrite)
        self._path = Location.of(path).uri

    @property
    def langs(self) -> tuple[str, ...]:
        return self._fitted.langs

    @property
    def dim(self) -> int:
        return self._fitted.encoder.dim

    @property
    def signature(self) -> str:
        """Vectors are comparable only if their models' signatures are equal."""
        return self._fitted.signature

    def __repr__(self) -> str:
        return f"Model(langs={self.langs}, dim={self.dim}, signature={self.signature!r})"

    def _two_languages(self, langs: Sequence[str]) -> Langs:
        if isinstance(langs, str) or len(langs) != 2:
            raise InputError('langs must name two languages, as in ("fr", "en")')
        return self._fitted.spec.language(langs[0]), self._fitted.spec.language(langs[1])

    def encode(self, texts: Iterable[str | None], lang: str, *, threads: int | None = None) -> Floats:
        """float32 (n, dim), with rows of unit length; zero for a text with no usable token."""
        return self._fitted.encoder.encode(listed(texts), self._fitted.spec.language(lang), threads)

    def score(
        self,
        sources: Iterable[str | None],
        targets: Iterable[str | None],
        langs: Sequence[str],
        *,
        threads: int | None = None,
    ) -> Floats:
        """float32 (n,): the probability that each pair's sides are translations; 0 if one has no usable token."""
        return self._fitted.require_scorer().score(_pairs(sources, targets), self._two_languages(langs), threads)
