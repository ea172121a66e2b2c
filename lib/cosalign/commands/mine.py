"""cosalign mine"""

from __future__ import annotations

import time
from argparse import Namespace
from dataclasses import replace

from cosalign.commands.common import announce, request, rows_report, running
from cosalign.commands.report import Report
from cosalign.commands.text_output import rows_folder
from cosalign.errors import InputError
from cosalign.formats.corpus.inputs import UnnamedLanguage, find_sources
from cosalign.formats.corpus.records import Source
from cosalign.formats.store.output import writing
from cosalign.model import Encoder
from cosalign.tasks.mine import MineSettings, mine


def _collection(args: Namespace, encoder: Encoder, side: int) -> tuple[list[Source], str]:
    path = (args.source, args.target)[side]
    asked = request(args, 1, encoder.langs)
    asked = replace(asked, langs=args.langs[side:][:1], columns=args.columns[side % max(1, len(args.columns)) :][:1])
    try:
        sources = find_sources([path], asked)
    except UnnamedLanguage:
        raise InputError(
            f"{path}: its name does not give its language; name both with --langs, as in --langs de,en"
        ) from None
    langs = {encoder.language(text.lang or "") for source in sources for text in source.texts}
    if len(langs) > 1:
        raise InputError(f"{path}: has text in {' and '.join(sorted(langs))}; say which two to mine with --langs")
    for source in sources:
        for column in filter(None, (args.within, args.id_column)):
            if column not in source.columns.names:
                raise InputError(
                    f"{source}: has no column {column!r}; its columns are {', '.join(source.schema.names)}"
                )
    announce(sources)
    return sources, langs.pop()


def run(args: Namespace) -> Report:
    started = time.monotonic()
    encoder = Encoder.load(args.model)
    encoder.check_scoring()
    if len(args.langs) not in (0, 2) or len(args.columns) > 2:
        raise InputError("--langs names two languages, and --columns one column for both collections or one for each")
    (sources, first), (targets, second) = (_collection(args, encoder, side) for side in range(2))
    if first == second:
        raise InputError(f"both collections are read as {first}; name their two languages with --langs")
    settings = MineSettings(
        (first, second), args.threshold, args.min_score, args.exact, args.probes, args.within, args.id_column
    )
    with (
        rows_folder(args, sources + targets) as folder,
        writing(folder, args.overwrite) as output,
        running(args) as runner,
    ):
        summary = mine(encoder, (sources, targets), settings, runner, output, args.partitions, args.max_rejected)
    line = f"{summary['pairs']:,} pairs by {summary['search']} search"
    line += f"; {summary['pairs_under_min_score']:,} more were under --min-score"
    if summary.get("recall") is not None:
        line += f"; it found {summary['recall']:.1%} of the {summary['recall_pairs']:,} exact pairs of a sample"
    return rows_report(summary, args.out, started, line)
