"""Spark's results equal the plain loop's, at any partition count."""

import gzip

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality

from cosalign.model.loading import load_model
from cosalign.spark import shipping
from support import assert_same_rows, fails, parallel, rejected_of, run, treebank, write_tsv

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


@pytest.mark.parametrize("command", ["ingest", "score", "filter"])
def test_row_commands(both, messy, model, command):
    loop, spread = both(command, *messy, *(("--model", model) * (command != "ingest")), on_spark=("--partitions", 3))
    assert_same_rows(loop, spread)
    assert rejected_of(loop) == rejected_of(spread)


def test_mine(both, unseen, model):
    folders = both("mine", unseen, unseen, "--langs", "fr,en", "--model", model, on_spark=("--partitions", 2))
    assert_same_rows(*(pd.read_parquet(folder).sort_values("fr_id") for folder in folders))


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
