"""What the DataFrame functions share: finding columns, and getting a model to the workers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from cosalign.api.model import Model
from cosalign.core.runtime.arrays import Strings
from cosalign.engine.runner import Shared
from cosalign.errors import InputError
from cosalign.formats.text.lines import decode_lines
from cosalign.model.fitted import FittedModel
from cosalign.model.loading import load_model
from cosalign.spark.shipping import Shipped, kept, ship_package

ModelLike = Model | str | os.PathLike[str]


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


def check_free(df: DataFrame, name: str, keyword: str = "output") -> None:
    if name.lower() in map(str.lower, df.columns):
        raise InputError(f"the DataFrame already has a column {name!r}; name another with {keyword}=")


def valid_text(column: pa.Array) -> Strings:
    """Spark's strings may hold any bytes."""
    return decode_lines(column.cast(pa.binary()))[0]


def with_columns(
    df: DataFrame, added: Sequence[T.StructField], make: Callable[[pa.RecordBatch], Sequence[pa.Array]]
) -> DataFrame:
    """`df` with the columns that `make` gives for each batch, whose columns are to be taken by position."""
    names = [*df.columns, *(column.name for column in added)]

    def add(batches: Any) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_arrays([*batch.columns, *make(batch)], names)

    # mapInArrow cannot take a column whose name is repeated or holds a dot.
    numbered = df.toDF(*(f"c{n}" for n in range(len(df.columns))))
    return numbered.mapInArrow(add, T.StructType([*df.schema, *added]))


def as_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else Model.load(model, verify=True)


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
