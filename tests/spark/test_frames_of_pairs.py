"""The command, the Python function and the DataFrame function give the same rows."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from pyspark.sql import functions as F

import cosalign
import cosalign.spark
from cosalign import InputError, Model
from support import ROOT, parallel, run, word_for_word

LANGS = ["fr", "en"]
GOOD = parallel(150, 11)
WRONG = [(fr, en) for (fr, _), (_, en) in zip(GOOD[:20], parallel(20, 13), strict=True)]
NUMBERED = [(f"{GOOD[5][0]} {n}", f"{GOOD[5][1]} {n}") for n in (12, 345, 6789)]
ODD = [(GOOD[1][1], GOOD[1][1]), ("", GOOD[2][1]), (None, None), (None, None), (f"<b>{GOOD[3][0]}</b>", GOOD[4][1])]
ROWS = [*WRONG, *GOOD, *NUMBERED, *ODD, *GOOD[:5]]
PAIRS = "id long, fr string, en string"
JUDGED = f"{PAIRS}, score float, reason string"


@pytest.fixture(autouse=True)
def few_shuffle_partitions(spark):
    spark.conf.set("spark.sql.shuffle.partitions", 3)
    yield
    spark.conf.unset("spark.sql.shuffle.partitions")


def table_of(rows):
    return pa.table([range(len(rows)), *zip(*rows, strict=True)], names=["id", *LANGS])


def frame_of(spark, table, schema, partitions=1):
    """In the table's order."""
    rows = [tuple(row.values()) for row in table.to_pylist()]
    if partitions == 1:
        return spark.createDataFrame(rows, schema)
    return spark.createDataFrame(spark.sparkContext.parallelize(rows, partitions), schema)


def by_the_command(folder, table, command, *flags):
    """The kept and the rejected rows together, each with its id."""
    pq.write_table(table, folder / "in.parquet")
    run(command, folder / "in.parquet", "--out", folder / "out", *flags)
    parts = [pq.read_table(folder / "out"), pq.read_table(folder / "out/_rejected")]
    rows = pa.concat_tables(parts, promote_options="default").sort_by("source_line")
    return rows.drop_columns("id").append_column("id", table["id"])


def assert_same(actual, spark, schema, *tables):
    actual = spark.createDataFrame(sorted(actual.collect()), actual.schema)
    for table in tables:
        expected = frame_of(spark, table.select(actual.columns).sort_by(actual.columns[0]), schema)
        assert_approx_df_equality(actual, expected, 1e-5, ignore_nullable=True)


@pytest.mark.parametrize(
    ("partitions", "options", "flags"),
    [
        (1, {}, ()),
        (2, {"keep_share": 0.5, "unique": "sentence"}, ("--keep-share", 0.5, "--unique", "sentence")),
        (3, {"keep_words": 400, "skip": ["duplicate"]}, ("--keep-words", 400, "--skip", "duplicate")),
        (7, {"unique": "template", "repair": True}, ("--unique", "template", "--repair")),
    ],
)
def test_filter_pairs(tmp_path, spark, model, partitions, options, flags):
    table = table_of(ROWS)
    judged = cosalign.spark.filter_pairs(frame_of(spark, table, PAIRS, partitions), model, langs=LANGS, **options)
    in_python = cosalign.filter_pairs(table, LANGS, model, **options)
    assert_same(judged, spark, JUDGED, in_python, by_the_command(tmp_path, table, "filter", "--model", model, *flags))
    assert in_python["reason"].to_pylist().count("duplicate") >= {"sentence": 25, "template": 7}.get(
        options.get("unique"), 0
    )


def test_filter_pairs_with_no_model(spark):
    table = table_of([*ROWS, *parallel(500, 14)])
    judged = cosalign.spark.filter_pairs(frame_of(spark, table, PAIRS, 3), langs=LANGS)
    assert_same(judged, spark, JUDGED, cosalign.filter_pairs(table, LANGS))


def test_filter_pairs_with_a_model_of_format_1(spark):
    table = table_of([*word_for_word(50, 1), *ODD])
    model = ROOT / "tests/fixtures/model-1"
    judged = cosalign.spark.filter_pairs(frame_of(spark, table, PAIRS, 2), model, langs=LANGS)
    assert_same(judged, spark, JUDGED, cosalign.filter_pairs(table, LANGS, model))


@pytest.mark.parametrize("partitions", [1, 5])
def test_score(tmp_path, spark, model, partitions):
    table = table_of(ROWS)
    scored = cosalign.spark.score(frame_of(spark, table, PAIRS, partitions), model, LANGS)
    in_python = table.append_column("score", pa.array(Model.load(model).score(table["fr"], table["en"], LANGS)))
    stored = by_the_command(tmp_path, table, "score", "--model", model)
    stored = table.append_column("score", stored["score"].fill_null(0))
    assert_same(scored, spark, f"{PAIRS}, score float", in_python, stored)


