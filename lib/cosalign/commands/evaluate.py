"""cosalign evaluate"""

from __future__ import annotations

from argparse import Namespace

from cosalign.commands.common import open_sources
from cosalign.commands.report import Report, retrieval_table, rows_line
from cosalign.errors import InputError
from cosalign.formats.page import check_page, write_page
from cosalign.model import Encoder
from cosalign.tasks.evaluate import mean_p1, read_test_sets, retrieval
from cosalign.tasks.gold import against_gold
from cosalign.tasks.pages import retrieval_page


def _mined(args: Namespace) -> Report:
    if len(args.inputs) > 1 or args.report:
        raise InputError("--gold takes one output of mine, and no --report")
    found = against_gold(args.inputs[0], args.gold, args.encoding)
    lines = [
        f"{found['correct']:,} of {found['mined']:,} mined pairs are among the {found['gold']:,} gold pairs",
        f"precision {found['precision']:.3f}, recall {found['recall']:.3f}, F1 {found['f1']:.3f}",
        f"best F1 {found['best_f1']:.3f}, at a margin of {found['best_threshold']:.3f}",
    ]
    return Report(found, lines)


def run(args: Namespace) -> Report:
    if args.gold:
        return _mined(args)
    if not args.model:
        raise InputError("--model is required, or --gold for the output of mine")
    check_page(args.report)
    encoder = Encoder.load(args.model)
    test_sets, counts = read_test_sets(encoder, open_sources(args, least=2, encoder=encoder))
    counts.check(args.max_rejected)
    directions = [direction for texts in test_sets for direction in retrieval(encoder, texts)]
    summaries = [direction.summary() for direction in directions]
    mean = mean_p1(directions)
    if args.report:
        write_page(args.report, retrieval_page(encoder, directions))
    lines = [
        rows_line(counts.summary()),
        *retrieval_table(summaries),
        f"mean P@1: {mean['cosine']:.2f} by cosine, {mean['csls']:.2f} by CSLS; model {encoder.signature}",
    ]
    return Report({"signature": encoder.signature, **counts.summary(), "directions": summaries, "mean_p1": mean}, lines)
