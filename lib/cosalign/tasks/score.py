"""Adding to each pair the probability that its sides are translations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Floats, one_chunk
from cosalign.errors import InputError
from cosalign.formats.corpus.export import as_field, joined, line_bytes
from cosalign.formats.corpus.records import Batch, Source
from cosalign.model import Encoder
from cosalign.tasks.parts import Counts, language_pairs, without_unknown_languages
from cosalign.tasks.rows import RowJob, with_column
from cosalign.tasks.running import Runner, Shared


def check_pairs(sources: Sequence[Source]) -> None:
    for source in sources:
        if len(source.texts) != 2:
            names = ", ".join(text.name for text in source.texts)
            raise InputError(f"{source}: has the text columns {names}; name the two of a pair with --langs")


def with_score(schema: pa.Schema, name: str) -> pa.Schema:
    if name.casefold() in map(str.casefold, schema.names):
        raise InputError(f"the input already has a column {name!r}; name another with --score-column")
    return schema.append(pa.field(name, pa.float32()))


def score_rows(encoder: Encoder, batch: Batch) -> Floats:
    scores = np.zeros(len(batch.rows), np.float32)
    (left, right) = map(batch.text, batch.texts)
    for first, second, rows in language_pairs(batch, batch.texts, encoder.langs):
        scores[rows] = encoder.score(left.filter(rows), right.filter(rows), (first, second), threads=None)
    return scores


def score_batch(shared: Shared[Encoder], name: str, batch: Batch) -> Batch:
    batch = without_unknown_languages(batch, shared().langs)
    return with_column(batch, name, pa.array(score_rows(shared(), batch)))


def score_job(encoder: Encoder, runner: Runner, name: str) -> RowJob:
    settings = {"model": encoder.signature, "score_column": name}
    return RowJob(
        "scored", settings, partial(with_score, name=name), lambda: partial(score_batch, runner.share(encoder), name)
    )


def score_text(scores: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Six decimals and never an exponent, which `sort -n` would misread."""
    return one_chunk(scores).cast(pa.float64()).cast(pa.decimal128(12, 6), safe=False).cast(pa.string())


def scored_lines(encoder: Encoder, source: Source, batches: Iterator[Batch], counts: Counts) -> Iterator[bytes]:
    """A line for every row read, in order: its fields and its score, which is 0 for a bad row."""
    for batch in batches:
        batch = without_unknown_languages(batch, encoder.langs)
        counts.see(batch)
        fields = [
            as_field(batch.rows[name]) for name in source.schema.names if name not in batch.rejected.column_names[:2]
        ]
        good = joined([*fields, score_text(pa.array(score_rows(encoder, batch)))])
        shown = pc.replace_substring_regex(one_chunk(batch.rejected["text"]).fill_null(""), "[\n\r]", " ")
        lines = pa.concat_arrays([good, joined([shown, pa.scalar("0")])])
        numbers = np.concatenate([table["source_line"].to_numpy() for table in (batch.rows, batch.rejected)])
        yield line_bytes(lines.take(np.argsort(numbers, kind="stable")) if len(batch.rejected) else lines)
