"""Accuracy beside speed, for cosalign and its peers, on the same text and threads in one run.

Needs: pip install -r scripts/bench/requirements.txt
"""

from __future__ import annotations

import os
import re
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.fft
import scipy.linalg
from harness import (
    LANGS,
    arguments,
    best_seconds,
    cosalign,
    learned_model,
    long_pairs,
    news_test,
    print_table,
    read,
    recombined,
)
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from cosalign import Model
from cosalign.core.runtime.hashing import hash_strings
from cosalign.core.search.retrieval import rank

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
THREADS = 2
os.environ |= {"RAYON_NUM_THREADS": str(THREADS), "PYSPARK_PYTHON": sys.executable}

Encode = Callable[[list[str]], np.ndarray]


def unit(rows: np.ndarray) -> np.ndarray:
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)


def accuracy(x: np.ndarray, y: np.ndarray, english: list[str]) -> float:
    return rank(unit(x), unit(y), hash_strings(pa.array(english))).summary()["p1"]


def minilm(work: Path) -> tuple[Encode, Encode]:
    """As published, and as ONNX with int8 weights."""
    import onnxruntime
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(THREADS)
    model = SentenceTransformer(MINILM, device="cpu")
    path = work / "minilm-int8.onnx"
    if not path.exists():

        class States(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.inner = model[0].auto_model

            def forward(self, ids, mask):
                return self.inner(input_ids=ids, attention_mask=mask).last_hidden_state

        example = model.tokenizer(["An example.", "A longer one, to pad to."], padding=True, return_tensors="pt")
        axes = {name: {0: "batch", 1: "tokens"} for name in ("ids", "mask")}
        torch.onnx.export(
            States().eval(),
            (example["input_ids"], example["attention_mask"]),
            work / "minilm.onnx",
            input_names=list(axes),
            dynamic_axes=axes,
            dynamo=False,
        )
        quantize_dynamic(work / "minilm.onnx", path, per_channel=True, op_types_to_quantize=["MatMul"])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)

    def quantised(texts: list[str]) -> np.ndarray:
        order = np.argsort(list(map(len, texts)))
        out = np.empty((len(texts), 384), np.float32)
        for rows in np.array_split(order, max(1, len(texts) // 16)):
            batch = model.tokenizer(
                [texts[row] for row in rows], padding=True, truncation=True, max_length=128, return_tensors="np"
            )
            states = session.run(None, {"ids": batch["input_ids"], "mask": batch["attention_mask"]})[0]
            out[rows] = np.einsum("btd,bt->bd", states, batch["attention_mask"].astype(np.float32))
        return out

    return model.encode, quantised


def model2vec(work: Path) -> Encode:
    from model2vec import StaticModel

    if not (work / "model2vec").exists():
        from model2vec.distill import distill

        distill(MINILM, pca_dims=256, device="cpu").save_pretrained(work / "model2vec")
    table = StaticModel.from_pretrained(work / "model2vec", quantize_to="float32")
    return lambda texts: table.encode(texts, use_multiprocessing=False)


def tokens(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text.lower())


def averaging_peers(pairs: list[tuple[str, str]]) -> dict[str, tuple[Encode, Callable[[list[str]], object]]]:
    """Word2vec trained on both sides of the pairs, used three ways: to get vectors, and to be timed."""
    from gensim.models import Word2Vec
    from pyspark.ml.feature import RegexTokenizer
    from pyspark.ml.feature import Word2Vec as SparkWord2Vec
    from pyspark.sql import SparkSession
    from pyspark.sql.functions import pandas_udf

    sentences = [text for pair in pairs for text in pair]
    table = Word2Vec(list(map(tokens, sentences)), vector_size=256, sg=1, epochs=2, workers=THREADS).wv
    settings = {
        "spark.driver.memory": "4g",
        "spark.log.level": "OFF",
        "spark.ui.showConsoleProgress": False,
        "spark.sql.execution.arrow.pyspark.enabled": True,
    }
    spark = SparkSession.builder.master(f"local[{THREADS}]").config(map=settings).getOrCreate()
    shared = spark.sparkContext.broadcast({word: table[word] for word in table.index_to_key})
    splitter = RegexTokenizer(inputCol="text", outputCol="words", pattern=r"(?U)\w+|\S", gaps=False)

    def frame(texts: list[str]):
        return spark.createDataFrame(pd.DataFrame({"text": texts}))

    def gensim(texts: list[str]) -> np.ndarray:
        return np.array([table.get_mean_vector(tokens(text), pre_normalize=False) for text in texts])

    def dct(texts):
        def one(text):
            found = [shared.value[word] for word in re.findall(r"\w+|\S", text.lower()) if word in shared.value]
            return scipy.fft.dct(
                np.array(found + [np.zeros(256, np.float32)] * (2 - len(found))), norm="ortho", axis=0
            )[:2].ravel()

        return pd.Series(list(map(one, texts)))

    mllib = SparkWord2Vec(vectorSize=256, inputCol="words", outputCol="v", numPartitions=THREADS, seed=0).fit(
        splitter.transform(frame(sentences))
    )
    plans = {
        "Spark MLlib Word2Vec, mean": lambda texts: mllib.transform(splitter.transform(frame(texts))).select("v"),
        "pandas UDF with SciPy's DCT": lambda texts: frame(texts).select(pandas_udf(dct, "array<float>")("text")),
    }
    return {"gensim word2vec, mean": (gensim, gensim)} | {
        name: (
            lambda texts, plan=plan: np.array([np.array(row[0]) for row in plan(texts).collect()]),
            lambda texts, plan=plan: plan(texts).write.format("noop").mode("overwrite").save(),
        )
        for name, plan in plans.items()
    }


def rate(encode: Callable[[list[str]], object], texts: list[str]) -> float:
    """Sentences a second, on as many as take a few seconds. Fresh strings, so that no UTF-8 copy is at hand."""
    count = 100
    encode_seconds = 0.0
    while encode_seconds < 1.5 and count < len(texts):
        count = min(len(texts), count * 4)
        some = [(text + " ")[:-1] for text in texts[:count]]
        started = time.perf_counter()
        encode(some)
        encode_seconds = time.perf_counter() - started
    return count / encode_seconds


def ours(path: Path, lang: str, texts: list[str], threads: int = THREADS, repeats: int = 3) -> float:
    """The best of several, each with a new model, whose cache of words is empty."""
    rates = []
    for _ in range(repeats):
        model = Model.load(path)
        some = [(text + " ")[:-1] for text in texts]
        rates.append(
            len(texts) / best_seconds(lambda model=model, some=some: model.encode(some, lang, threads=threads), 1)
        )
    return max(rates)


def thread_gain(path: Path, lang: str, texts: list[str]) -> float:
    """Two threads over one: the median of runs side by side, since a shared machine's speed drifts."""
    return float(np.median([ours(path, lang, texts, 2, 1) / ours(path, lang, texts, 1, 1) for _ in range(5)]))


def plot(points: dict[str, tuple[float, float]], path: Path) -> None:
    figure = Figure((7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for n, (name, (speed, p1)) in enumerate(sorted(points.items(), key=lambda item: item[1])):
        axes.scatter(speed, p1, color="crimson" if name == "cosalign" else "slategray", zorder=2)
        axes.annotate(name, (speed, p1), (0, 7 if n % 2 else -14), textcoords="offset points", ha="center", fontsize=8)
    axes.set(xscale="log", xlabel=f"sentences a second on {THREADS} cores", ylabel="P@1, Spanish news into English")
    axes.margins(0.12, 0.2)
    axes.set_ylim(top=min(axes.get_ylim()[1], 108))
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--plot", type=Path, default=Path("docs/speed.png"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(THREADS)
    (neural, quantised) = minilm(args.work)
    static = model2vec(args.work)
    rows = []
    scripts = []
    points = {}
    for lang in LANGS:
        model = learned_model(args, lang)
        test = read(news_test(args.data, lang), [lang, "en"]).to_pydict()
        texts = [text for text, _ in recombined(long_pairs(args.data, lang), 300_000)]
        loaded = Model.load(model)
        found = {
            "cosalign": (
                ours(model, lang, texts),
                accuracy(loaded.encode(test[lang], lang), loaded.encode(test["en"], "en"), test["en"]),
            )
        }
        peers = {"MiniLM": neural, "model2vec": static} | ({"MiniLM, ONNX int8": quantised} if lang == "es" else {})
        for name, encode in peers.items():
            key = args.work / f"{name}-{news_test(args.data, lang).name}.npy"
            english = np.load(key) if key.exists() else encode(test["en"])
            np.save(key, english)
            found[name] = rate(encode, texts), accuracy(encode(test[lang]), english, test["en"])
        rows.append(
            [
                lang,
                *(f"{found[name][1]:.1f} at {found[name][0]:,.0f}" for name in ("cosalign", "MiniLM", "model2vec")),
                f"{found['cosalign'][0] / found['MiniLM'][0]:,.0f}",
            ]
        )
        print(rows[-1], flush=True)
        if lang in ("es", "ru", "zh"):
            narrow = args.work / f"{lang}-256"
            if not narrow.exists():
                # Only its speed is measured, which more training does not change.
                flags = ("--dim", 256, "--epochs", 1, "--master", "none")
                cosalign("fit", args.data / f"parallel/train/en-{lang}", "--out", narrow, *flags)
            gain = thread_gain(model, lang, texts)
            equal = ours(narrow, lang, texts)
            scripts.append([lang, f"{gain:.2f}", f"{equal:,.0f}", f"{equal / found['model2vec'][0]:.1f}"])
        if lang == "es":
            points = found
            spanish = (test, texts)
    print_table(["P@1 at sentences a second", "cosalign", "MiniLM", "model2vec", "times MiniLM"], rows)
    print_table(["", "two threads over one", "--dim 256", "times model2vec (256)"], scripts)

    german = read(args.data / "parallel/test/ntrex128.tsv.xz", ["de", "en"]).to_pydict()
    (test, texts) = spanish
    x = unit(neural(german["de"]))
    y = unit(neural(german["en"]))
    pairs = list(recombined(long_pairs(args.data, "de"), 300_000))
    labels = np.arange(2 * len(x) - 1) < len(x)
    scores = Model.load(learned_model(args, "de")).score(
        german["de"] + german["de"][1:], german["en"] + german["en"][:-1], ("de", "en")
    )
    (args.work / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in [("de", "en"), *pairs]))
    score = (
        "score",
        args.work / "pairs.tsv",
        "--model",
        learned_model(args, "de"),
        "--out",
        args.work / "scored",
        "--overwrite",
        "--master",
        "none",
    )
    rates = (
        len(pairs) / best_seconds(lambda: cosalign(*score), 1),
        rate(neural, [text for pair in pairs for text in pair]) / 2,
    )
    aucs = (
        roc_auc_score(labels, own) for own in (scores, np.append((x * y).sum(axis=1), (x[1:] * y[:-1]).sum(axis=1)))
    )
    named = zip(("cosalign score, file to Parquet", "MiniLM's cosine"), aucs, rates, strict=True)
    print_table(
        ["German", "AUC against the next sentence", "pairs a second"],
        [[name, f"{auc:.4f}", f"{own:,.0f}"] for name, auc, own in named],
    )

    plot(points, args.plot)
    # These three are here for their speed. They train on little text, so their accuracy is not plotted.
    train = long_pairs(args.data, "es")[::16]
    for name, (encode, timed) in averaging_peers(train).items():
        turn = scipy.linalg.orthogonal_procrustes(*(encode(list(side)) for side in zip(*train[::2], strict=True)))[0]
        points[name] = (
            100_000 / best_seconds(lambda timed=timed: timed(texts[:100_000]), 1),
            accuracy(encode(test["es"]) @ turn, encode(test["en"]), test["en"]),
        )
    print_table(
        ["Spanish", "P@1", "sentences a second"],
        [[name, f"{p1:.1f}", f"{speed:,.0f}"] for name, (speed, p1) in points.items()],
    )


if __name__ == "__main__":
    main()
