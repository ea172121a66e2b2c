"""cosalign filter"""

from __future__ import annotations

import time
from argparse import Namespace
from typing import TYPE_CHECKING

from cosalign.cli.options import choice, command, flag, listing, number, switch
from cosalign.cli.printing import Report, rows_report
from cosalign.cli.shared import (
    BASE,
    CORPUS,
    COUNT,
    INPUT,
    REPORT,
    ROW_FORMS,
    ROWS_OUT,
    SCORE_COLUMN,
    SHARE,
    TRAINING,
    destination_of,
    execution_of,
    guard_of,
    inputs_of,
    saved_model_of,
    training_of,
)

if TYPE_CHECKING:
    from cosalign.tasks.clean.settings import FilterSettings


def _settings(args: Namespace) -> FilterSettings:
    from cosalign.tasks.clean.settings import FilterSettings

    return FilterSettings(
        threshold=args.threshold,
        keep_share=args.keep_share,
        keep_words=args.keep_words,
        skip=args.skip,
        exclude=tuple(args.exclude),
        unique=args.unique,
        repair=args.repair,
        max_length=args.max_length,
        max_ratio=args.max_ratio,
        score_column=args.score_column,
        training=training_of(args),
    )


def run(args: Namespace) -> Report:
    from cosalign.cli.pages.filtering import filter_page
    from cosalign.cli.pages.page import check_report, write_report
    from cosalign.tasks.checks import open_model_for
    from cosalign.tasks.clean.filter import FilterOutputs, filter_files

    started = time.monotonic()
    destination = destination_of(args, ROW_FORMS)
    outputs = FilterOutputs(destination, args.aligned, saved_model_of(args), wants_sample=bool(args.report))
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        check_report(args.report, args.overwrite)
        model = open_model_for(args.model, guard) if args.model else None
        result = filter_files(inputs_of(args), model, _settings(args), outputs, execution, guard)
        if args.report:
            write_report(args.report, filter_page(result), args.overwrite)
    summary = result.counts.as_json() | {"threshold": result.threshold}
    lines = [f"threshold {result.threshold:.3f}"]
    if args.exclude:
        summary["excluded"] = result.excluded
        lines += [f"{name}: matches {count:,} rows" for name, count in result.excluded.items()]
    if result.is_model_saved:
        summary["model"] = str(outputs.save_model)
        lines.append(f"model saved in {args.save_model}")
    return rows_report(summary, destination, started, *lines)


COMMAND = command(
    "Keep a corpus's good pairs, and give every other a reason",
    run,
    INPUT,
    flag("--model", "MODEL", "a fitted model (default: the input's own scores, else learn from the corpus)"),
    BASE,
    *ROWS_OUT,
    switch("--aligned", "write DIR/corpus.LANG, a text file for each language, in place of Parquet"),
    flag("--threshold", "X", "the least score to keep (default: the scorer's own)", type=SHARE),
    flag("--keep-share", "SHARE", "keep at most this share of the rows, best first", type=SHARE),
    flag("--keep-words", "N", "keep at most this many words of the pivot, best first", type=COUNT),
    flag("--skip", "REASON,...", "reasons not to reject for, such as duplicate, length or low_score", (), type=listing),
    flag("--exclude", "INPUT", "drop pairs with a side that occurs in this test set", (), action="append"),
    choice("--unique", "pair template sentence", "what may be kept only once", "pair"),
    switch("--repair", "mend mojibake, entities and stray tags in the output"),
    flag("--max-length", "N", "the length rule's most characters a side", 2000, type=COUNT),
    flag("--max-ratio", "X", "its most times the usual ratio of lengths", 3.0, type=number(float, 1)),
    flag("--save-model", "MODEL", "also fit a model on the kept pairs"),
    SCORE_COLUMN,
    REPORT,
    *TRAINING,
    *CORPUS,
)
