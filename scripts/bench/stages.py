"""Each stage of encoding on one core beside this machine's limit; a training step; the lasso; and start-up."""

from __future__ import annotations

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import arguments, best_seconds, learned_model, long_pairs, print_table

from cosalign.core.runtime.arrays import chunks
from cosalign.core.runtime.threads import thread_pool
from cosalign.core.sparse.dictionary import SpamsCoder, learn_atoms
from cosalign.core.sparse.lasso import NativeCoder
from cosalign.core.train import training
from cosalign.core.train.contrastive import Trainer
from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.corpus.parquet import TableWriter, vector_column
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.splits import Split
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.table import load_table
from cosalign.model.encoder import Encoder
from cosalign.model.loading import load_model


def encoding(args, encoder: Encoder, texts: pa.Array) -> None:
    count = len(texts)
    embedder = encoder.embedder("fr")
    file = args.work / "stage.parquet"
    pq.write_table(pa.table({"fr": texts}), file)
    source = find_sources([str(file)], Request())[0]
    vectors = encoder.encode(texts, "fr")
    scanned = [encoder.tokenizer.scan(texts[span]) for span in chunks(texts)]
    resolved = list(map(embedder.resolve, scanned))
    spare = np.ones_like(vectors)
    text = np.ones(texts.nbytes, np.uint8)
    tokens = sum(len(own.hashes) for own in scanned)
    table = pa.table({"v": vector_column(vectors)})
    pooled = np.ones((2048, 600), np.float32)
    matrix = np.ones((600, 256), np.float32)
    square = np.ones((2048, 2048), np.float32)
    copy_rate = vectors.nbytes / best_seconds(lambda: np.copyto(spare, vectors))

    def write() -> None:
        writer = TableWriter(Location.of(args.work / "stage.out"), table.schema)
        for start in range(0, count, 8192):
            writer.write(table[start : start + 8192])
        writer.close()

    def write_raw() -> None:
        vectors.tofile(args.work / "stage.out")

    def fresh(work):
        return min(best_seconds(work, 1) for _ in range(3) if not os.remove(args.work / "stage.out"))

    write_raw()
    stages = {
        "read": (
            best_seconds(lambda: sum(map(len, Split(source).batches()))),
            best_seconds(lambda: pq.read_table(file, use_threads=False)),
            "Arrow's reader alone",
        ),
        "tokenise": (
            best_seconds(lambda: [len(encoder.tokenizer.scan(texts[span]).hashes) for span in chunks(texts)]),
            best_seconds(lambda: np.bincount(text)),
            "counting its bytes",
        ),
        "look up": (
            best_seconds(lambda: [len(embedder.resolve(own).rows) for own in scanned]),
            tokens * 64 / copy_rate,
            "a cache line a token",
        ),
        "pool": (
            best_seconds(lambda: [len(own.pool(encoder.pooling, unit=True)) for own in resolved]),
            tokens * 1024 / copy_rate,
            "copying each token's row",
        ),
        "map (600 to 256)": (
            best_seconds(lambda: pooled @ matrix, 9) * count / 2048,
            best_seconds(lambda: square @ square) * count * 600 * 256 / 2048**3,
            "a large matrix product",
        ),
        "write": (fresh(write), fresh(write_raw), "writing the raw bytes"),
    }
    rows = [
        [name, f"{1e6 * own / count:.2f}", f"{1e6 * limit / count:.2f}", what]
        for name, (own, limit, what) in stages.items()
    ]
    print_table([f"{tokens / count:.0f} tokens a sentence", "µs a sentence", "limit", "which is"], rows)


def training_step(encoder: Encoder, pairs: list[tuple[str, str]], workers) -> None:
    texts = pa.array([text for pair in pairs[:60_000] for text in pair])
    size = training.BATCH
    text, _, table = training.prepare(texts, np.ones(len(texts)), [], encoder.tokenizer, 256)
    trainer = Trainer(text, table, np.array(encoder.pooling.gains), False, workers)
    rng = np.random.default_rng(0)
    batches = [2 * rng.choice(len(texts) // 2, size, replace=False).astype(np.int32) for _ in range(10)]
    x = np.ones((size, 512), np.float32)
    y = np.ones((size, 512), np.float32)
    logits = np.ones((size, size), np.float32)
    step = best_seconds(lambda: [trainer.step(batch, batch + 1) for batch in batches]) / 10
    products = best_seconds(lambda: (x @ y.T, logits @ y, logits.T @ x), 9)
    print(f"\ntraining step: {1e3 * step:.0f} ms; its products: {1e3 * products:.0f} ms; ratio {step / products:.2f}")


def lasso(args) -> None:
    rows = []
    for path in sorted(args.data.glob("vectors/en.*.gz")):
        vectors = np.array(load_table(str(path)).open().vectors)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors -= vectors.mean(axis=0)
        rows.append([path.name.removesuffix(".vec.gz")])
        for penalty in (0.1, 0.3, 0.5):
            atoms = learn_atoms(vectors, 1024, penalty, 60, 0)
            some = vectors[:10_000]
            ours, theirs = (
                best_seconds(lambda c=coder, p=penalty, x=some: c.code(x, p, 1))
                for coder in (NativeCoder(atoms), SpamsCoder(atoms))
            )
            rows[-1].append(f"{len(some) / ours:,.0f} ({theirs / ours:.1f} times)")
    print_table(["words a second (against SPAMS)", "penalty 0.1", "0.3", "0.5"], rows)


def start_up(model) -> None:
    programs = {
        "--help": ["-m", "cosalign", "--help"],
        "load and encode": ["-c", f"import cosalign; cosalign.Model.load({str(model)!r}).encode(['Bonjour'], 'fr')"],
    }
    for name, words in programs.items():
        seconds = best_seconds(lambda words=words: subprocess.check_output([sys.executable, *words]))
        print(f"{name}: {seconds:.2f} s")


def main() -> None:
    args = arguments(__doc__).parse_args()
    model = learned_model(args, "fr")
    pairs = long_pairs(args.data, "fr")
    with thread_pool(1) as workers:
        encoding(args, load_model(model), pa.array([fr for fr, _ in pairs]))
        training_step(load_model(model), pairs, workers)
        lasso(args)
    start_up(model)


if __name__ == "__main__":
    main()
