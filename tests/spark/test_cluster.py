"""spark-submit on a standalone master with two workers, from the built package alone.

COSALIGN_DIST names the folder that scripts/package.sh wrote. The package needs the `sparse` extra.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyspark
import pytest

from cosalign.model.loading import load_model
from support import ROOT, assert_same_rows, run, treebank

pytestmark = pytest.mark.skipif("COSALIGN_DIST" not in os.environ, reason="COSALIGN_DIST names no built package")
SPARK = Path(pyspark.__file__).parent


@pytest.fixture(scope="module")
def submit(tmp_path_factory, java):
    folder = tmp_path_factory.mktemp("cluster")
    archive = Path(os.environ["COSALIGN_DIST"], "environment.tar.gz").resolve()
    (folder / "driver").mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder / "driver"], check=True)
    shutil.copytree(ROOT / "jobs", folder / "jobs")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYSPARK", "VIRTUAL_ENV"))
    }
    environment |= {
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PATH": environment["PATH"].replace(f"{sys.prefix}/bin", ""),
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    master = f"spark://127.0.0.1:{port}"
    logs = [folder / f"{n}.log" for n in range(3)]
    daemons = [("master.Master", "--port", port)]
    daemons += [
        ("worker.Worker", "--cores", 1, "--memory", "1g", "--work-dir", folder / f"worker{n}", master) for n in range(2)
    ]

    def submitted(job, *words, packed=True):
        if not packed:
            # The dependencies without cosalign, as on nodes that an administrator set up.
            without = shutil.ignore_patterns("cosalign*")
            shutil.copytree(folder / "driver", folder / "bare", symlinks=True, ignore=without, copy_function=os.link)
        pythons = {
            "PYSPARK_DRIVER_PYTHON": str(folder / "driver/bin/python"),
            "PYSPARK_PYTHON": "./environment/bin/python" if packed else str(folder / "bare/bin/python"),
        }
        archives = ("--archives", f"{archive}#environment") * packed
        command = [SPARK / "bin/spark-submit", "--master", master, *archives, f"jobs/{job}.py"]
        ended = subprocess.run(
            [*command, *map(str, words), "--json"],
            cwd=folder,
            env=environment | pythons,
            capture_output=True,
            timeout=300,
        )
        assert ended.returncode == 0, ended
        for unpacked in (*folder.glob("worker*/app-*"), *folder.glob("bare")):
            shutil.rmtree(unpacked, ignore_errors=True)
        return json.loads(ended.stdout)

    with ExitStack() as stack:
        for (name, *flags), log, ready in zip(
            daemons, logs, ("ALIVE", "Successfully registered", "Successfully registered"), strict=True
        ):
            command = [
                SPARK / "bin/spark-class",
                f"org.apache.spark.deploy.{name}",
                "--host",
                "127.0.0.1",
                "--webui-port",
                "0",
                *map(str, flags),
            ]
            daemon = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
            )
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)
            deadline = time.monotonic() + 90
            while ready not in log.read_text():
                assert daemon.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
        yield submitted
    shutil.rmtree(folder / "driver")


@pytest.fixture
def both(tmp_path, submit):
    def twice(job, *words):
        run(*job.split("_"), *words, "--out", tmp_path / "local")
        submit(job, *words, "--out", tmp_path / "cluster", "--partitions", 4)
        return tmp_path / "local", tmp_path / "cluster"

    return twice


def test_fit(both, corpus, vectors):
    folders = both("fit", corpus, "--vectors", vectors["fr"], vectors["en"])
    np.testing.assert_allclose(
        *(load_model(folder).encoder.sources[0].map("fr").matrix for folder in folders), atol=1e-3
    )


def test_encode_with_a_table_large_enough_to_travel_as_a_file(tmp_path, both):
    sample = ROOT / "lib/cosalign/cli/sample.tsv"
    run("fit", sample, "--out", tmp_path / "model", "--dim", 4096, "--epochs", 1)
    assert (tmp_path / "model/table.rows.npy").stat().st_size > 4 << 20
    assert_same_rows(*both("encode", sample, "--model", tmp_path / "model"))


@pytest.mark.parametrize(
    ("job", "flags"), [("ingest", ()), ("score", ()), ("filter", ()), ("encode", ("--engine", "udf"))]
)
def test_row_jobs(tmp_path, submit, unseen, model, job, flags):
    words = (unseen, *("--model", model) * (job != "ingest"), "--out")
    run(job, *words, tmp_path / "local")
    submit(job, *words, tmp_path / "cluster", *flags, "--partitions", 4)
    assert_same_rows(tmp_path / "local", tmp_path / "cluster")


def test_cosalign_sends_its_own_code(tmp_path, submit, unseen, model):
    run("score", unseen, "--model", model, "--out", tmp_path / "local")
    submit("score", unseen, "--model", model, "--out", tmp_path / "cluster", packed=False)
    assert_same_rows(tmp_path / "local", tmp_path / "cluster")


def test_mine(both, unseen, model):
    assert_same_rows(
        *(
            pd.read_parquet(folder).sort_values("fr_id")
            for folder in both("mine", unseen, unseen, "--langs", "fr,en", "--model", model)
        )
    )


@pytest.mark.parametrize("job", ["sparse_fit", "sparse_code"])
def test_codes(both, codes, vectors, word_list, job):
    words = (
        (codes, "--vectors", vectors["ru"])
        if job == "sparse_code"
        else ("--vectors", vectors["ru"], vectors["en"], "--atoms", 32)
    )
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(folder / "codes") for folder in both(job, *words, "--seed-words", word_list))
    )


def test_tagging(tmp_path, both, tagger):
    folders = both("tagger_tag", treebank(tmp_path / "a", "fr", 50), "--tagger", tagger, "--lang", "fr")
    assert len({"".join(file.read_text() for file in sorted(folder.glob("*.conllu"))) for folder in folders}) == 1


def test_doctor(submit):
    assert submit("doctor")["executors"][0]["executable"].endswith("environment/bin/python")
