"""Reading the corpora that the scripts here measure on; docs/benchmarks/README.md gives the data folder's layout."""

from __future__ import annotations

import argparse
import csv
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.splits import Split

LANGS = ("es", "de", "fr", "ru", "cs", "fi", "lv", "hu", "zh")
BASE = "sentence-transformers/LaBSE"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with parallel/, vectors/, treebanks/ and the rest")
    parser.add_argument("--work", type=Path, default=Path("work"), help="where models are kept between runs")
    return parser


def read(path: Path, langs: Sequence[str]) -> pa.Table:
    sources = find_sources([str(path)], Request(langs=tuple(langs)))
    tables = [batch.rows for source in sources for batch in Split(source).batches()]
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def read_tsv(path: Path) -> pd.DataFrame:
    """Every column, as text."""
    return pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False, dtype=str)


def write_tsv(path: Path, rows: pd.DataFrame) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(row) + "\n" for row in [rows.columns, *rows.to_numpy()]))
    return path


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def cosalign(*words: object) -> dict:
    """Run a command as a user would, and return its JSON report."""
    command = [sys.executable, "-m", "cosalign", *map(str, words), "--json", "--quiet"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def learned_model(args: argparse.Namespace, *langs: str) -> Path:
    """Fitted with default flags on the training pairs of these languages with English, unless it is there already."""
    model = args.work / "-".join(langs)
    if not (model / "_manifest.json").exists():
        cosalign(
            "fit", *(args.data / f"parallel/train/en-{lang}" for lang in langs), "--out", model, "--master", "none"
        )
    return model


def based_model(args: argparse.Namespace, lang: str, unaligned: bool = False) -> Path:
    """With the base. Unaligned, the two sides of the training pairs serve only as each language's text."""
    model = args.work / f"{lang}-{'base-alone' if unaligned else 'with-base'}"
    if not (model / "_manifest.json").exists():
        flags = ["--base", BASE, *(["--unaligned"] if unaligned else [])]
        cosalign("fit", args.data / f"parallel/train/en-{lang}", *flags, "--out", model, "--master", "none")
    return model


def news_test(data: Path, lang: str) -> Path:
    names = dict.fromkeys(("es", "de", "fr"), "newstest2013") | dict.fromkeys(("hu", "zh"), "ntrex128")
    return data / f"parallel/test/{names.get(lang, f'newstest2017.en-{lang}')}.tsv.xz"
