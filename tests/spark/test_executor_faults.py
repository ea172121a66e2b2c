import os
import subprocess
import sys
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
