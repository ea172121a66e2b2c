"""What is to be mined, and how."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import expit

from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.text.pairs import Langs
from cosalign.engine.staged_rows import RowLayout
from cosalign.formats.corpus.records import TextColumn
from cosalign.formats.corpus.rejected import BASIC_COLUMNS, stored_name
from cosalign.model.folded import FoldedModel

# A high score makes up for a low margin, and the reverse. Chosen on pairs held out from training text.
_EVEN_MARGIN = 1.38
_LOG_ODDS_A_MARGIN = 15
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

    def least_scores(self, margins: Floats) -> Array | float:
        if self.min_score is not None:
            return self.min_score
        return np.asarray(expit(_LOG_ODDS_A_MARGIN * (_EVEN_MARGIN - margins)))
