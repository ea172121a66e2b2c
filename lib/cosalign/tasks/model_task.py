"""A row task that applies a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cosalign.engine.rows import RowTask
from cosalign.formats.corpus.records import Source
from cosalign.model.fitted import FittedModel
from cosalign.tasks.checks import check_languages


class ModelTask(RowTask):
    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self.cost = model.encoder.cost

    def settings(self) -> dict[str, Any]:
        added = self.model.added_languages
        return {"model": self.model.signature} | ({"added_languages": dict(added)} if added else {})

    def allows(self, setting: str, stored: Any) -> bool:
        if setting == "added_languages":
            # A model may have gained languages since, but not another table for one that it had.
            return dict(stored or {}).items() <= self.model.added_languages.items()
        return super().allows(setting, stored)

    def check(self, sources: Sequence[Source]) -> None:
        check_languages(self.model, sources)
