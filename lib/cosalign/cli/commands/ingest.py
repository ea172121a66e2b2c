"""cosalign ingest"""

from __future__ import annotations

import time
from argparse import Namespace

from cosalign.cli.options import command
from cosalign.cli.printing import Report, rows_report
from cosalign.cli.shared import CORPUS, INPUT, ROW_FORMS, ROWS_OUT, destination_of, execution_of, guard_of, inputs_of


def run(args: Namespace) -> Report:
    from cosalign.tasks.encode.ingest import ingest

    started = time.monotonic()
    destination = destination_of(args, ROW_FORMS)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        result = ingest(inputs_of(args), destination, execution, guard)
    return rows_report(result.as_json(), destination, started)


COMMAND = command("Store a corpus as Parquet, for reading many times; or as TSV or TMX", run, INPUT, *ROWS_OUT, *CORPUS)
