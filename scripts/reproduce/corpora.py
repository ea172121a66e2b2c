"""Reading the corpora that the scripts here measure on; docs/benchmarks.md gives the data folder's layout."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from cosalign.formats.columns import Request
from cosalign.formats.inputs import find_sources
from cosalign.formats.splits import Split


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with parallel/, vectors/, treebanks/ and the rest")
    parser.add_argument("--work", type=Path, default=Path("work"), help="where models are kept between runs")
    return parser


def read(path: Path, langs: Sequence[str]) -> pa.Table:
    sources = find_sources([str(path)], Request(langs=tuple(langs)))
    tables = [batch.rows for source in sources for batch in Split(source).batches()]
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
