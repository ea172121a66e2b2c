"""cosalign score"""

from __future__ import annotations

import time
from argparse import Namespace

from cosalign.cli.options import command, switch
from cosalign.cli.printing import Report, rows_report
from cosalign.cli.shared import (
    CORPUS,
    INCREMENTAL,
    INPUT,
    MODEL,
    ROW_FORMS,
    ROWS_OUT,
    SCORE_COLUMN,
    destination_of,
    execution_of,
    guard_of,
    inputs_of,
    update_of,
)


def run(args: Namespace) -> Report:
    from cosalign.tasks.checks import open_model_for
    from cosalign.tasks.clean.score import ScoreTask, score, score_to_pipe

    started = time.monotonic()
    destination = destination_of(args, ROW_FORMS)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        model = open_model_for(args.model, guard)
        task = ScoreTask(model, args.score_column, args.explain)
        if destination.is_pipe and not args.incremental:
            summary = score_to_pipe(task, inputs_of(args)).as_json()
        else:
            summary = score(task, inputs_of(args), destination, execution, update_of(args), guard).as_json()
    signatures = {"signature": model.signature, "scorer_signature": model.scorer_signature}
    return rows_report(summary | signatures, destination, started)


COMMAND = command(
    "Give each pair the probability that its sides are translations",
    run,
    INPUT,
    MODEL,
    *ROWS_OUT,
    SCORE_COLUMN,
    switch("--explain", "add the main evidence as columns, with the words that found no match"),
    *INCREMENTAL,
    *CORPUS,
)
