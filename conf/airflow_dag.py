"""Encode each day's new files. Needs apache-airflow-providers-apache-spark, and a connection `spark_default`."""

from datetime import datetime, timedelta
from pathlib import Path

from airflow import DAG
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator

HOME = "/opt/cosalign"
# As `properties_file`, these would take the place of the cluster's own spark-defaults.conf.
LINES = Path(HOME, "conf/cluster.properties").read_text().splitlines()
SETTINGS = dict(line.split() for line in LINES if line.startswith("spark."))

# The job itself finds what is new, so missed days need no catching up, and a retry resumes.
with DAG("cosalign_encode", schedule="30 2 * * *", start_date=datetime(2026, 1, 1), catchup=False, max_active_runs=1):
    SparkSubmitOperator(
        task_id="encode",
        application=f"{HOME}/jobs/encode.py",
        application_args=["--config", f"{HOME}/conf/nightly.toml"],
        archives=f"{HOME}/dist/environment.tar.gz#environment",
        conf={
            **SETTINGS,
            "spark.pyspark.python": "./environment/bin/python",
            "spark.pyspark.driver.python": f"{HOME}/.venv/bin/python",
        },
        retries=3,
        retry_delay=timedelta(minutes=10),
    )
