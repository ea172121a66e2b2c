"""`encode --engine udf`: the same kernel in a pandas UDF, with Spark's own Parquet writer."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from cosalign.errors import InputError
from cosalign.formats.corpus.parquet import conform
from cosalign.formats.corpus.records import Batch
from cosalign.formats.store.storage import Location
from cosalign.model import Encoder, chunks
from cosalign.spark.frames import quoted, vector_udf
from cosalign.spark.runner import on_worker
from cosalign.tasks.encode import EncodeOptions, vector_name
from cosalign.tasks.parts import Counts, Part, by_language, read, without_unknown_languages
from cosalign.tasks.rows import Receipt, stage_rows, text_columns, with_column


def _language_name(text: str) -> str:
    return f"{text} language"


def _usable(encoder: Encoder, batch: Batch) -> Batch:
    """With each text's language, and without the rows that would encode to zero: Spark's writer cannot reject any."""
    batch = without_unknown_languages(batch, encoder.langs)
    empty = np.zeros(len(batch.rows), np.bool_)
    for text in batch.texts:
        langs = np.empty(len(batch.rows), object)
        for lang, mask in by_language(batch, text, encoder.langs).items():
            texts = batch.text(text).filter(mask)
            rows = np.flatnonzero(mask)
            langs[mask] = lang
            for span in chunks(texts):
                words = encoder.embedder(lang or "").embed(texts[span])
                empty[rows[span]] |= np.diff(np.append(0, np.cumsum(words.rows > 0))[words.offsets]) == 0
        batch = with_column(batch, _language_name(text.name), pa.array(langs, pa.string()))
    return batch.reject(empty, "no_tokens")


def _feed(encoder: Encoder, part: Part, schema: pa.Schema, receipt: Location) -> Iterator[pa.RecordBatch]:
    counts = Counts()
    rejected = []
    for batch in read(part):
        batch = _usable(encoder, batch)
        counts.see(batch)
        rejected.append(replace(batch, rows=schema.empty_table()))
        yield from conform(batch.rows, schema).to_batches()
    replace(stage_rows(receipt.parent, schema, rejected), counts=counts).save(receipt)


def udf_writer(
    runner: Any, encoder: Encoder, options: EncodeOptions
) -> Callable[[Sequence[Part], Location, pa.Schema], list[Receipt]]:
    def write(parts: Sequence[Part], staging: Location, schema: pa.Schema) -> list[Receipt]:
        shared = runner.share(encoder)
        folder = uuid.uuid4().hex
        names = [text.name for text in text_columns([part.source for part in parts])]
        plain = [column for column in schema if column.name not in (*names, *map(vector_name, names))]
        fed = pa.schema([*plain, *((own, pa.string()) for name in names for own in (name, _language_name(name)))])
        try:
            spark_schema = from_arrow_schema(fed, prefer_timestamp_ntz=True)
        except TypeError as error:
            raise InputError(
                f"{parts[0].source}: Spark cannot hold a column of it; use --engine arrow: {error}"
            ) from None
        udf = vector_udf(shared, None, options.dtype)
        vectors = {
            vector_name(name): F.when(quoted(name).isNotNull(), udf(quoted(name), quoted(_language_name(name))))
            for name in names
        }
        columns = [vectors[name].alias(name) if name in vectors else quoted(name) for name in schema.names]
        # A bare path would mean the cluster's default file system.
        target = f"file:{staging}" if staging.is_local else str(staging).replace("s3://", "s3a://", 1)
        with runner.watched() as rows:

            def feed(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
                with on_worker(rows):
                    for number in (number for batch in numbers for number in batch[0].to_pylist()):
                        yield from _feed(shared(), parts[number], fed, staging / f"{folder}-{number}")

            df = runner.session().range(len(parts), numPartitions=len(parts)).mapInArrow(feed, spark_schema)
            df.select(*columns).write.parquet(f"{target}/{folder}")
        files = [f"{folder}/{name}" for name in (staging / folder).children()]
        return [
            replace(
                Receipt.load(staging / f"{folder}-{number}"),
                files=tuple(file for file in files if file.startswith(f"{folder}/part-{number:05}-")),
            )
            for number in range(len(parts))
        ]

    return write
