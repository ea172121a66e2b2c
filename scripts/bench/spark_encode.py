"""Parquet to Parquet on local[2]: cosalign beside the obvious job, on the same sentences, in one Spark session."""

from __future__ import annotations

import argparse
import io
import itertools
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import scipy.fft
from harness import arguments, cosalign, learned_model, long_pairs, print_table
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import pandas_udf

from cosalign import Model
from cosalign.cli import main as run_command
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.model.loading import load_model
from cosalign.spark import encode, encoder_udf, encoding

TOKEN = re.compile(r"[^\W_]+|\S")
WARM_UP_SENTENCES = 20_000

Job = Callable[[Path, Path], None]  # from a folder, into a folder


def scipy_pool(text: str, words: dict[str, np.ndarray], width: int = 300) -> np.ndarray:
    vectors = [words[token] for token in TOKEN.findall(text) if token in words]
    vectors += [np.zeros(width, np.float32)] * (2 - len(vectors))
    return scipy.fft.dct(np.array(vectors), type=2, norm="ortho", axis=0)[:2].ravel()


def obvious_udf(spark: SparkSession, model: Path, texts: list[str]):
    """A broadcast dict, SciPy for each sentence, and a pandas UDF."""
    encoder = load_model(model).encoder
    source = encoder.sources[0]
    # Each spelling is resolved beforehand, so that the obvious job pays nothing for cosalign's fallbacks.
    spelled = Vocabulary.count(encoder.tokenizer, pa.array(texts)).words
    rows = source.table("fr").lookup(spelled)
    words = spark.sparkContext.broadcast(
        {word: row for word, row in zip(spelled.to_pylist(), rows, strict=True) if row.any()}
    )
    matrix = np.array(source.map("fr").matrix)
    shift = np.array(source.map("fr").shift)

    def vectors(batch):
        pooled = np.array([scipy_pool(text, words.value) for text in batch])
        mapped = pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-9) @ matrix + shift
        return pd.Series(list(mapped / np.linalg.norm(mapped, axis=1, keepdims=True)))

    return pandas_udf(vectors, "array<float>")


def frame_job(spark: SparkSession, transform: Callable[[DataFrame], DataFrame]) -> Job:
    """With Spark's reader and writer as they come."""
    return lambda source, out: transform(spark.read.parquet(str(source))).write.parquet(str(out))


def udf_job(spark: SparkSession, udf) -> Job:
    return frame_job(spark, lambda df: df.withColumn("fr_vector", udf("fr")))


def command_job(*flags: object) -> Job:
    def run(source: Path, out: Path) -> None:
        with redirect_stdout(io.StringIO()):
            assert not run_command(["encode", str(source), "--out", str(out), "--quiet", *map(str, flags)])

    return run


def mapped_jobs(spark: SparkSession, path: Path, packed: bool) -> dict[str, Job]:
    model = Model.load(path)
    flags = ["--model", path, *(["--packed"] if packed else [])]
    with patch.object(encoding, "has_arrow_udfs", return_value=False):
        as_before_spark_4_1 = encoder_udf(model, "fr", packed=packed)
    jobs = {
        "`encoder_udf` as a pandas UDF": udf_job(spark, as_before_spark_4_1),
        "`encoder_udf`": udf_job(spark, encoder_udf(model, "fr", packed=packed)),
        "`cosalign.spark.encode`": frame_job(spark, lambda df: encode(df, model, "fr", packed=packed)),
        "`--engine udf`": command_job(*flags, "--engine", "udf"),
        "`--engine arrow`": command_job(*flags),
    }
    return {f"{name}, {'packed' if packed else 'lists'}": job for name, job in jobs.items()}


def mapped_model(args: argparse.Namespace) -> Path:
    model = args.work / "fr-mapped"
    if not model.exists():
        french = f"fr={args.data}/vectors/fr.fasttext-oscar.300d.vec.gz"
        english = f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz"
        corpus = args.data / "parallel/train/en-fr/wmt-news.tsv.xz"
        cosalign("fit", corpus, "--vectors", french, english, "--dim", 256, "--out", model, "--master", "none")
    return model


def write_sentences(folder: Path, real: list[str], count: int) -> Path:
    texts = pa.array(itertools.islice(itertools.cycle(real), count))
    folder.mkdir(parents=True, exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(count), 2)):
        pq.write_table(pa.table({"id": rows, "fr": texts.take(rows)}), folder / f"{number}.parquet", 65536)
    return folder


def every_thousandth(folder: Path) -> np.ndarray:
    ids = ds.field("id")
    rows = pd.read_parquet(folder, columns=["id", "fr_vector"], filters=ids - ids / 1000 * 1000 == 0).sort_values("id")
    return np.stack([np.frombuffer(one, "<f4") if isinstance(one, bytes) else one for one in rows["fr_vector"]])


def cpu_seconds() -> float:
    """Of this process, the JVM and the workers."""
    return sum(sum(process.cpu_times()[:2]) for process in (psutil.Process(), *psutil.Process().children(True)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sentences", type=int, default=600_000)
    parser.add_argument("--learned", action="store_true", help="also time the default kind of model, which it fits")
    args = parser.parse_args()
    real = [fr for fr, _ in long_pairs(args.data, "fr")][: args.sentences]
    warm_up = write_sentences(args.work / "warm-up", real, WARM_UP_SENTENCES)
    sentences = write_sentences(args.work / "sentences", real, args.sentences)
    out = args.work.resolve() / "out"
    model = mapped_model(args)

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.driver.memory": "2g", "spark.log.level": "OFF", "spark.ui.showConsoleProgress": False}
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    jobs = {"the obvious job": udf_job(spark, obvious_udf(spark, model, real))}
    jobs |= mapped_jobs(spark, model, packed=False) | mapped_jobs(spark, model, packed=True)
    comparable = set(jobs)
    if args.learned:
        learned = ("--model", learned_model(args, "fr"), "--packed")
        jobs["a learned model of 512 values, packed"] = command_job(*learned)
        jobs["the same with `--master none`"] = command_job(*learned, "--master", "none")

    rows = []
    times = []
    samples = []
    for name, job in jobs.items():
        for source in (warm_up, sentences):
            shutil.rmtree(out, ignore_errors=True)
            cpu_before = cpu_seconds()
            started = time.perf_counter()
            job(source, out)
        times.append(time.perf_counter() - started)
        cpu = cpu_seconds() - cpu_before
        rows.append([name, f"{args.sentences / times[-1]:,.0f}", f"{times[0] / times[-1]:.1f}", f"{cpu:.1f}"])
        print(rows[-1], file=sys.stderr, flush=True)
        if name in comparable:
            samples.append(every_thousandth(out))
            np.testing.assert_allclose(samples[-1], samples[0], atol=1e-4)
    shutil.rmtree(out)
    print(f"{args.sentences:,} sentences ({len(real):,} distinct); {len(samples[0]):,} vectors compared")
    print_table([f"Spark {spark.version}", "sentences a second", "times the obvious job", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
