"""cosalign ingest"""

from __future__ import annotations

import time
from argparse import Namespace

from cosalign.commands.common import open_sources, out_folder, rows_report, run_options, running
from cosalign.commands.report import Report
from cosalign.formats.store.output import writing
from cosalign.tasks.rows import RowJob, write_rows


def run(args: Namespace) -> Report:
    started = time.monotonic()
    sources = open_sources(args, least=1)
    with writing(out_folder(args, sources), args.overwrite, resumable=True) as output, running(args) as runner:
        summary = write_rows(RowJob("corpus"), sources, runner, output, run_options(args))
    return rows_report(summary, output.folder, started)
