"""`filter` on a DataFrame: a map judges each row, and Spark's windows find the duplicates."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from cosalign.api.arguments import two_languages
from cosalign.api.filtering import (
    check_added,
    default_threshold,
    filter_settings,
    learned_filter,
    read_exclusion,
    split_test_sets,
)
from cosalign.api.keywords import takes
from cosalign.api.model import Model, ModelLike, as_model
from cosalign.core.runtime.arrays import as_mask, groups, one_chunk
from cosalign.engine.job import scratch_job
from cosalign.engine.runner import Shared
from cosalign.errors import InputError
from cosalign.formats.corpus.parquet import packed_column
from cosalign.formats.corpus.records import REASON
from cosalign.spark.columns import FrameTexts, for_workers, numbered, with_columns
from cosalign.spark.fitting import FrameCorpus
from cosalign.spark.runner import known_failures
from cosalign.spark.shipping import kept
from cosalign.tasks.filter.columns import BAD_NEIGHBOURS, DUPLICATE, EXPLANATION, LOW_SCORE, STOCK_PHRASES
from cosalign.tasks.filter.exclusion import Exclusion
from cosalign.tasks.filter.histogram import ScoreHistogram, choose_threshold, level_bounds
from cosalign.tasks.filter.neighbours import REACH, WORDING, scores_in_context
from cosalign.tasks.filter.pair_filter import PairFilter, added_columns
from cosalign.tasks.filter.preparation import filter_of_model
from cosalign.tasks.filter.repeats import searches
from cosalign.tasks.filter.rules import CopyRule
from cosalign.tasks.filter.settings import FilterSettings

# The keys are null for a row that could not be read.
_KEYS = ("pair", "first_unique", "second_unique")
_VERDICT_COLUMNS = (
    T.StructField("score", T.FloatType()),
    T.StructField("reason", T.StringType()),
    T.StructField("words", T.IntegerType()),
    T.StructField("wording", T.BinaryType()),
    *(T.StructField(name, T.LongType()) for name in _KEYS),
)
_REJECTED_LEVEL = -1
_BLOCK_ROWS = 1 << 15  # that one task hears together
_MARGIN = 2 * REACH  # rows that it is also given on either side; twice as many as it needs, since numbers may have gaps


def _filter_of_model(
    df: DataFrame, texts: FrameTexts, model: Model, settings: FilterSettings, exclusion: Exclusion
) -> Shared[PairFilter]:
    """Each worker makes its own from the model, which is all that can reach it on Spark Connect."""
    fitted = model._fitted
    knows_lengths = fitted.require_scorer().usual_ratio(model._two_languages(settings.training.langs)) is not None
    start = [] if knows_lengths else texts.first_batches(df)
    shared = for_workers(df.sparkSession, model)
    key = uuid.uuid4().hex
    return lambda: kept(key, lambda: filter_of_model(shared(), settings, exclusion, start))


def _filter_of_frame(
    df: DataFrame, texts: FrameTexts, columns: Sequence[str] | None, settings: FilterSettings, exclusion: Exclusion
) -> Shared[PairFilter]:
    corpus = FrameCorpus.of(df, settings.training.langs, columns)
    with scratch_job() as job:
        return corpus.share(learned_filter(corpus, texts.first_batches(df), settings, exclusion, job))


def _collected(test_set: Any) -> Any:
    """A DataFrame's columns of text, as a table on the driver."""
    if not hasattr(test_set, "sparkSession"):
        return test_set
    is_text = T.StringType | T.VarcharType | T.CharType
    names = [one.name for one in numbered(test_set).schema if isinstance(one.dataType, is_text)]
    with known_failures():
        rows = numbered(test_set).select(*(F.col(name).cast("binary") for name in names)).collect()
    return pa.table({name: pa.array([row[name] for row in rows], pa.binary()) for name in names})


