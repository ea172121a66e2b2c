import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pyspark
import pytest

from support import rows_of, write_tsv

FAULTS = ("task", "slow", "executor")
ROWS = 60_000


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, java):
    folder = tmp_path_factory.mktemp("faults")
    corpus = write_tsv(folder / "a.tsv", [(f"phrase {n:09} " * 4, f"sentence {n:09} " * 3) for n in range(ROWS)])
    # Executors work in Spark's own folder, so they get a copy of it made of links.
    (folder / "spark").mkdir()
    for entry in Path(pyspark.__file__).parent.iterdir():
        (folder / "spark" / entry.name).symlink_to(entry)
    scala = next((folder / "spark/jars").glob("scala-library-*")).name.split("-")[2][:4]
    environment = os.environ | {"SPARK_HOME": str(folder / "spark"), "SPARK_SCALA_VERSION": scala}
    subprocess.run(
        [sys.executable, Path(__file__).with_name("faulty_job.py"), corpus, folder, *FAULTS],
        env=environment,
        check=True,
        timeout=300,
    )
    return folder


@pytest.mark.parametrize("fault", FAULTS)
def test_every_row_is_there_once(outputs, fault):
    assert (outputs / f"{fault}.struck").exists()
    assert rows_of(outputs / fault)["source_line"].tolist() == list(range(2, ROWS + 2))


@pytest.mark.parametrize("fault", ["task", "slow"])
def test_workers_leave_no_scratch_folders(outputs, fault):
    folder = Path((outputs / f"{fault}.struck").read_text())
    assert folder.name.startswith("cosalign-") and not folder.exists()


# A command whose one task says that it has begun, and never ends.
STUCK = """
import pathlib, sys, time
from cosalign.cli import main
from cosalign.tasks.encode.ingest import IngestTask

def stuck(batch, marker=sys.argv.pop(1)):
    pathlib.Path(marker).touch()
    time.sleep(600)

IngestTask.prepare = lambda task, job: stuck
sys.exit(main())
"""


def test_ctrl_c_on_spark_is_one_line(tmp_path, java, unseen):
    begun = tmp_path / "begun"
    words = [begun, "ingest", unseen, "--out", tmp_path / "out", "--master", "local[1]", "--quiet"]
    command = [sys.executable, "-c", STUCK, *words]
    # A process in the background would inherit its shell's deafness to the signal.
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=hearing
    ) as job:
        while not begun.exists():
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.2)
        os.killpg(job.pid, signal.SIGINT)  # as a terminal does
        errors = job.communicate(timeout=120)[1]
    assert (job.returncode, errors) == (1, "cosalign: error: interrupted\n")
    assert not (tmp_path / "out").exists()
