"""What Spark writes is read, and Spark reads what is made of it."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from support import rows_of, run


def test_timestamps_come_back_as_the_same_instants(tmp_path, spark):
    instants = "timestamp'2024-03-01 12:00:00.123456Z'", "timestamp'9999-12-31 00:00:00Z'"
    rows = spark.sql(f"select 'oui' fr, 'yes' en, {instants[0]} seen, array({instants[1]}) until")
    rows.write.parquet(str(tmp_path / "int96"))
    nanoseconds = pa.timestamp("ns", "UTC")
    seen = datetime(2024, 3, 1, 12, 0, 0, 123456, UTC)
    times = {"seen": pa.array([seen], nanoseconds), "until": pa.array([[seen]], pa.large_list(nanoseconds))}
    pq.write_table(pa.table({"fr": ["oui"], "en": ["yes"], **times}), tmp_path / "nanoseconds")
    for name, until in (("int96", instants[1]), ("nanoseconds", instants[0])):
        run("ingest", tmp_path / name, "--out", tmp_path / f"{name}-out")
        stored = spark.read.parquet(str(tmp_path / f"{name}-out"))
        assert stored.where(f"seen = {instants[0]} and until[0] = {until}").count() == 1


def test_spark_s_csv(tmp_path, spark):
    texts = ['"Oui", dit-il.', "C:\\temp", 'a\\"b, c\\', "deux\nlignes, \\n"]
    rows = spark.createDataFrame([(text, "x") for text in texts], "fr string, en string")
    rows.coalesce(1).write.csv(str(tmp_path / "csv"), header=True)
    run("ingest", tmp_path / "csv", "--csv-escape", "backslash", "--out", tmp_path / "out")
    assert rows_of(tmp_path / "out")["fr"].tolist() == texts
