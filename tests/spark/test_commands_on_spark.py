"""Spark's results equal the plain loop's, at any partition count."""

import gzip

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality

from cosalign.model.loading import load_model
from cosalign.spark import shipping
from cosalign.tasks.mine import blocks, candidates
from cosalign.tasks.mine import search as shards
from support import assert_same_rows, fails, parallel, rejected_of, rows_of, run, treebank, write_tsv

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def both(tmp_path):
    def twice(*words, on_spark=()):
        run(*words, "--out", tmp_path / "loop")
        run(*words, "--out", tmp_path / "spark", *on_spark, spark=True)
        return tmp_path / "loop", tmp_path / "spark"

    return twice


@pytest.fixture
def messy(tmp_path):
    rows = parallel(300, 6)
    path = write_tsv(
        tmp_path / "messy.tsv", [*rows[:99], ("a\rb", rows[0][1]), ("", ""), ("x",), *rows[99:], *rows[:9]]
    )
    (tmp_path / "packed.tsv.gz").write_bytes(gzip.compress(path.read_bytes()))
    return path, tmp_path / "packed.tsv.gz"


@pytest.mark.parametrize(("engine", "partitions"), [("arrow", 1), ("arrow", 2), ("arrow", 7), ("udf", 3)])
def test_encode(spark, both, messy, mapped_model, engine, partitions):
    loop, spread = both(
        "encode", *messy, "--model", mapped_model, on_spark=("--partitions", partitions, "--engine", engine)
    )
    assert_same_rows(loop, spread)
    assert rejected_of(loop) == rejected_of(spread) == {101: "no_tokens", 102: "empty", 103: "wrong_columns"}
    frames = [spark.read.parquet(str(folder)).drop("fr_vector", "en_vector") for folder in (loop, spread)]
    assert_df_equality(*frames, ignore_row_order=True)


@pytest.mark.parametrize(("engine", "dtype"), [("arrow", "float32"), ("udf", "float32"), ("udf", "int8")])
def test_packed_vectors_are_the_lists_values(tmp_path, unseen, model, engine, dtype):
    command = ("encode", unseen, "--model", model, "--dtype", dtype, "--out")
    run(*command, tmp_path / "lists")
    run(*command, tmp_path / "packed", "--packed", "--engine", engine, "--partitions", 2, spark=True)
    for column in ("fr_vector", "en_vector"):
        lists = np.stack(rows_of(tmp_path / "lists")[column])
        packed = np.frombuffer(b"".join(rows_of(tmp_path / "packed")[column]), dtype)
        np.testing.assert_array_equal(packed.reshape(lists.shape), lists)


@pytest.mark.parametrize("partitions", [1, 2, 7])
def test_maps(tmp_path, corpus, vectors, mapped_model, partitions, monkeypatch):
    monkeypatch.setattr(shipping, "BROADCAST_BYTES", 1000 * partitions**2)  # as files, or in the broadcast
    run(
        "fit",
        corpus,
        "--out",
        tmp_path,
        "--vectors",
        vectors["fr"],
        vectors["en"],
        "--partitions",
        partitions,
        spark=True,
    )
    for lang in ("fr", "en"):
        np.testing.assert_allclose(
            *(load_model(own).encoder.sources[0].map(lang).matrix for own in (tmp_path, mapped_model)), atol=1e-3
        )


def test_a_learned_table(both, corpus):
    folders = both("fit", corpus, "--dim", 32, "--epochs", 2, on_spark=("--partitions", 3))
    assert len({load_model(folder).signature for folder in folders}) == 1


@pytest.mark.parametrize(
    ("partitions", "words"),
    [
        (3, "ingest"),
        (1, "score"),
        (3, "score --explain"),
        (1, "filter --keep-words 1000 --unique sentence"),
        (4, "filter --keep-share 0.3 --unique template --repair"),
        (1, "links"),
        (3, "links --tokenize"),
    ],
)
def test_row_commands(both, messy, model, partitions, words):
    flags = () if words == "ingest" else ("--model", model)
    loop, spread = both(*words.split(), *messy, *flags, on_spark=("--partitions", partitions))
    pd.testing.assert_frame_equal(rows_of(loop), rows_of(spread), atol=2e-4)
    rejected = [rows_of(folder / "_rejected").drop(columns="kept_before") for folder in (loop, spread)]  # in its part
    pd.testing.assert_frame_equal(*rejected, atol=2e-4)
    assert len(rows_of(loop)) > 50


