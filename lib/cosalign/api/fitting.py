"""`fit` on a table in memory."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from cosalign.api.arguments import PathLike, check_range, text_column_names
from cosalign.api.model import Model
from cosalign.api.parts import local_job, memory_source, table_parts
from cosalign.api.tables import text_table
from cosalign.engine.parts import PartedCorpus
from cosalign.tasks.fit.model import fit_corpus
from cosalign.tasks.fit.settings import DEFAULT_SAMPLE, FitSettings


def fit(
    table: Any,
    langs: Sequence[str],
    *,
    columns: Sequence[str] | None = None,
    vectors: Mapping[str, PathLike] | None = None,
    transformer: str | None = None,
    layer: int | None = None,
    base: str | None = None,
    pivot: str | None = None,
    recipe: str = "default",
    pooling: str = "dct",
    coefficients: int | None = None,
    dim: int | None = None,
    seed: int = 0,
    sample: int = DEFAULT_SAMPLE,
    epochs: int | None = None,
    word_chars: str = "",
    threads: int | None = None,
) -> Model:
    """A model, fitted on a pandas, Polars or Arrow table or a Hugging Face dataset.

    The text is in the columns named `langs`, or in `columns`. The other options are the flags of `cosalign fit`.
    """
    check_range(1, epochs=epochs)
    texts = text_table(table, text_column_names(langs, columns))
    settings = FitSettings(
        langs=tuple(langs),
        vectors={lang: os.fspath(path) for lang, path in (vectors or {}).items()},
        transformer=transformer,
        layer=layer,
        base=base,
        pivot=pivot,
        recipe=recipe,
        pooling=pooling,
        coefficients=coefficients,
        dim=dim,
        seed=seed,
        sample=sample,
        epochs=epochs,
        word_chars=word_chars,
        threads=threads,
    )
    with local_job(threads) as job:
        parts = table_parts(memory_source("table", langs), texts, job)
        return Model(fit_corpus(PartedCorpus(parts, job), settings))