@pytest.mark.parametrize(("partitions", "tokenize"), [(1, False), (5, True)])
def test_links(tmp_path, spark, model, partitions, tokenize):
    table = table_of(ROWS)
    linked = cosalign.spark.links(frame_of(spark, table, PAIRS, partitions), model, LANGS, tokenize=tokenize)
    in_python = pa.table(Model.load(model).links(table["fr"], table["en"], LANGS, tokenize=tokenize))
    stored = by_the_command(tmp_path, table, "links", "--model", model, *(["--tokenize"] if tokenize else []))
    schema = f"{PAIRS}, fr_tokens string, en_tokens string, links string" if tokenize else f"{PAIRS}, links string"
    assert_same(linked, spark, schema, in_python.append_column("id", table["id"]), stored)


@pytest.mark.parametrize("partitions", [1, 3])
def test_mine(tmp_path, spark, model, partitions):
    texts = [[pair[side] for pair in [*parallel(200, 20 + side), *GOOD, *GOOD[:3], (None, "")]] for side in (0, 1)]
    tables = [pa.table({"id": range(len(side)), "text": side}) for side in texts]
    frames = [frame_of(spark, table, "id long, text string", partitions) for table in tables]
    mined = cosalign.spark.mine(*frames, model, langs=LANGS, columns=["text", "text"], work=tmp_path / "work")
    files = [tmp_path / f"{lang}.parquet" for lang in LANGS]
    for table, file in zip(tables, files, strict=True):
        pq.write_table(table, file)
    flags = ("--langs", "fr,en", "--columns", "text", "--id-column", "id")
    run("mine", *files, *flags, "--model", model, "--out", tmp_path / "out")
    stored = pd.read_parquet(tmp_path / "out").astype({"fr_id": int, "en_id": int})
    schema = "fr_id long, en_id long, fr string, en string, margin float, score float"
    assert len(stored) > 120
    assert_same(mined, spark, schema, pa.table(Model.load(model).mine(*texts, LANGS)), pa.table(stored))


def test_mine_with_no_model_learns_from_shared_spellings(spark):
    def dialect(english):
        return " ".join(f"{word}o" if word.isalpha() else word for word in english.split())

    shared = [en for _, en in parallel(400, 4)]
    first, second = ([*shared, *(en for _, en in parallel(400, seed))] for seed in (20, 21))
    frames = [
        spark.createDataFrame([(text,) for text in texts], [lang])
        for lang, texts in (("sco", map(dialect, first)), ("en", second))
    ]
    mined = cosalign.spark.mine(*frames, langs=["sco", "en"]).collect()
    assert sum(row.sco == dialect(row.en) for row in mined) > 0.85 * max(len(shared), len(mined))


def test_mine_within_groups(spark, model):
    french = spark.createDataFrame([(fr, n % 3) for n, (fr, _) in enumerate(GOOD)], "fr string, site int")
    english = spark.createDataFrame([(min(n % 3, 1), en) for n, (_, en) in enumerate(GOOD)], "site int, en string")
    mined = cosalign.spark.mine(french, english, model, langs=LANGS, within="site").toPandas()
    assert list(mined) == ["fr_site", "en_site", "fr", "en", "margin", "score"]
    assert len(mined) > 85 and mined["fr_site"].equals(mined["en_site"])


def test_the_callers_columns_are_kept_and_nothing_runs_until_asked(spark, model):
    odd = ["id as place", "fr as `a.b`", "en as words", "array(id, 2) as c0", "struct(id, fr) as pair", "id as place"]
    df = frame_of(spark, table_of(GOOD[:20]), PAIRS).selectExpr(*odd, "cast(X'ff' as string) as bad")
    given = {"langs": ["French", "en"], "columns": ["a.b", "words"]}
    functions = (cosalign.spark.score, cosalign.spark.filter_pairs, cosalign.spark.links)
    for function in functions:
        function(df.where(F.raise_error("it ran").isNull()), model, **given)
    judged = cosalign.spark.filter_pairs(df, model, **given)
    assert judged.schema[:-2] == df.schema
    assert sorted(tuple(row)[:-2] for row in judged.collect()) == sorted(map(tuple, df.collect()))
    unreadable = cosalign.spark.filter_pairs(df, model, langs=LANGS, columns=["bad", "words"]).select("reason")
    assert_df_equality(unreadable.distinct(), spark.createDataFrame([("invalid_encoding",)], "reason string"))
    for function in functions:
        with pytest.raises(InputError, match="already a column"):
            function(df.withColumns({"score": F.lit(1), "links": F.lit(1)}), model, **given)
        with pytest.raises(InputError, match="unknown language 'de'"):
            function(df, model, **given | {"langs": ["de", "en"]})
