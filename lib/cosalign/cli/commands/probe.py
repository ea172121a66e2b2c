"""cosalign probe"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from cosalign.cli.options import command, distinct, flag, number, place, switch
from cosalign.cli.printing import Report, text_table
from cosalign.cli.shared import ENCODING, REPORT, SEED, WORDS_FROM, by_language_of, guard_of


def run(args: Namespace) -> Report:
    from cosalign.cli.pages.page import check_report, write_report
    from cosalign.cli.pages.probing import probing_page
    from cosalign.tasks.evaluate.probe import ProbeSettings, probe_folder

    settings = ProbeSettings(
        vectors=by_language_of("--vectors", args.vectors),
        model=args.model,
        langs=args.langs,
        tasks=args.tasks,
        coefficients=args.coefficients,
        shuffle_labels=args.shuffle_labels,
        seed=args.seed,
        encoding=args.encoding,
    )
    guard_of(args).reads("an input", args.tasks_dir, *settings.vectors.values())
    check_report(args.report, args.overwrite, needs_plots=True)
    result = probe_folder(args.tasks_dir, settings)
    if args.report:
        write_report(args.report, probing_page(result), args.overwrite)
    rows = [
        [
            figures.task,
            figures.lang,
            figures.train,
            *(f"{value:.1f}" for value in (figures.majority, *figures.accuracy.values())),
        ]
        for figures in sorted(result.results, key=lambda figures: figures.task)
    ]
    return Report(
        asdict(result), text_table(["task", "language", "trained on", "majority", *result.results[0].accuracy], rows)
    )


COMMAND = command(
    "Test what sentence vectors know, on X-Probe or SentEval tasks",
    run,
    place("tasks_dir", "LANG/TASK/{tr,va,te}.txt, or SentEval's TASK.txt files"),
    *WORDS_FROM,
    flag("--langs --lang", "A,B", "only these languages", (), type=distinct),
    flag("--tasks", "A,B", "only these tasks", (), type=distinct),
    flag("--coefficients", "N", "try the mean, and 1 to N coefficients", 5, type=number(int, 1, 16)),
    switch("--shuffle-labels", "train on shuffled labels, as a control"),
    SEED,
    REPORT,
    switch("--overwrite", "replace an existing report"),
    ENCODING,
)
