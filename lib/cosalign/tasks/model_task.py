"""A row task that applies a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cosalign.engine.rows import RowTask
from cosalign.formats.corpus.records import Source
from cosalign.model.fitted import FittedModel
from cosalign.tasks.checks import check_languages


def model_settings(model: FittedModel) -> dict[str, Any]:
    added = model.added_languages
    return {"model": model.signature} | ({"added_languages": dict(added)} if added else {})


def has_only_gained(model: FittedModel | None, setting: str, stored: Any) -> bool:
    """A model may have gained languages since an output was written, but not another table for one that it had."""
    return (
        model is not None
        and setting == "added_languages"
        and dict(stored or {}).items() <= model.added_languages.items()
    )


class ModelTask(RowTask):
    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self.cost = model.encoder.cost

    def settings(self) -> dict[str, Any]:
        return model_settings(self.model)

    def allows(self, setting: str, stored: Any) -> bool:
        return has_only_gained(self.model, setting, stored) or super().allows(setting, stored)

    def check(self, sources: Sequence[Source]) -> None:
        check_languages(self.model, sources)
