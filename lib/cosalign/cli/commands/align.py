"""cosalign align"""

from __future__ import annotations

import time
from argparse import Namespace

from cosalign.cli.options import choice, command, flag, place, switch
from cosalign.cli.printing import Report, rows_report
from cosalign.cli.shared import (
    FIXED_READING,
    MAX_REJECTED,
    OPTIONAL_MODEL,
    REPORT,
    ROW_FORMS,
    ROWS_OUT,
    SPARK,
    TRAINING,
    destination_of,
    execution_of,
    guard_of,
    inputs_of,
    model_choice_of,
)


def run(args: Namespace) -> Report:
    from cosalign.cli.pages.alignment import alignment_page
    from cosalign.cli.pages.page import check_report, write_report
    from cosalign.tasks.align.files import align_files
    from cosalign.tasks.align.settings import AlignSettings

    started = time.monotonic()
    destination = destination_of(args, ROW_FORMS)
    settings = AlignSettings(pair_by=args.pair_by, segmented=args.segmented, id_column=args.id_column)
    inputs = inputs_of(args, [args.source, args.target])
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        check_report(args.report, args.overwrite)
        model = model_choice_of(args, guard)
        result = align_files(inputs, model, settings, destination, execution, guard, wants_report=bool(args.report))
        if args.report:
            write_report(args.report, alignment_page(result), args.overwrite)
    lines = [f"beads: {result.beads:,}; pairs of documents: {result.document_pairs:,}, by {result.paired_by}"]
    if result.lone_documents:
        names = ", ".join(result.first_lone_documents[:3]) + (", ..." if result.lone_documents > 3 else "")
        lines.append(f"documents with no partner: {result.lone_documents:,} ({names})")
    return rows_report(result.as_json(), destination, started, *lines, unit="sentences")


COMMAND = command(
    "Turn translated documents into pairs of sentences",
    run,
    place("source", "a document, a folder of text or HTML files, or a table with a document in each row"),
    place("target", "the same, in the other language"),
    *OPTIONAL_MODEL,
    *ROWS_OUT,
    choice("--pair-by", "name content", "how documents find their translations (default: by name, if most agree)"),
    switch("--segmented", "each line is one sentence"),
    flag("--id-column", "NAME", "of a table: the documents' names (default: id, if there is one)"),
    REPORT,
    *TRAINING,
    *FIXED_READING,
    MAX_REJECTED,
    *SPARK,
)
