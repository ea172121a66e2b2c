"""Adding a column of vectors for each column of text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from cosalign.core.embed.pooling import empty_rows, to_int8
from cosalign.core.runtime.arrays import Array, Floats
from cosalign.errors import InputError
from cosalign.formats.corpus.parquet import vector_column, vector_type
from cosalign.formats.corpus.records import Batch, Source, TextColumn
from cosalign.model import Encoder
from cosalign.tasks.parts import by_language, without_unknown_languages
from cosalign.tasks.rows import RowJob, text_columns, with_column
from cosalign.tasks.running import Runner, Shared


def vector_name(text: str) -> str:
    return f"{text}_vector"


def encode_column(encoder: Encoder, batch: Batch, text: TextColumn) -> Floats:
    """Zero for a row in a language that the model lacks."""
    masks = {lang: rows for lang, rows in by_language(batch, text, encoder.langs).items() if lang}
    if len(masks) == 1 and all(rows.all() for rows in masks.values()):
        return encoder.encode(batch.text(text), next(iter(masks)), threads=None)
    vectors = np.zeros((len(batch.rows), encoder.dim), np.float32)
    for lang, rows in masks.items():
        vectors[rows] = encoder.encode(batch.text(text).filter(rows), lang, threads=None)
    return vectors


def as_stored(vectors: Floats, dtype: str) -> Array:
    return to_int8(vectors) if dtype == "int8" else vectors


@dataclass(frozen=True)
class EncodeOptions:
    dtype: str = "float32"
    drop_text: bool = False


def encode_batch(shared: Shared[Encoder], dtype: str, batch: Batch) -> Batch:
    encoder = shared()
    batch = without_unknown_languages(batch, encoder.langs)
    empty = np.zeros(len(batch.rows), np.bool_)
    for text in batch.texts:
        vectors = encode_column(encoder, batch, text)
        empty |= empty_rows(vectors)
        batch = with_column(batch, vector_name(text.name), vector_column(as_stored(vectors, dtype)))
    return batch.reject(empty, "no_tokens")


def encode_job(encoder: Encoder, sources: Sequence[Source], runner: Runner, options: EncodeOptions) -> RowJob:
    names = [text.name for text in text_columns(sources)]

    def columns(schema: pa.Schema) -> pa.Schema:
        if taken := [name for name in map(vector_name, names) if name.casefold() in map(str.casefold, schema.names)]:
            raise InputError(f"{sources[0]}: already has a column {taken[0]!r}")
        kept = [column for column in schema if not (options.drop_text and column.name in names)]
        return pa.schema([*kept, *((vector_name(name), vector_type(options.dtype)) for name in names)])

    settings = {"model": encoder.signature, "dim": encoder.dim, "dtype": options.dtype, "drop_text": options.drop_text}
    return RowJob("encoded", settings, columns, lambda: partial(encode_batch, runner.share(encoder), options.dtype))
