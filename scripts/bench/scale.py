"""Time and memory as the input grows tenfold, on local[2]. The text is real sentences' halves, recombined."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from harness import Measured, arguments, learned_model, long_pairs, measured, print_table, recombined, write_rows

HEADER = ["", "seconds", "MB: driver", "a worker", "JVM", "all"]
SPARK = ("--master", "local[2]", "--overwrite")


def row(name: str, run: Measured) -> list[object]:
    cells = [name, f"{run.seconds:.0f}", *(f"{value:,}" for value in run.megabytes.values())]
    print(*cells, sep="  ", file=sys.stderr)
    return cells


def corpora(args: argparse.Namespace, lang: str) -> Iterator[tuple[int, Path]]:
    """A file of each size, which is removed when the next is asked for."""
    pairs = long_pairs(args.data, lang)
    for count in args.pairs:
        corpus = write_rows(args.work / f"scale.{lang}-en.tsv", recombined(pairs, count))
        yield count, corpus
        corpus.unlink()


def cleaning(args: argparse.Namespace) -> list[list[object]]:
    rows = []
    out = args.work / "out"
    model = learned_model(args, "es")
    for count, corpus in corpora(args, "es"):
        run = measured("filter", corpus, "--model", model, "--out", out, *SPARK)
        rows.append(row(f"`filter --model`, {count:,} pairs", run))
        shutil.rmtree(out)
    return rows


def encoding(args: argparse.Namespace) -> list[list[object]]:
    rows = []
    out = args.work / "out"
    model = learned_model(args, "es")
    for count, corpus in corpora(args, "es"):
        run = measured("encode", corpus, "--model", model, "--dtype", "int8", "--out", out, *SPARK)
        rows.append(row(f"`encode --dtype int8`, {count:,} pairs", run))
        shutil.rmtree(out)
    return rows


def fitting(args: argparse.Namespace) -> list[list[object]]:
    return [
        row(
            f"`fit --epochs 1`, {count:,} pairs",
            measured("fit", corpus, "--epochs", 1, "--out", args.work / "scaled", *SPARK),
        )
        for count, corpus in corpora(args, "fr")
    ]


def mapping(args: argparse.Namespace) -> list[list[object]]:
    vectors = [
        f"fr={args.data}/vectors/fr.fasttext-oscar.300d.vec.gz",
        f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz",
    ]
    flags = ("--vectors", *vectors, "--out", args.work / "scaled", *SPARK)
    return [
        row(f"`fit --vectors`, {count:,} pairs", measured("fit", corpus, *flags))
        for count, corpus in corpora(args, "fr")
    ]


def tables(args: argparse.Namespace) -> list[list[object]]:
    """A large table of 300 random values a word: imported, coded, and mapped by several workers."""
    rng = np.random.default_rng(0)
    rows = []
    table = args.work / "large"
    codes = args.work / "codes"
    real = f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz"
    with (path := args.work / "large.bin").open("wb") as file:
        file.write(b"%d 300\n" % args.words)
        for word in range(args.words):
            file.write(b"w%d %s" % (word, rng.standard_normal(300, np.float32).tobytes()))
    run = measured("vectors", "import", path, "--out", table, "--overwrite")
    rows.append(row(f"`vectors import`, {args.words:,} words", run))
    path.unlink()
    measured("sparse", "fit", "--vectors", real, "--mapping", "none", "--iterations", 50, "--out", codes, *SPARK)
    for count in (args.words // 20, args.words // 2):
        flags = ("--vectors", f"xx={table}", "--limit", count, "--out", args.work / "more", *SPARK)
        rows.append(row(f"`sparse code`, {count:,} words", measured("sparse", "code", codes, *flags)))
    shutil.rmtree(args.work / "more")
    shared_table(table)
    shutil.rmtree(table)
    return rows


def shared_table(path: Path) -> None:
    from cosalign.formats.vectors.table import load_table
    from cosalign.spark.runner import SparkRunner
    from cosalign.spark.session import Session

    with Session("local[4]") as session:
        runner = SparkRunner(session.get)
        shared = runner.share(load_table(str(path)))
        workers = set(runner.map(lambda _: (shared().open().vectors.sum(), os.getpid())[1], range(4)))
        maps = [mapped for pid in workers for mapped in psutil.Process(pid).memory_maps()]
        held = sum(mapped.pss for mapped in maps if mapped.path.endswith(".npy"))
        print(f"{len(workers)} workers read all of the table, and hold {held / 1e9:.2f} GB between them")


def ingest(args: argparse.Namespace) -> list[list[object]]:
    from xml.sax.saxutils import escape

    pairs = long_pairs(args.data, "fr")
    rows = []
    out = args.work / "out"
    unit = '<tu><tuv xml:lang="fr"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>\n'
    blocks = {"big.tmx": "".join(unit.format(*map(escape, pair)) for pair in pairs).encode()}
    blocks |= {
        f"big.{lang}": "".join(f"{pair[side]}\n" for pair in pairs).encode() for side, lang in enumerate(("fr", "en"))
    }
    for names, size in ((["big.tmx"], args.gigabytes * 2e8), (["big.fr", "big.en"], args.gigabytes * 1e9)):
        for share in (0.1, 1):
            repeats = max(1, round(share * size / sum(len(blocks[name]) for name in names)))
            for name in names:
                head, tail = (b"<tmx><body>", b"</body></tmx>") if name == "big.tmx" else (b"", b"")
                with (args.work / name).open("wb") as file:
                    file.writelines([head, *[blocks[name]] * repeats, tail])
            files = [args.work / name for name in names]
            gigabytes = sum(file.stat().st_size for file in files) / 1e9
            label = f"`ingest --master none`, {gigabytes:.1f} GB of {'aligned files' if names[1:] else 'TMX'}"
            rows.append(row(label, measured("ingest", *files, "--out", out, "--master", "none", "--overwrite")))
            shutil.rmtree(out)
            for file in files:
                file.unlink()
    return rows


def main() -> None:
    parts = {part.__name__: part for part in (cleaning, encoding, fitting, mapping, tables, ingest)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=["cleaning"])
    parser.add_argument("--pairs", nargs="+", type=int, default=[1_000_000, 10_000_000], help="the corpora's sizes")
    parser.add_argument("--words", type=int, default=2_000_000, help="of the large table")
    parser.add_argument("--gigabytes", type=float, default=5, help="of aligned files; of TMX, a fifth of it")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print_table(HEADER, [cells for name in args.only for cells in parts[name](args)])


if __name__ == "__main__":
    main()
