"""cosalign score"""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain

from cosalign.commands.common import open_sources, request, rows_report, run_options, running
from cosalign.commands.report import Report
from cosalign.commands.text_output import rows_folder
from cosalign.errors import InputError
from cosalign.formats.corpus.export import header_bytes, is_one_file
from cosalign.formats.corpus.pipe import stream_input
from cosalign.formats.corpus.records import Batch, Source
from cosalign.formats.corpus.splits import Split
from cosalign.formats.store.output import writing
from cosalign.formats.text.lines import read_lines
from cosalign.model import Encoder
from cosalign.tasks.checks import check_languages, warn_if_trained_on
from cosalign.tasks.parts import Counts
from cosalign.tasks.rows import write_rows
from cosalign.tasks.score import check_pairs, score_job, scored_lines


def _above_data(source: Source, name: str) -> Iterator[bytes]:
    """The header and any title above it are lines too."""
    if source.skip:
        for line in list(chain(*read_lines(source.streams[0], count=source.skip)))[:-1]:
            yield line.as_py() + b"\t0\n"
        yield header_bytes([*source.fields, name])


def _to_pipe(args: Namespace, encoder: Encoder) -> Counts:
    inputs: list[tuple[Source, Iterator[Batch]]]
    if args.inputs == ["-"]:
        inputs = stream_input(request(args, 2, encoder.langs))
        check_languages(encoder, [source for source, _ in inputs])
    else:
        inputs = [(source, Split(source).batches()) for source in open_sources(args, least=2, encoder=encoder)]
    sources = [source for source, _ in inputs]
    counts = Counts()
    check_pairs(sources)
    warn_if_trained_on(encoder, sources)
    for source, batches in inputs:
        for lines in chain(_above_data(source, args.score_column), scored_lines(encoder, source, batches, counts)):
            sys.stdout.buffer.write(lines)
            sys.stdout.buffer.flush()
    if args.max_rejected is not None:
        counts.check(args.max_rejected)
    return counts


def run(args: Namespace) -> Report:
    started = time.monotonic()
    encoder = Encoder.load(args.model)
    encoder.check_scoring()
    if args.incremental and is_one_file(args.out, ".tsv"):
        raise InputError("--incremental needs a folder as --out")
    if args.out == "-":
        return rows_report(_to_pipe(args, encoder).summary(), args.out, started)
    sources = open_sources(args, least=2, encoder=encoder)
    check_pairs(sources)
    warn_if_trained_on(encoder, sources)
    replacing = args.overwrite or args.incremental
    with (
        rows_folder(args, sources) as folder,
        writing(folder, replacing, resumable=True) as output,
        running(args) as runner,
    ):
        summary = write_rows(score_job(encoder, runner, args.score_column), sources, runner, output, run_options(args))
    return rows_report(summary | {"signature": encoder.signature}, args.out, started)