def _judged(
    df: DataFrame, texts: FrameTexts, pair_filter: Shared[PairFilter], strings: Mapping[str, str], hears: bool
) -> DataFrame:
    """With the _VERDICT_COLUMNS, and the judged batch's columns `strings` under their keys."""

    def judge(rows: pa.RecordBatch) -> list[pa.Array]:
        judged = pair_filter().judge(texts.batch(rows))
        places = np.full(len(rows), -1)
        places[judged.verdicts["row"]] = np.arange(len(judged.verdicts))
        by_row = pa.array(places, mask=places < 0)
        words = pa.array(judged.verdicts["words"].copy()).take(by_row)
        keys = [pa.array(judged.verdicts[name].astype(np.int64)).take(by_row) for name in _KEYS]
        wording = pa.nulls(len(rows), pa.binary())
        if hears:
            wording = packed_column(judged.wording.view(np.uint8).reshape(-1, WORDING.itemsize)).take(by_row)
        whole = judged.batch.whole()
        scores = one_chunk(whole[pair_filter().settings.score_column])
        return [
            scores,
            one_chunk(whole[REASON]),
            words,
            wording,
            *keys,
            *(one_chunk(whole[n]) for n in strings.values()),
        ]

    return with_columns(df, [*_VERDICT_COLUMNS, *(T.StructField(name, T.StringType()) for name in strings)], judge)


