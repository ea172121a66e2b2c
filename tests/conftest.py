import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from cosalign.spark.session import find_java
from support import LEXICONS, parallel, run, treebank, word_vectors, write_base, write_tsv, write_vectors

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="session")
def corpus(home):
    return write_tsv(home / "corpus.tsv", parallel(2000))


@pytest.fixture(scope="session")
def unseen(home):
    return write_tsv(home / "unseen.tsv", parallel(200, seed=1))


@pytest.fixture(scope="session")
def vectors(home):
    """`LANG=PATH` for each language."""
    return {
        lang: f"{lang}={write_vectors(home / f'{lang}.vec', words, word_vectors(lang))}"
        for lang, words in LEXICONS.items()
    }


@pytest.fixture(scope="session")
def model(home, corpus):
    run("fit", corpus, "--out", home / "model", "--dim", 128)
    return home / "model"


@pytest.fixture(scope="session")
def mapped_model(home, corpus, vectors):
    run("fit", corpus, "--out", home / "mapped", "--vectors", vectors["fr"], vectors["en"])
    return home / "mapped"


@pytest.fixture(scope="session")
def base(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        yield write_base(home / "base")


@pytest.fixture(scope="session")
def word_list(home):
    return write_tsv(home / "words.tsv", list(zip(*LEXICONS.values(), strict=True))[:150], tuple(LEXICONS))


@pytest.fixture(scope="session")
def codes(home, vectors, word_list):
    small = ("--atoms", 32, "--iterations", 30, "--seed-words", word_list)
    run("sparse", "fit", "--vectors", vectors["fr"], vectors["en"], "--out", home / "codes", *small)
    return home / "codes"


@pytest.fixture(scope="session")
def tagger(home, codes):
    run(
        "tagger",
        "train",
        treebank(home / "en.conllu", "en", 200),
        "--codes",
        codes,
        "--lang",
        "en",
        "--out",
        home / "tagger",
    )
    return home / "tagger"


@pytest.fixture(scope="session")
def java():
    if not find_java():
        pytest.skip("Spark needs Java")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"


@pytest.fixture(scope="session")
def spark(java):
    """Commands that are run with `spark=True` use this session."""
    from pyspark.sql import SparkSession

    quiet = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False, "spark.log.level": "OFF"}
    session = SparkSession.builder.master("local[2,2]").config(map=quiet).getOrCreate()
    yield session
    session.stop()
