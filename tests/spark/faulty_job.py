"""Copies a corpus on real executor processes, with one fault: `python faulty_job.py INPUT FOLDER FAULT...`"""

import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

from cosalign.formats.corpus.columns import Request
from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.store.output import writing
from cosalign.formats.store.storage import Location
from cosalign.spark.runner import SparkRunner
from cosalign.tasks.rows import RowJob, RunOptions, write_rows


@dataclass
class Fault:
    kind: str
    marker: Path

    def __call__(self, batch):
        """Strikes once, on a later batch of the first part, when that part's file is half written."""
        from cosalign.formats.corpus import parquet

        parquet.ROW_GROUP_BYTES = 1
        if 1000 < batch.rows["source_line"][0].as_py() < 20_000 and not self.marker.exists():
            self.marker.touch()
            if self.kind == "task":
                raise RuntimeError("a passing fault")
            if self.kind == "slow":
                time.sleep(25)
            if self.kind == "executor":
                executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().split()[3])
                os.kill(executor, signal.SIGKILL)
                os.kill(os.getpid(), signal.SIGKILL)
        return batch


settings = {
    "spark.speculation": True,
    "spark.speculation.quantile": 0.5,
    "spark.log.level": "OFF",
    "spark.ui.enabled": False,
}
spark = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
runner = SparkRunner(lambda: spark)
sources = find_sources([sys.argv[1]], Request())
for kind in sys.argv[3:]:
    fault = Fault(kind, Path(sys.argv[2], f"{kind}.struck"))
    with writing(Location.of(f"{sys.argv[2]}/{kind}")) as output:
        write_rows(
            RowJob("corpus", prepare=lambda fault=fault: fault), sources, runner, output, RunOptions(partitions=3)
        )
spark.stop()
