"""From the flags that several commands share to sources, a runner and an output."""

from __future__ import annotations

import logging
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cosalign.commands.report import Report, rows_line
from cosalign.errors import InputError
from cosalign.formats.corpus.columns import Request
from cosalign.formats.corpus.detect import describe
from cosalign.formats.corpus.inputs import find_sources, is_pipe
from cosalign.formats.corpus.records import Source
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.table import StoredTable, load_table
from cosalign.model import Encoder
from cosalign.tasks.checks import check_languages
from cosalign.tasks.rows import RunOptions
from cosalign.tasks.running import LocalRunner, Runner

log = logging.getLogger(__name__)


def request(args: Namespace, least: int, known: Sequence[str] = ()) -> Request:
    by_row = getattr(args, "lang_columns", ())
    return Request(args.langs, args.columns, by_row, args.format, args.encoding, tuple(known), least)


def announce(sources: Sequence[Source]) -> None:
    for source in sources[:3]:
        log.info("%s: %s", source, describe(source))
    if len(sources) > 3:
        log.info("and %d more inputs", len(sources) - 3)


def open_sources(
    args: Namespace, least: int, encoder: Encoder | None = None, known: Sequence[str] = ()
) -> list[Source]:
    if encoder:
        known = encoder.langs
        list(map(encoder.language, args.langs))
    sources = find_sources(args.inputs, request(args, least, known), allow_none=getattr(args, "incremental", False))
    announce(sources)
    if encoder:
        check_languages(encoder, sources)
    return sources


def open_tables(args: Namespace) -> dict[str, StoredTable]:
    if len(dict(args.vectors)) < len(args.vectors):
        raise InputError("--vectors names a language twice")
    loaded = {path: load_table(path) for path in dict.fromkeys(path for _, path in args.vectors)}
    return {lang: loaded[path] for lang, path in args.vectors}


def out_folder(args: Namespace, sources: Sequence[Source] = ()) -> Location:
    if args.out == "-":
        raise InputError("this command writes a folder, so --out cannot be -")
    folder = Location.of(args.out)
    for stream in (stream for source in sources for stream in source.streams):
        if f"{stream.location}/".startswith(f"{folder}/"):
            raise InputError(f"{stream}: is an input and lies in --out; write somewhere else")
    return folder


@contextmanager
def running(args: Namespace) -> Iterator[Runner]:
    """Spark starts only when it is first needed."""
    paths = [*getattr(args, "inputs", ()), getattr(args, "source", ""), getattr(args, "target", "")]
    if args.master == "none" or getattr(args, "out", None) == "-" or any(map(is_pipe, paths)):
        yield LocalRunner()
        return
    from cosalign.spark.runner import SparkRunner
    from cosalign.spark.session import Session

    with Session(args.master, args.verbose) as session:
        yield SparkRunner(session.get)


def run_options(args: Namespace) -> RunOptions:
    return RunOptions(args.partitions, getattr(args, "incremental", False), args.max_rejected)


def rows_report(summary: dict[str, Any], out: object, started: float, *more: str) -> Report:
    seconds = time.monotonic() - started
    lines = [rows_line(summary), *more]
    if summary["rows_in"] and not summary["rows_kept"]:
        log.warning("every row was rejected")
    inputs = summary.get("inputs", {})
    if inputs.get("unchanged") or inputs.get("removed"):
        lines.append("inputs: " + ", ".join(f"{count:,} {state}" for state, count in inputs.items()))
    lines.append(f"{'standard output' if out == '-' else out}: done in {seconds:.1f} s")
    return Report({"out": str(out), **summary, "seconds": round(seconds, 2)}, lines)
