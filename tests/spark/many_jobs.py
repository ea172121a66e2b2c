"""Runs scripts of jobs/ in one application, whose executors so unpack the environment once.

`spark-submit many_jobs.py JOBS.json RESULTS.json`; the first holds each job's script and arguments, by name.
"""

import io
import json
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from pyspark.sql import SparkSession

jobs_file, results_file = map(Path, sys.argv[1:])
spark = SparkSession.builder.getOrCreate()
results = {}
for name, words in json.loads(jobs_file.read_text()).items():
    sys.argv = [*words, "--json"]
    out = io.TextIOWrapper(io.BytesIO(), write_through=True)
    errors = io.StringIO()
    spark.sparkContext.setJobGroup(name, name)
    try:
        with redirect_stdout(out), redirect_stderr(errors):
            runpy.run_path(words[0], run_name="__main__")
    except SystemExit as ended:
        results[name] = {
            "status": ended.code,
            "out": out.buffer.getvalue().decode(),
            "errors": errors.getvalue(),
            "spark_jobs": len(spark.sparkContext.statusTracker().getJobIdsForGroup(name)),
        }
results_file.write_text(json.dumps(results))
spark.stop()
