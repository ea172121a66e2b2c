"""cosalign mine"""

from __future__ import annotations

import time
from argparse import Namespace

from cosalign.cli.options import command, flag, number, place, switch
from cosalign.cli.printing import Report, rows_report
from cosalign.cli.shared import (
    FIXED_READING,
    MAX_REJECTED,
    OPTIONAL_MODEL,
    ROW_FORMS,
    ROWS_OUT,
    SHARE,
    SPARK,
    TRAINING,
    destination_of,
    execution_of,
    guard_of,
    inputs_of,
    model_choice_of,
)


def run(args: Namespace) -> Report:
    from cosalign.tasks.mine.files import mine_files
    from cosalign.tasks.mine.settings import MineSettings

    started = time.monotonic()
    destination = destination_of(args, ROW_FORMS)
    settings = MineSettings(
        threshold=args.threshold,
        min_score=args.min_score,
        exact=args.exact,
        probes=args.probes,
        within=args.within,
        id_column=args.id_column,
    )
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        model = model_choice_of(args, guard)
        result = mine_files(inputs_of(args, [args.source, args.target]), model, settings, destination, execution, guard)
    summary = result.as_json()
    lines = [
        f"{result.pairs:,} pairs by {summary['search']} search; {result.pairs_under_min_score:,} more scored too low"
    ]
    if result.recall:
        lines.append(result.recall.describe())
    return rows_report(summary, destination, started, *lines)


COMMAND = command(
    "Find the translation pairs in two monolingual collections",
    run,
    place("source", "sentences in one language"),
    place("target", "sentences in another"),
    *OPTIONAL_MODEL,
    *ROWS_OUT,
    flag(
        "--threshold",
        "X",
        "the least margin (default: 1.1, and more for a model that cannot score)",
        type=number(float, 0),
    ),
    flag("--min-score", "X", "the least score (default: the lower a pair's margin, the more)", type=SHARE),
    switch("--exact", "compare every sentence with every other, however many there are"),
    flag("--probes", "N", "otherwise, how many clusters each sentence searches", 32, type=number(int, 1, 1024)),
    flag("--within", "COLUMN", "pair only sentences that agree in this column"),
    flag("--id-column", "NAME", "the sentences' ids (default: file:line, or the ids of id<TAB>text)"),
    *TRAINING,
    *FIXED_READING,
    MAX_REJECTED,
    *SPARK,
)
