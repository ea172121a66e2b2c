"""cosalign evaluate"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from cosalign.cli.options import command, flag, switch
from cosalign.cli.printing import Report, retrieval_table, rows_line
from cosalign.cli.shared import INPUT, MAX_REJECTED, READING, REPORT, guard_of, inputs_of
from cosalign.errors import InputError


def _mined(args: Namespace) -> Report:
    from cosalign.tasks.evaluate.mined import evaluate_mined

    figures = evaluate_mined(args.inputs[0], args.gold, args.encoding)
    lines = [
        f"{figures.correct:,} of {figures.mined:,} mined pairs are among the {figures.gold:,} gold pairs",
        f"precision {figures.precision:.3f}, recall {figures.recall:.3f}, F1 {figures.f1:.3f}",
        f"best F1 {figures.best_f1:.3f}, at a margin of {figures.best_threshold:.3f}",
    ]
    return Report(asdict(figures), lines)


def _beads(args: Namespace) -> Report:
    from cosalign.tasks.evaluate.beads import evaluate_beads

    figures = evaluate_beads(args.inputs[0], args.gold, args.encoding)
    lines = [f"{figures.beads:,} beads against {figures.gold:,} gold ones, in {figures.documents:,} documents"]
    for name, one in (("strict", figures.strict), ("lax", figures.lax)):
        lines.append(f"{name}: precision {one.precision:.3f}, recall {one.recall:.3f}, F1 {one.f1:.3f}")
    return Report(asdict(figures), lines)


def _links(args: Namespace) -> Report:
    from cosalign.tasks.evaluate.links import evaluate_links

    figures = evaluate_links(args.inputs[0], args.gold, args.encoding)
    lines = [
        f"{figures.links:,} links against {figures.gold:,} sure gold ones, in {figures.pairs:,} pairs",
        f"precision {figures.precision:.3f}, recall {figures.recall:.3f}, AER {figures.aer:.3f}",
    ]
    return Report(asdict(figures), lines)


def _against_gold(args: Namespace) -> Report:
    from cosalign.tasks.evaluate.outputs import kind_of_output

    if len(args.inputs) > 1 or args.report:
        raise InputError("--gold takes one output, and no --report")
    return {"mined": _mined, "aligned": _beads, "linked": _links}[kind_of_output(args.inputs[0])](args)


def _retrieval(args: Namespace) -> Report:
    from cosalign.cli.pages.page import check_report, write_report
    from cosalign.cli.pages.retrieval import retrieval_page
    from cosalign.tasks.checks import open_model_for
    from cosalign.tasks.evaluate.retrieval import evaluate_retrieval

    with guard_of(args) as guard:
        check_report(args.report, args.overwrite, needs_plots=True)
        model = open_model_for(args.model, guard)
        result = evaluate_retrieval(model, inputs_of(args), guard)
        if args.report:
            write_report(args.report, retrieval_page(model, result.directions), args.overwrite)
    directions = [direction.figures().as_json() for direction in result.directions]
    mean = {
        by: round(sum(figures[by]["p1"] for figures in directions) / len(directions), 2) for by in ("cosine", "csls")
    }
    lines = [
        rows_line(result.counts.as_json()),
        *retrieval_table(directions),
        f"mean P@1: {mean['cosine']:.2f} by cosine, {mean['csls']:.2f} by CSLS; model {model.signature}",
    ]
    return Report(
        {"signature": model.signature, **result.counts.as_json(), "directions": directions, "mean_p1": mean}, lines
    )


def run(args: Namespace) -> Report:
    if args.gold:
        return _against_gold(args)
    if not args.model:
        raise InputError("--model is required, or --gold for the output of mine, align or links")
    return _retrieval(args)


COMMAND = command(
    "Measure retrieval on a test set; or mined pairs, beads or links against gold ones",
    run,
    INPUT,
    flag("--model", "MODEL", "a fitted model"),
    flag("--gold", "PATH", "the true pairs, beads or links; INPUT is then the output of mine, align or links"),
    REPORT,
    switch("--overwrite", "replace an existing report"),
    *READING,
    MAX_REJECTED,
)