def _heard_blocks(
    threshold: float, by_translators: bool, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """The rows come sorted by block. Each block's own go on, with their merits."""
    pieces = (batch.take(rows) for batch in batches for _, rows in groups(batch["block"].to_numpy()))
    for _, own_pieces in groupby(pieces, lambda piece: piece["block"][0].as_py()):
        block = pa.Table.from_batches(list(own_pieces))
        is_read = as_mask(block["wording"].is_valid())
        wording = np.frombuffer(b"".join(block["wording"].drop_null().to_pylist()), WORDING)
        merits = np.array(one_chunk(block["score"]).to_numpy(zero_copy_only=False))
        scores = np.where(wording["is_call"], np.nan, merits[is_read])
        merits[is_read] = scores_in_context(scores, wording, threshold, by_translators)
        block = block.set_column(block.column_names.index("merit"), "merit", pa.array(merits, from_pandas=True))
        yield from block.filter(block["is_own"]).to_batches()


def _hear_neighbours(judged: DataFrame, order: Sequence[str], threshold: float, by_translators: bool) -> DataFrame:
    """The last of `order` numbers the rows within the source that the others name."""
    *source, number = map(F.col, order)
    home = F.floor(number / _BLOCK_ROWS)
    spans = F.array_distinct(F.array(*(F.floor((number + step) / _BLOCK_ROWS) for step in (-_MARGIN, 0, _MARGIN))))
    copies = judged.withColumn("span", F.explode(spans)).withColumn("is_own", F.col("span").eqNullSafe(home))
    # A row with no number has no neighbours.
    copies = copies.withColumn("block", F.xxhash64(*source, "span", F.when(number.isNull(), F.col("place"))))
    blocks = copies.repartition("block").sortWithinPartitions("block", number, "place")
    heard = blocks.mapInArrow(partial(_heard_blocks, threshold, by_translators), blocks.schema)
    is_kept_call = (F.col("reason") == CopyRule.reason) & (F.col("merit") >= float(np.float32(threshold)))
    return heard.withColumn("reason", F.when(is_kept_call, None).otherwise(F.col("reason")))


def _reject_duplicates(
    judged: DataFrame, settings: FilterSettings, preferred: Sequence[Column], order: Sequence[str]
) -> DataFrame:
    for search in searches(settings):
        key = F.when(F.col("reason").isNull(), F.col(search.key)) if search.by_score else F.col(search.key)
        best_first = [*preferred, *([F.desc("score")] if search.by_score else []), *map(F.col, [*order, "place"])]
        # Each row with a null key is a group of its own.
        group = Window.partitionBy(key, F.when(key.isNull(), F.col("place"))).orderBy(*best_first)
        judged = judged.withColumn(
            "reason", F.when(F.row_number().over(group) > 1, DUPLICATE).otherwise(F.col("reason"))
        )
    return judged


def _numbered_name(df: DataFrame, name: str, keyword: str) -> str:
    """As `numbered` calls the column."""
    if not isinstance(name, str) or df.columns.count(name) != 1:
        raise InputError(f"`{keyword}` names {name!r}, which is no single column; there are {', '.join(df.columns)}")
    return f"c{df.columns.index(name)}"


def _order_columns(df: DataFrame, order_by: str | Sequence[str]) -> list[str]:
    names = [order_by] if isinstance(order_by, str) else order_by
    order = [_numbered_name(df, name, "order_by") for name in names]
    if order and not isinstance(df.schema[names[-1]].dataType, T.IntegralType):
        raise InputError(f"the last column of `order_by` must number the rows, and {names[-1]!r} holds no integers")
    return order


def _explanation(reason: Column) -> Column:
    """As `DecidedPart` gives it."""
    stock = [F.when(reason == name, phrase) for name, phrase in STOCK_PHRASES.items()]
    own = F.when(~reason.eqNullSafe(DUPLICATE), F.col(EXPLANATION.name))
    return F.coalesce(own, *stock, F.translate(reason, "_", " "))


def _count_levels(batches: Any) -> Iterator[pa.RecordBatch]:
    for rows in batches:
        candidates = rows.filter(rows["reason"].is_null())
        histogram = ScoreHistogram.of(candidates["score"].to_numpy(), candidates["words"].to_numpy())
        levels = np.flatnonzero(histogram.rows)
        yield pa.record_batch(
            {
                "level": np.append(levels, _REJECTED_LEVEL),
                "rows": np.append(histogram.rows[levels], len(rows) - len(candidates)),
                "words": np.append(histogram.words[levels], 0),
            }
        )


def _count_scores(judged: DataFrame) -> tuple[ScoreHistogram, int]:
    """This runs the DataFrame."""
    counted = judged.select("score", "words", "reason").mapInArrow(_count_levels, "level long, rows long, words long")
    with known_failures():
        sums = counted.groupBy("level").sum("rows", "words").collect()
    levels, rows, words = np.array(sums, np.int64).reshape(-1, 3).T
    is_candidate = levels != _REJECTED_LEVEL
    size = len(level_bounds())
    histogram = ScoreHistogram(*(np.bincount(levels[is_candidate], n[is_candidate], size) for n in (rows, words)))
    return histogram, int(rows.sum())


@takes(FilterSettings)
def filter_pairs(
    df: DataFrame,
    model: ModelLike | None = None,
    *,
    langs: Sequence[str],
    columns: Sequence[str] | None = None,
    reason_column: str = "reason",
    prefer: str | None = None,
    order_by: str | Sequence[str] = (),
    **options: Any,
) -> DataFrame:
    """Every row of `df`, with `score` and `reason` added as by `cosalign.filter_pairs`.

    With a model it is lazy, unless `keep_share` or `keep_words` is given. Without one it learns at once, which needs a
    SparkContext. `exclude` also takes DataFrames, whose text is collected at once.

    A DataFrame has no order, so a row's neighbours speak for it only with `order_by`: a column that numbers the rows,
    after any that name their file, as in ("source_file", "source_line"). Of duplicates, that with the highest value in
    the column `prefer` stays; else the first by `order_by`, and else the first in the order of the partitions.
    """
    texts = FrameTexts.of(df, two_languages(langs), columns)
    model = None if model is None else as_model(model)
    fitted = model._fitted if model else None
    options, test_tables = split_test_sets(options)
    settings = filter_settings(options, langs, fitted)
    preferred = [] if prefer is None else [F.desc_nulls_last(_numbered_name(df, prefer, "prefer"))]
    order = _order_columns(df, order_by)
    exclusion = read_exclusion(settings, list(map(_collected, test_tables)), fitted)
    added = added_columns(settings, exclusion)
    check_added(df.columns, settings, reason_column, added)
    if model:
        pair_filter = _filter_of_model(df, texts, model, settings, exclusion)
    else:
        pair_filter = _filter_of_frame(df, texts, columns, settings, exclusion)

    given = numbered(df)
    sides = zip(texts.places, texts.source.schema.names, strict=True) if settings.repair else ()
    strings = {f"mended_c{place}": name for place, name in sides} | {name: name for name in added.names}
    hears = bool(order) and not settings.asks_for_cut
    judged = _judged(given, texts, pair_filter, strings, hears).withColumn("merit", F.col("score"))
    if hears or searches(settings):
        judged = judged.withColumn("place", F.monotonically_increasing_id())
    if hears:
        judged = _hear_neighbours(judged, order, default_threshold(fitted), settings.strict_markup).drop("wording")
    judged = _reject_duplicates(judged, settings, preferred, order)

    least = float(np.float32(choose_threshold(settings, default_threshold(fitted), lambda: _count_scores(judged))))
    cut = F.when(F.col("score") < least, LOW_SCORE).otherwise(BAD_NEIGHBOURS)
    reason = F.coalesce(F.col("reason"), F.when(F.col("merit") < least, cut))
    own = [f"mended_{name}" if f"mended_{name}" in strings else name for name in given.columns]
    notes = [_explanation(reason) if name == EXPLANATION.name else F.col(name) for name in added.names]
    return judged.select(*own, "score", reason, *notes).toDF(
        *df.columns, settings.score_column, reason_column, *added.names
    )
