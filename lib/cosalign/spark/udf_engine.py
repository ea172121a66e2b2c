"""`encode --engine udf`: the same kernel in a UDF, with Spark's own Parquet writer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from cosalign.core.runtime.arrays import Array, Strings, chunks, offsets_of
from cosalign.engine import progress
from cosalign.engine.counts import Counts
from cosalign.engine.job import Job
from cosalign.engine.parts import Part, read
from cosalign.engine.receipts import dump_receipt, load_receipt
from cosalign.engine.stage import Stage, new_file
from cosalign.engine.staged_rows import RowLayout, StagedRows
from cosalign.errors import InputError
from cosalign.formats.corpus.parquet import TableWriter
from cosalign.formats.corpus.records import Batch, conform
from cosalign.formats.corpus.rejected import rejected_rows
from cosalign.formats.store.manifest import signature_of
from cosalign.formats.store.storage import Location
from cosalign.model.encoder import Encoder
from cosalign.spark.columns import hadoop_uri, quoted
from cosalign.spark.encoding import vector_udf
from cosalign.spark.runner import SparkRunner, on_worker
from cosalign.tasks.encode.vectors import EncodeTask, vector_name
from cosalign.tasks.row_languages import by_language, without_unknown_languages


def _language_name(text: str) -> str:
    return f"{text} language"


def _has_no_vector(encoder: Encoder, texts: Strings, lang: str) -> Array:
    usable = np.zeros(len(texts), np.int64)
    for span in chunks(texts):
        tokens = encoder.tokenizer.scan(texts[span])
        for source in encoder.sources:
            words = source.embedder(lang).embed(texts[span], tokens)
            usable[span] += np.diff(offsets_of(words.rows > 0)[words.offsets])
    return np.asarray(usable == 0)


def _usable(encoder: Encoder, batch: Batch) -> Batch:
    """With each text's language, and without the rows that would encode to zero: Spark's writer cannot reject any."""
    batch = without_unknown_languages(batch, encoder.langs)
    empty = np.zeros(len(batch.rows), np.bool_)
    for text in batch.texts:
        masks = by_language(batch, text, encoder.langs)
        numbers = np.zeros(len(batch.rows), np.int32)
        for number, (lang, rows) in enumerate(masks.items()):
            numbers[rows] = number
            empty[rows] |= _has_no_vector(encoder, batch.text(text).filter(rows), lang or "")
        batch = batch.with_column(_language_name(text.name), pa.array(list(masks), pa.string()).take(numbers))
    return batch.reject(empty, "no_tokens")


def _feed(
    encoder: Encoder, part: Part, fed: pa.Schema, layout: RowLayout, receipt: Location
) -> Iterator[pa.RecordBatch]:
    """The part's usable rows. The others are staged here, as the other engine stages them."""
    rejected_file = new_file(receipt.parent, ".rejected")
    rejected = TableWriter(rejected_file, layout.rejected)
    counts = Counts()
    for batch in read(part):
        batch = _usable(encoder, batch)
        rejected.write(rejected_rows(batch, layout.rejected, counts.kept))
        counts.see(batch)
        yield from conform(batch.rows, fed).to_batches()
    receipt.write_bytes(dump_receipt(StagedRows(counts, (), rejected_file.name if rejected.close() else None)))


class UdfEncodeTask(EncodeTask):
    """Spark writes all the parts in one job, so they are resumed all or none."""

    def stage(
        self, job: Job, stage: Stage, parts: Sequence[Part], keys: Sequence[str], layout: RowLayout
    ) -> list[StagedRows]:
        runner = job.runner
        if not isinstance(runner, SparkRunner):
            raise InputError("--engine udf runs on Spark, so not with --master none or a pipe")
        with progress.showing(stage.label, stage.total):
            return replace(stage, signature=signature_of(keys)).once(
                lambda: self._write(runner, job.staging, parts, layout)
            )

    def _write(
        self, runner: SparkRunner, staging: Location, parts: Sequence[Part], layout: RowLayout
    ) -> list[StagedRows]:
        shared = runner.share(self.model)
        folder = new_file(staging)
        names = [text.name for text in layout.texts]
        plain = [column for column in layout.kept if column.name not in (*names, *map(vector_name, names))]
        fed = pa.schema([*plain, *((name, pa.string()) for name in (*names, *map(_language_name, names)))])
        try:
            spark_schema = from_arrow_schema(fed, prefer_timestamp_ntz=True)
        except TypeError as error:
            raise InputError(f"Spark cannot hold a column of the input; use --engine arrow: {error}") from None
        udf = vector_udf(runner.session(), shared, None, self.vector_format)
        vectors = {
            vector_name(name): F.when(quoted(name).isNotNull(), udf(quoted(name), quoted(_language_name(name))))
            for name in names
        }
        columns = [vectors[name].alias(name) if name in vectors else quoted(name) for name in layout.kept.names]
        with runner.watched() as rows:

            def feed(numbers: Any) -> Iterator[pa.RecordBatch]:
                with on_worker(rows):
                    for number in (number for batch in numbers for number in batch[0].to_pylist()):
                        yield from _feed(shared().encoder, parts[number], fed, layout, Location(f"{folder}-{number}"))

            df = runner.session().range(len(parts), numPartitions=len(parts)).mapInArrow(feed, spark_schema)
            # Vectors neither repeat nor compress.
            options = {"compression": "none", "parquet.enable.dictionary": "false"}
            df.select(*columns).write.options(**options).parquet(hadoop_uri(folder))
        written = folder.children()
        staged = []
        for number in range(len(parts)):
            files = tuple(f"{folder.name}/{name}" for name in written if name.startswith(f"part-{number:05}-"))
            staged.append(replace(load_receipt(Location(f"{folder}-{number}").read_bytes()), files=files))
        return staged