@pytest.mark.parametrize(("partitions", "search"), [(2, "exact"), (1, "approximate"), (3, "approximate")])
def test_mine(tmp_path, model, partitions, search, monkeypatch):
    if search == "approximate":
        monkeypatch.setattr(blocks, "EXACT_PRODUCTS", 0)
    if partitions == 3:
        monkeypatch.setattr(shards, "SHARD_SENTENCES", 300)
        monkeypatch.setattr(candidates, "EDGES_A_TASK", 400)
    files = [
        write_tsv(tmp_path / f"c.{lang}", [[pair[side]] for pair in parallel(200, 4) + parallel(300, 20 + side)], None)
        for side, lang in enumerate(("fr", "en"))
    ]
    command = ("mine", *files, "--model", model, "--probes", 4, "--out")
    loop = run(*command, tmp_path / "loop")
    spread = run(*command, tmp_path / "spark", "--partitions", partitions, spark=True)
    assert spread["search"] == search and spread["pairs"] > 150 and spread.get("recall") == loop.get("recall")
    assert_same_rows(*(pd.read_parquet(tmp_path / name).sort_values("fr_id") for name in ("loop", "spark")))


@pytest.mark.parametrize(("partitions", "pair_by"), [(1, "name"), (3, "content")])
def test_align(tmp_path, both, model, partitions, pair_by):
    for side, lang in enumerate(("fr", "en")):
        texts = [[pair[side] for pair in parallel(25, 30 + number)] for number in range(side, 7)]
        documents = ["\n".join(text[: 9 + side] + text[10 + side :]) for text in texts]
        table = pd.DataFrame({"id": [f"text{number}" for number in range(side, 7)], lang: documents})
        table.to_parquet(tmp_path / f"{lang}.parquet", row_group_size=2)
    files = tmp_path / "fr.parquet", tmp_path / "en.parquet"
    flags = ("--model", model, "--segmented", "--pair-by", pair_by)
    loop, spread = both("align", *files, *flags, on_spark=("--partitions", partitions))
    for rows in ("", "_rejected"):
        pd.testing.assert_frame_equal(pd.read_parquet(loop / rows), pd.read_parquet(spread / rows), atol=2e-4)
    assert len(pd.read_parquet(loop)) > 120


@pytest.mark.parametrize("partitions", [1, 3])
def test_lexicon(both, messy, model, partitions):
    loop, spread = both("lexicon", *messy, "--model", model, on_spark=("--partitions", partitions))
    assert loop.read_text() == spread.read_text() and loop.read_text().count("\n") > 250


def test_codes(both, codes, vectors, word_list):
    folders = both(
        "sparse", "code", codes, "--vectors", vectors["ru"], "--seed-words", word_list, on_spark=("--partitions", 7)
    )
    pd.testing.assert_frame_equal(*(pd.read_parquet(folder / "codes") for folder in folders), check_exact=True)


def test_tagging(tmp_path, both, tagger):
    folders = both(
        "tagger",
        "tag",
        treebank(tmp_path / "a", "fr", 50),
        "--tagger",
        tagger,
        "--lang",
        "fr",
        on_spark=("--partitions", 3),
    )
    loop, spread = ([file.read_text() for file in sorted(folder.glob("*.conllu"))] for folder in folders)
    assert len(spread) == 3 and "".join(spread) == loop[0]


def test_bad_input_met_on_a_worker_is_one_message(tmp_path):
    for name, count in (("c.fr", 1000), ("c.en", 999)):
        (tmp_path / name).write_bytes(gzip.compress(b"line\n" * count))
    assert "c.en has 999" in fails("ingest", tmp_path / "c.*", "--out", tmp_path / "out", spark=True)
    assert not (tmp_path / "out").exists()


def test_doctor_and_demo():
    report = run("doctor", spark=True)
    assert report["faults"] == [] and report["executors"][0]["threads"] == "1"
    assert run("demo", spark=True)["held_out"][0]["cosine"]["p1"] > 90
