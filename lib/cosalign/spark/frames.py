"""The DataFrame functions."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.functions import pandas_udf

from cosalign.errors import InputError
from cosalign.formats.corpus.parquet import vector_column
from cosalign.formats.corpus.records import Batch, Source, TextColumn, make_batch
from cosalign.formats.store.storage import Location
from cosalign.formats.text.lines import decode_lines
from cosalign.formats.text.streams import Stream
from cosalign.formats.vectors.table import load_table
from cosalign.model import Encoder, Model, as_strings
from cosalign.spark.runner import known_failures, on_worker
from cosalign.spark.shipping import Shipped, kept, ship_package
from cosalign.tasks import fit as fitting
from cosalign.tasks.encode import as_stored, encode_column, vector_name
from cosalign.tasks.running import Shared

V = TypeVar("V")
ModelLike = Model | str | os.PathLike[str]
VECTOR = T.ArrayType(T.FloatType())


def quoted(name: str) -> Any:
    """A column by its exact name, which may hold a dot."""
    return F.col("`" + name.replace("`", "``") + "`")


def _text_column(df: DataFrame, name: str) -> str:
    found = [own for own in df.schema if own.name == name] or [
        own for own in df.schema if own.name.lower() == name.lower()
    ]
    if len(found) != 1:
        raise InputError(f"no single column is {name!r}; the DataFrame has {', '.join(df.columns)}")
    if not isinstance(found[0].dataType, T.StringType | T.VarcharType | T.CharType):
        raise InputError(f"the column {name!r} holds {found[0].dataType.simpleString()}, not text")
    return found[0].name


def _model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else Model.load(model)


def _is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def _for_workers(spark: SparkSession, model: Model) -> Shared[Encoder]:
    path = model._path
    signature = model.signature
    if not _is_connect(spark):
        ship_package(spark.sparkContext)
        return Shipped(spark.sparkContext, model._encoder, signature)
    if path is None:
        raise InputError("on Spark Connect the workers load the model by its path: save it where they can read it")

    def load() -> Encoder:
        loaded = Encoder.load(path)
        if loaded.signature != signature:
            raise InputError(f"{path}: the workers find another model there than this program loaded")
        return loaded

    return lambda: kept(signature, load)


def _encode_rows(encoder: Encoder, texts: pa.Array, lang: str | pa.Array) -> Any:
    texts = decode_lines(texts.cast(pa.binary()))[0]
    if isinstance(lang, str):
        return encoder.encode(texts, lang, threads=None)
    column = TextColumn("text", None, "lang")
    return encode_column(encoder, Batch(pa.table({"text": texts, "lang": lang}), (column,)), column)


def encode(
    df: DataFrame,
    model: ModelLike,
    column: str,
    lang: str | None = None,
    *,
    lang_column: str | None = None,
    output: str | None = None,
) -> DataFrame:
    """`df` with one more column, `<column>_vector` or `output`. No row is dropped.

    A null, a text with no usable token, and a row whose `lang_column` the model lacks get the zero vector.
    """
    model = _model(model)
    column = _text_column(df, column)
    if lang and lang_column:
        raise InputError("give lang or lang_column, not both")
    name = output or vector_name(column)
    by = lang_column and _text_column(df, lang_column)
    if name.lower() in map(str.lower, df.columns):
        raise InputError(f"the DataFrame already has a column {name!r}; name another with output=")
    fixed = "" if by else model._encoder.language(lang or column)
    shared = _for_workers(df.sparkSession, model)

    names = [*df.columns, name]
    text_at = df.columns.index(column)
    lang_at = df.columns.index(by or column)

    def add(batches: Any) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            vectors = _encode_rows(shared(), batch[text_at], batch[lang_at] if by else fixed)
            yield pa.RecordBatch.from_arrays([*batch.columns, vector_column(vectors, nullable=True)], names)

    # mapInArrow cannot take a column whose name is repeated or holds a dot.
    numbered = df.toDF(*(f"c{n}" for n in range(len(df.columns))))
    return numbered.mapInArrow(add, T.StructType([*df.schema, T.StructField(name, VECTOR)]))


def vector_udf(shared: Shared[Encoder], lang: str | None, dtype: str = "float32") -> Any:
    """Of a text; or, without `lang`, of a text and its language."""

    def vectors(*columns: pd.Series) -> pd.Series:
        encoded = _encode_rows(shared(), as_strings(columns[0]), lang or as_strings(columns[1]))
        return pd.Series(list(as_stored(encoded, dtype)), dtype=object)

    kind = T.ArrayType(T.ByteType()) if dtype == "int8" else VECTOR
    # Spark 3.5 reads the annotations as types, and ours are strings.
    return pandas_udf(lambda *columns: vectors(*columns), kind)  # type: ignore[call-overload]


def encoder_udf(model: ModelLike, lang: str) -> Any:
    """A pandas UDF from text to vector, for `select()` and `spark.udf.register`. `encode` is faster."""
    model = _model(model)
    return vector_udf(_for_workers(SparkSession.active(), model), model._encoder.language(lang))


@dataclass(frozen=True)
class _FrameCorpus:
    df: DataFrame
    source: Source

    def share(self, value: V) -> Shared[V]:
        return Shipped(self.df.sparkSession.sparkContext, value)

    def scan(self, label: str, function: Callable[[Iterator[Batch]], V], merge: Callable[[V, V], V]) -> V:
        source = self.source

        def batch_of(rows: pa.RecordBatch) -> Batch:
            texts, invalid, nul = zip(*(decode_lines(column) for column in rows.columns), strict=True)
            faults = {"invalid_encoding": np.logical_or.reduce(invalid), "nul_byte": np.logical_or.reduce(nul)}
            return make_batch(source, np.arange(1, len(rows) + 1), list(texts), faults)

        def run(batches: Any) -> Iterator[pa.RecordBatch]:
            with on_worker():
                yield pa.record_batch({"result": [pickle.dumps(function(map(batch_of, batches)))]})

        with known_failures():
            results = self.df.mapInArrow(run, "result binary").rdd.map(lambda row: [pickle.loads(row[0])])

            def join(first: list[V], second: list[V]) -> list[V]:
                return [merge(first[0], second[0])] if first and second else first or second

            total = results.treeAggregate(list[V](), join, join, depth=3)
        return total[0] if total else function(iter(()))


def fit(
    df: DataFrame,
    langs: Sequence[str],
    *,
    columns: Sequence[str] | None = None,
    vectors: Mapping[str, str | os.PathLike[str]] | None = None,
    transformer: str | None = None,
    layer: int | None = None,
    pivot: str | None = None,
    recipe: str = "default",
    pooling: str = "dct",
    coefficients: int | None = None,
    dim: int | None = None,
    seed: int = 0,
    sample: int = fitting.DEFAULT_SAMPLE,
    epochs: int | None = None,
    word_chars: str = "",
) -> Model:
    """Fit on the columns named `langs`, or on `columns` in those languages. The options are `cosalign fit`'s."""
    if _is_connect(df.sparkSession):
        raise InputError("fit needs a SparkContext, which Spark Connect lacks: write Parquet and run `cosalign fit`")
    if isinstance(langs, str) or len(set(langs)) != len(langs) or len(langs) < 2 or len(columns or langs) != len(langs):
        raise InputError("langs must list two or more different languages, and columns as many columns")
    texts = tuple(TextColumn(f"text{i}", lang) for i, lang in enumerate(langs))
    picked = [
        quoted(_text_column(df, name)).cast("binary").alias(f"text{i}") for i, name in enumerate(columns or langs)
    ]
    schema = pa.schema({text.name: pa.string() for text in texts})
    source = Source("parquet", (Stream(Location(""), "DataFrame", 0),), (), schema, texts)
    tables = {lang: load_table(os.fspath(path)) for lang, path in (vectors or {}).items()}
    settings = fitting.FitSettings(
        tuple(langs), tables, transformer, layer, pivot, recipe, pooling, coefficients, dim, seed, sample, epochs,
        word_chars=word_chars,
    )  # fmt: skip
    ship_package(df.sparkSession.sparkContext)
    return Model(fitting.fit(_FrameCorpus(df.select(*picked), source), settings))
