"""The language of each row, where a column names it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, as_mask, one_chunk
from cosalign.core.text.pairs import Langs
from cosalign.formats import languages
from cosalign.formats.corpus.records import Batch, TextColumn


def by_language(batch: Batch, text: TextColumn, known: Sequence[str] | None) -> dict[str | None, Array]:
    """Masks of the rows in each language. None stands for a language that is not named, or not among `known`."""
    if text.lang is not None:
        return {text.lang if known is None else languages.choose(text.lang, known): np.ones(len(batch.rows), np.bool_)}
    labels = one_chunk(batch.rows[text.lang_column]).cast(pa.string()).fill_null("")
    masks: dict[str | None, Array] = {}
    for label in labels.unique().to_pylist():
        lang = (languages.short_labels([label])[0] or None) if known is None else languages.choose(label, known)
        masks[lang] = as_mask(pc.equal(labels, label)) | masks.get(lang, False)
    return masks


def without_unknown_languages(batch: Batch, known: Sequence[str] | None) -> Batch:
    for text in batch.texts:
        if (unknown := by_language(batch, text, known).get(None)) is not None:
            batch = batch.reject(unknown, "unknown_language")
    return batch


def language_pairs(
    batch: Batch, texts: Sequence[TextColumn], known: Sequence[str] | None
) -> Iterator[tuple[Langs, Array]]:
    """Each pair of languages in two columns, with the mask of its rows."""
    for first, in_first in by_language(batch, texts[0], known).items():
        for second, in_second in by_language(batch, texts[1], known).items():
            if first is not None and second is not None and (in_first & in_second).any():
                yield (first, second), in_first & in_second
