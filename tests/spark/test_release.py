"""What the first release's own code makes and gives, today's code opens and gives too."""

import io
import os
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from pyspark.ml import PipelineModel

from cosalign import Model
from support import ROOT, parallel, rows_of, run, write_tsv

RELEASE = "3158e92"
PAIRS = [*parallel(30, 1), ("Été à Москва, 中文 42 👍🏽", "<b>Summer</b> &amp; 43")]
PROGRAM = f"""
import sys
import numpy as np
import cosalign, cosalign.spark
from cosalign.cli import main
from pyspark.ml import Pipeline
from pyspark.sql import SparkSession

assert cosalign.__file__.startswith(sys.argv[1])
assert main(["fit", "train.tsv", "--out", "model", "--dim", "32", "--epochs", "2", "--master", "none"]) == 0
flags = ["--model", "model", "--out", "vectors", "--incremental", "--master", "none"]
assert main(["encode", sys.argv[1] + "/days", *flags]) == 0
model = cosalign.Model.load("model")
french, english = zip(*{PAIRS!r})
np.savez("given", vectors=model.encode(french, "fr"), scores=model.score(french, english, ("fr", "en")))
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
stage = cosalign.spark.SentenceEncoder(model=sys.argv[1] + "/model", inputCol="fr", outputCol="vector", lang="fr")
Pipeline(stages=[stage]).fit(spark.createDataFrame([("a",)], "fr string")).save(sys.argv[1] + "/pipeline")
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory, java):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "lib"], capture_output=True)
    if archive.returncode:
        pytest.skip(f"commit {RELEASE} is not in this checkout")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    write_tsv(folder / "train.tsv", parallel(1000))
    write_tsv(folder / "days/1.tsv", PAIRS)
    environment = os.environ | {"PYTHONPATH": str(folder / "lib")}
    subprocess.run([sys.executable, "-c", PROGRAM, folder], cwd=folder, env=environment, check=True)
    return folder


def test_its_model_gives_the_same_vectors_and_scores(made):
    model = Model.load(made / "model", verify=True)
    given = np.load(made / "given.npz")
    french, english = zip(*PAIRS, strict=True)
    np.testing.assert_allclose(model.encode(french, "fr"), given["vectors"], atol=1e-5)
    np.testing.assert_allclose(model.score(french, english, ("fr", "en")), given["scores"], atol=1e-4)


def test_its_incremental_output_goes_on(made):
    written = {file: file.read_bytes() for file in (made / "vectors").glob("*.parquet")}
    write_tsv(made / "days/2.tsv", PAIRS[:5])
    run("encode", made / "days", "--model", made / "model", "--out", made / "vectors", "--incremental")
    assert written and all(file.read_bytes() == content for file, content in written.items())
    vectors = np.load(made / "given.npz")["vectors"]
    np.testing.assert_allclose(np.stack(rows_of(made / "vectors")["fr_vector"]), [*vectors, *vectors[:5]], atol=1e-3)


def test_its_pipeline_loads(made, spark):
    rows = PipelineModel.load(str(made / "pipeline")).transform(spark.createDataFrame(PAIRS, "fr string, en string"))
    vectors = [row["vector"] for row in rows.collect()]
    np.testing.assert_allclose(vectors, np.load(made / "given.npz")["vectors"], atol=1e-5)
