"""Time and memory as the input grows tenfold, on local[2]. The text is real sentences' halves, recombined."""

from __future__ import annotations

import argparse
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import Measured, arguments, learned_model, long_pairs, measured, print_table, read, recombined

HEADER = ["", "seconds", "MB: driver", "a worker", "JVM", "all"]
SPARK = ("--master", "local[2]", "--overwrite")


def row(name: str, found: Measured) -> list[object]:
    print(name, found, flush=True)
    return [name, f"{found.seconds:.0f}", *(f"{value:,}" for value in found.megabytes.values())]


def write(path: Path, rows: Iterable[Iterable[str]]) -> Path:
    with path.open("w") as file:
        file.writelines("\t".join(cells) + "\n" for cells in rows)
    return path


def fit_and_encode(args: argparse.Namespace) -> list[list[object]]:
    pairs = long_pairs(args.data, "fr")
    rows = []
    model = args.work / "scaled"
    out = args.work / "out"
    vectors = [
        f"fr={args.data}/vectors/fr.fasttext-oscar.300d.vec.gz",
        f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz",
    ]
    for count in (100_000, 1_000_000, 10_000_000):
        corpus = write(args.work / "scale.fr-en.tsv", recombined(pairs, count))
        if count < 10_000_000:
            rows.append(
                row(
                    f"fit --vectors, {count:,} pairs",
                    measured("fit", corpus, "--vectors", *vectors, "--out", model, *SPARK),
                )
            )
        if count > 100_000:
            rows.append(
                row(f"fit --epochs 1, {count:,} pairs", measured("fit", corpus, "--epochs", 1, "--out", model, *SPARK))
            )
            rows.append(
                row(
                    f"encode --dtype int8, {count:,} pairs",
                    measured("encode", corpus, "--model", model, "--dtype", "int8", "--out", out, *SPARK),
                )
            )
            shutil.rmtree(out)
        corpus.unlink()
    return rows


def mining(args: argparse.Namespace) -> list[list[object]]:
    """The crowds come from different halves of the corpus, so the hidden test pairs are the only translations."""
    pairs = long_pairs(args.data, "es")
    rows = []
    out = args.work / "mined"
    hidden = read(args.data / "parallel/test/ntrex128.tsv.xz", ["es", "en"]).to_pydict()
    gold = write(args.work / "gold", ((f"es-{n}", f"en-{n}") for n in range(len(hidden["es"]))))
    for count in (100_000, 1_000_000):
        files = []
        found = {}
        for side, lang in enumerate(("es", "en")):
            half = pairs[side * len(pairs) // 2 :][: len(pairs) // 2]
            texts = [*hidden[lang], *(pair[side] for pair in recombined(half, count - len(hidden[lang])))]
            files.append(write(args.work / f"crowd.{lang}", ((f"{lang}-{n}", text) for n, text in enumerate(texts))))
        for flags in ((), ("--exact",)) if count == 100_000 else ((),):
            run = measured("mine", *files, "--model", learned_model(args, "es"), "--out", out, *flags, *SPARK)
            found[flags] = set(pd.read_parquet(out, columns=["es_id", "en_id"]).itertuples(index=False))
            rows.append(row(f"mine {' '.join(flags)} {count:,} a side", run))
            print(measured("evaluate", out, "--gold", gold).report)
        if len(found) > 1:
            exact = found["--exact",]
            print(f"the approximate search kept {len(found[()] & exact) / len(exact):.1%} of the exact pairs")
    return rows


def tables(args: argparse.Namespace) -> list[list[object]]:
    """Two million words of 300 random values, 2.4 GB: imported, coded, and mapped by several workers."""
    rng = np.random.default_rng(0)
    rows = []
    table = args.work / "large"
    codes = args.work / "codes"
    real = f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz"
    with (path := args.work / "large.bin").open("wb") as file:
        file.write(b"2000000 300\n")
        for start in range(0, 2_000_000, 10_000):
            file.writelines(
                b"w%d %s" % (start + n, own.tobytes())
                for n, own in enumerate(rng.standard_normal((10_000, 300), np.float32))
            )
    rows.append(
        row("vectors import, 2,000,000 words", measured("vectors", "import", path, "--out", table, "--overwrite"))
    )
    path.unlink()
    measured("sparse", "fit", "--vectors", real, "--mapping", "none", "--iterations", 50, "--out", codes, *SPARK)
    for count in (100_000, 1_000_000):
        flags = ("--vectors", f"xx={table}", "--limit", count, "--out", args.work / "more", *SPARK)
        rows.append(row(f"sparse code, {count:,} words", measured("sparse", "code", codes, *flags)))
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
        maps = [own for pid in workers for own in psutil.Process(pid).memory_maps() if own.path.endswith(".npy")]
        print(f"{len(workers)} workers read it all, and hold {sum(own.pss for own in maps) / 1e9:.2f} GB")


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
    for names, size in ((["big.tmx"], 1e9), (["big.fr", "big.en"], 5e9)):
        for share in (0.1, 1):
            repeats = round(share * size / sum(len(blocks[name]) for name in names))
            for name in names:
                with (args.work / name).open("wb") as file:
                    file.writelines(
                        [
                            b"<tmx><body>" * (name == "big.tmx"),
                            *[blocks[name]] * repeats,
                            b"</body></tmx>" * (name == "big.tmx"),
                        ]
                    )
            files = [args.work / name for name in names]
            gigabytes = sum(file.stat().st_size for file in files) / 1e9
            label = f"ingest --master none, {gigabytes:.1f} GB of {'aligned files' if names[1:] else 'TMX'}"
            rows.append(row(label, measured("ingest", *files, "--out", out, "--master", "none")))
            shutil.rmtree(out)
            list(map(Path.unlink, files))
    return rows


def main() -> None:
    parts = {part.__name__: part for part in (fit_and_encode, mining, tables, ingest)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    print_table(HEADER, [cells for name in args.only for cells in parts[name](args)])


if __name__ == "__main__":
    main()
