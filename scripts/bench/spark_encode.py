"""Parquet to Parquet on local[2]: cosalign beside the obvious job, in one Spark session."""

from __future__ import annotations

import io
import itertools
import os
import re
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import scipy.fft
from harness import arguments, best_seconds, learned_model, long_pairs, measured, print_table
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf

from cosalign.cli import main as cosalign
from cosalign.core.runtime.arrays import chunks
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.model.encoder import Encoder
from cosalign.model.loading import load_model

TOKEN = re.compile(r"[^\W_]+|\S")


def scipy_pool(text: str, words: dict[str, np.ndarray], width: int = 300) -> np.ndarray:
    vectors = [words[token] for token in TOKEN.findall(text) if token in words]
    vectors += [np.zeros(width, np.float32)] * (2 - len(vectors))
    return scipy.fft.dct(np.array(vectors), type=2, norm="ortho", axis=0)[:2].ravel()


def obvious_job(spark: SparkSession, source: Path, out: Path, words: dict[str, np.ndarray], encoder: Encoder) -> None:
    """A broadcast dict, SciPy for each sentence, a pandas UDF, and Spark's writer."""
    shared = spark.sparkContext.broadcast(words)
    (matrix, shift) = map(np.array, vars(encoder.map("fr")).values())

    def encode(texts):
        pooled = np.array([scipy_pool(text, shared.value) for text in texts])
        mapped = pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-9) @ matrix + shift
        return pd.Series(list(mapped / np.linalg.norm(mapped, axis=1, keepdims=True)))

    frame = spark.read.parquet(str(source))
    frame.withColumn("fr_vector", pandas_udf(encode, "array<float>")("fr")).write.mode("overwrite").parquet(str(out))


def every_thousandth(folder: Path) -> pd.Series:
    ids = ds.field("id")
    return pd.read_parquet(folder, columns=["id", "fr_vector"], filters=ids - ids / 1000 * 1000 == 0).set_index("id")[
        "fr_vector"
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sentences", type=int, default=2_000_000)
    args = parser.parse_args()
    real = [fr for fr, _ in long_pairs(args.data, "fr")]
    texts = pa.array(itertools.islice(itertools.cycle(real), args.sentences))
    model = args.work / "fr-mapped"
    out = args.work / "out"
    for name, some in (("sentences", texts), ("warm-up", texts[:40_000])):
        (args.work / name).mkdir(parents=True, exist_ok=True)
        for n, rows in enumerate(np.array_split(np.arange(len(some)), 2)):
            pq.write_table(
                pa.table({"id": rows, "fr": some.take(rows)}), args.work / f"{name}/{n}.parquet", row_group_size=65536
            )
    vectors = [
        f"fr={args.data}/vectors/fr.fasttext-oscar.300d.vec.gz",
        f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz",
    ]
    corpus = [args.data / f"parallel/train/en-fr/{name}.tsv.xz" for name in ("europarl", "wmt-news")]
    if not model.exists():
        measured("fit", *corpus, "--vectors", *vectors, "--dim", 256, "--out", model)
    encoder = load_model(model)
    learned = learned_model(args, "fr")
    # Each spelling is resolved beforehand, so that the obvious job pays nothing for cosalign's fallbacks.
    spelled = Vocabulary.count(encoder.tokenizer, pa.array(real)).words
    words = {
        word: row
        for word, row in zip(spelled.to_pylist(), encoder.table("fr").lookup(spelled), strict=True)
        if row.any()
    }

    some = texts[:100_000]
    embedder = encoder.embedder("fr")
    kernel = best_seconds(lambda: [len(embedder.embed(some[span]).pool(encoder.pooling)) for span in chunks(some)])
    plain = best_seconds(lambda: [len(scipy_pool(text, words)) for text in real[:100_000]], 1)
    print(f"on one core: SciPy {1e5 / plain:,.0f} a second, the kernel {1e5 / kernel:,.0f}: {plain / kernel:.1f} times")

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.driver.memory": "2g", "spark.log.level": "OFF", "spark.ui.showConsoleProgress": False}
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()

    def ours(*flags: object):
        def run(source: Path) -> None:
            with redirect_stdout(io.StringIO()):
                assert not cosalign(["encode", str(source), "--out", str(out), "--quiet", *map(str, flags)])

        return run

    jobs = {
        "the obvious job": lambda source: obvious_job(spark, source, out, words, encoder),
        "--engine udf": ours("--model", model, "--engine", "udf"),
        "--engine arrow": ours("--model", model),
        "learned model, 512 values": ours("--model", learned),
        "the same with --master none": ours("--model", learned, "--master", "none"),
    }
    rows = []
    times = []
    samples = []
    for name, job in jobs.items():
        # The UDF engine is there for agreement, so the warm-up's rows are enough.
        count, timed = (40_000, "warm-up") if "udf" in name else (args.sentences, "sentences")
        for source in (args.work / "warm-up", args.work / timed):
            shutil.rmtree(out, ignore_errors=True)
            os.sync()
            seconds = best_seconds(lambda job=job, source=source: job(source), 1)
        times.append(seconds / count)
        rows.append([name, f"{seconds:.1f}", f"{count / seconds:,.0f}", f"{times[0] / times[-1]:.1f}"])
        print(rows[-1], flush=True)
        samples += [every_thousandth(out)] if len(samples) < 3 else []
    for sample in samples[1:]:
        np.testing.assert_allclose(np.stack(sample), np.stack(samples[0][sample.index]), atol=1e-4)
    shutil.rmtree(out)
    print(f"{args.sentences:,} sentences ({len(real):,} distinct); {len(samples[2]):,} vectors compared")
    print_table(["job", "seconds", "sentences a second", "times the obvious job"], rows)


if __name__ == "__main__":
    main()
