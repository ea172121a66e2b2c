"""What is to be mined, and how."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.text.pairs import Langs
from cosalign.engine.staged_rows import RowLayout
from cosalign.formats.corpus.records import TextColumn
from cosalign.formats.corpus.rejected import BASIC_COLUMNS, stored_name
from cosalign.model.folded import FoldedModel

# A high score makes up for a low margin, and the reverse. By the scorer's version: the margin at which a score of 0.5
# will do, and the log odds that a unit of margin is worth. Chosen on pairs held out from training text.
_EXCHANGES = {1: (1.38, 15), 2: (1.35, 20)}
_SELF_LEARNED_EXCHANGE = (1.42, 12)
_SURE_MARGIN = 1.25  # where no score helps


@dataclass(frozen=True, kw_only=True)
class MineSettings:
    langs: Langs = ("source", "target")
    threshold: float | None = None  # the least margin
    min_score: float | None = None
    exact: bool = False
    probes: int = 32
    within: str | None = None
    id_column: str | None = None

    @property
    def columns(self) -> pa.Schema:
        texts = dict.fromkeys([*(f"{lang}_id" for lang in self.langs), *self.langs], pa.string())
        return pa.schema(texts | {"margin": pa.float32(), "score": pa.float32()})

    @property
    def layout(self) -> RowLayout:
        texts = [TextColumn(lang, lang) for lang in self.langs]
        rejected = pa.schema([*BASIC_COLUMNS, *((stored_name(lang), pa.string()) for lang in self.langs)])
        return RowLayout(self.columns, rejected, texts, decimals=("margin", "score"))

    def least_margin(self, model: FoldedModel) -> float:
        if self.threshold is not None:
            return self.threshold
        return 1.1 if model.can_score(self.langs) else _SURE_MARGIN

    def least_scores(self, margins: Floats, model: FoldedModel) -> Array | float:
        if self.min_score is not None:
            return self.min_score
        version = model.models[0].require_scorer().version
        even_margin, log_odds = _SELF_LEARNED_EXCHANGE if len(model.models) > 1 else _EXCHANGES[version]
        return np.asarray(1 / (1 + np.exp(log_odds * (np.minimum(margins, 5) - even_margin))))
