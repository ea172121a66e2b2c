"""What the DataFrame functions share: finding columns, and getting a model to the workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from cosalign.api.arguments import text_column_names
from cosalign.api.model import Model
from cosalign.api.parts import memory_source
from cosalign.core.runtime.arrays import Strings
from cosalign.engine.runner import Shared
from cosalign.errors import InputError
from cosalign.formats.corpus.parquet import table_batch
from cosalign.formats.corpus.records import BATCH_ROWS, Batch, Source
from cosalign.formats.store.storage import Location
from cosalign.formats.text.lines import decode_lines
from cosalign.model.fitted import FittedModel
from cosalign.model.loading import load_model
from cosalign.spark.shipping import Shipped, kept, ship_package


def quoted(name: str) -> Any:
    """A column by its exact name, which may hold a dot."""
    return F.col("`" + name.replace("`", "``") + "`")


def text_column(df: DataFrame, name: str) -> str:
    columns = [column for column in df.schema if column.name == name]
    columns = columns or [column for column in df.schema if column.name.lower() == name.lower()]
    if len(columns) != 1:
        raise InputError(f"no single column is {name!r}; the DataFrame has {', '.join(df.columns)}")
    if not isinstance(columns[0].dataType, T.StringType | T.VarcharType | T.CharType):
        raise InputError(f"the column {name!r} holds {columns[0].dataType.simpleString()}, not text")
    return columns[0].name


def valid_text(column: pa.Array) -> Strings:
    """Spark's strings may hold any bytes."""
    return decode_lines(column.cast(pa.binary()))[0]


def numbered(df: DataFrame) -> DataFrame:
    """With its columns called c0, c1 and so on, which clash with none of ours and need no quoting."""
    return df.toDF(*(f"c{n}" for n in range(len(df.columns))))


@dataclass(frozen=True)
class FrameTexts:
    """Where a DataFrame's batches hold their text."""

    source: Source
    places: Sequence[int]

    @classmethod
    def of(cls, df: DataFrame, langs: Sequence[str], columns: Sequence[str] | None) -> FrameTexts:
        places = [df.columns.index(text_column(df, name)) for name in text_column_names(langs, columns)]
        return cls(memory_source("DataFrame", langs), places)

    def alone(self, df: DataFrame) -> DataFrame:
        """The text columns as bytes, since Spark's strings may be no valid text."""
        return numbered(numbered(df).select(*(F.col(f"c{place}").cast("binary") for place in self.places)))

    def first_batches(self, df: DataFrame) -> list[Batch]:
        rows = self.alone(df).head(BATCH_ROWS)
        texts = [pa.array(column, pa.binary()) for column in zip(*rows, strict=True)]
        return [table_batch(self.source, pa.table(texts, names=self.source.schema.names), 0)] if rows else []

    def batch(self, rows: pa.RecordBatch) -> Batch:
        texts = pa.table([rows.column(place) for place in self.places], names=self.source.schema.names)
        return table_batch(self.source, texts, 0)


def with_columns(
    df: DataFrame, added: Sequence[T.StructField], make: Callable[[pa.RecordBatch], Sequence[pa.Array]]
) -> DataFrame:
    """`df` with the columns that `make` gives for each batch, whose columns are to be taken by position."""
    names = [*df.columns, *(column.name for column in added)]

    def add(batches: Any) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_arrays([*batch.columns, *make(batch)], names)

    # mapInArrow cannot take a column whose name is repeated or holds a dot.
    return numbered(df).mapInArrow(add, T.StructType([*df.schema, *added]))


def hadoop_uri(place: Location) -> str:
    """A bare path would mean the cluster's default file system."""
    return f"file:{place}" if place.is_local else str(place).replace("s3://", "s3a://", 1)


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def for_workers(spark: SparkSession, model: Model) -> Shared[FittedModel]:
    path = model._path
    checksum = model._fitted.checksum
    if not is_connect(spark):
        ship_package(spark.sparkContext)
        return Shipped(spark.sparkContext, model._fitted, checksum)
    if path is None:
        raise InputError("on Spark Connect the workers load the model by its path: save it where they can read it")

    def load() -> FittedModel:
        loaded = load_model(path, verify=False)
        if loaded.checksum != checksum:
            raise InputError(f"{path}: the workers find another model there than this program loaded")
        return loaded

    return lambda: kept(checksum, load)
