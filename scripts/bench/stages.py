"""Each stage of encoding on one core beside this machine's limit; and the lasso beside SPAMS."""

from __future__ import annotations

import argparse
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import arguments, best_seconds, learned_model, long_pairs, print_table, seconds_of

from cosalign.core.embed.embedding import TableEmbedder
from cosalign.core.runtime.arrays import chunks
from cosalign.core.runtime.threads import thread_pool
from cosalign.core.sparse.dictionary import SpamsCoder, learn_atoms
from cosalign.core.sparse.lasso import NativeCoder
from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.corpus.parquet import TableWriter, vector_column
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.splits import Split
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.table import load_table
from cosalign.model.encoder import Encoder
from cosalign.model.loading import load_model


def encoding(args: argparse.Namespace, encoder: Encoder, texts: pa.Array) -> None:
    count = len(texts)
    words = encoder.sources[0]
    file = args.work / "stage.parquet"
    out = args.work / "stage.out"
    pq.write_table(pa.table({"es": texts}), file)
    source = find_sources([str(file)], Request())[0]
    vectors = encoder.encode(texts, "es", threads=1)
    table = pa.table({"v": vector_column(vectors)})
    scanned = [encoder.tokenizer.scan(texts[span]) for span in chunks(texts)]
    cached = TableEmbedder(words.table("es"))
    resolved = list(map(cached.resolve, scanned))
    tokens = sum(len(chunk.hashes) for chunk in scanned)
    distinct = len(np.unique(np.concatenate([chunk.hashes for chunk in scanned])))
    text = np.ones(texts.nbytes, np.uint8)
    spare = np.ones_like(vectors)
    copy_rate = vectors.nbytes / best_seconds(lambda: np.copyto(spare, vectors))

    def look_up(embedder: TableEmbedder) -> None:
        for chunk in scanned:
            embedder.resolve(chunk)

    def write() -> None:
        writer = TableWriter(Location.of(out), table.schema)
        for start in range(0, count, 8192):
            writer.write(table[start : start + 8192])
        writer.close()

    def into_a_new_file(work: Callable[[], None]) -> float:
        times = []
        for _ in range(3):
            times.append(seconds_of(work))
            out.unlink()
        return min(times)

    known = best_seconds(lambda: look_up(cached))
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
        "look up": (known, tokens * 64 / copy_rate, "copying a cache line a token"),
        "make new words' vectors": (
            best_seconds(lambda: look_up(TableEmbedder(words.table("es")))) - known,
            distinct * 4 * cached.width / copy_rate,
            "copying each finished vector",
        ),
        "pool": (
            best_seconds(lambda: [len(words.sentence_vectors(chunk, "es")) for chunk in resolved]),
            tokens * 4 * cached.width / copy_rate,
            "copying each token's row",
        ),
        "write": (into_a_new_file(write), into_a_new_file(lambda: vectors.tofile(out)), "writing the raw bytes"),
    }
    file.unlink()
    rows = [
        [name, f"{1e6 * seconds / count:.2f}", f"{1e6 * limit / count:.2f}", what]
        for name, (seconds, limit, what) in stages.items()
    ]
    print_table([f"{tokens / count:.0f} tokens a sentence", "µs a sentence", "limit", "which is"], rows)


def lasso(args: argparse.Namespace) -> None:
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


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=["encoding", "lasso"], default=["encoding", "lasso"])
    args = parser.parse_args()
    with thread_pool(1):
        if "encoding" in args.only:
            texts = pa.array([spanish for spanish, _ in long_pairs(args.data, "es")])
            encoding(args, load_model(learned_model(args, "es")).encoder, texts)
        if "lasso" in args.only:
            lasso(args)


if __name__ == "__main__":
    main()
