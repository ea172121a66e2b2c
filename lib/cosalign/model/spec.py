"""What every part of a model agrees on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cosalign.core.embed.pooling import Pooling
from cosalign.core.text.tokens import TOKENIZER_VERSION
from cosalign.errors import InputError
from cosalign.formats import languages


@dataclass(frozen=True)
class ModelSpec:
    langs: tuple[str, ...]
    pivot: str
    pooling: Pooling
    recipe: str = "default"

    def language(self, label: str) -> str:
        """The model's own name for a language."""
        lang = languages.choose(label, self.langs)
        if lang is None:
            raise InputError(f"unknown language {label!r}: the model has {', '.join(self.langs)}")
        return lang

    def group(self, kind: str, lang: str) -> str:
        """The prefix of a language's arrays. It goes by position, since a label may not be fit for a file name."""
        return f"{kind}{self.langs.index(lang)}"

    def as_json(self) -> dict[str, Any]:
        return {
            "langs": list(self.langs),
            "pivot": self.pivot,
            "recipe": self.recipe,
            "pooling": "mean" if self.pooling.mean else "dct",
            "gains": list(self.pooling.gains),
            "tokenizer": TOKENIZER_VERSION,
        }

    @classmethod
    def from_json(cls, settings: Mapping[str, Any]) -> ModelSpec:
        pooling = Pooling(tuple(settings["gains"]), mean=settings["pooling"] == "mean")
        return cls(tuple(settings["langs"]), settings["pivot"], pooling, settings["recipe"])
