"""cosalign probe"""

from __future__ import annotations

import logging
from argparse import Namespace
from typing import Any

from cosalign.commands.common import open_tables
from cosalign.commands.report import Report, table
from cosalign.core.embed.embedding import Embedder, TableEmbedder
from cosalign.core.embed.pooling import Pooling
from cosalign.core.text.tokens import Tokenizer
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.probing import find_tasks
from cosalign.formats.page import check_page, write_page
from cosalign.formats.store.storage import Location
from cosalign.model import Encoder
from cosalign.tasks.pages import probing_page
from cosalign.tasks.probe import Unusable, make_task, probe

log = logging.getLogger(__name__)


def _embedders(args: Namespace) -> dict[str, Embedder]:
    """A language's own vector file wins over the model's table."""
    if not args.vectors and not args.model:
        raise InputError("give --vectors for each language, or --model")
    tables = open_tables(args)
    encoder = Encoder.load(args.model) if args.model else None
    embedders: dict[str, Embedder] = {lang: TableEmbedder(Tokenizer(), own.open()) for lang, own in tables.items()}
    if encoder:
        embedders |= {
            lang: encoder.embedder(lang) for lang in encoder.langs if not languages.choose(lang, list(tables))
        }
    for lang in args.langs:
        if not languages.choose(lang, list(embedders)):
            raise InputError(f"unknown language {lang!r}: there are vectors for {', '.join(embedders)}")
    return {lang: own for lang, own in embedders.items() if not args.langs or languages.choose(lang, args.langs)}


def run(args: Namespace) -> Report:
    check_page(args.report)
    embedders = _embedders(args)
    found = find_tasks(Location.of(args.tasks_dir), list(embedders))
    if unknown := set(args.tasks) - (names := {files.name for files in found}):
        raise InputError(f"{args.tasks_dir}: has no task {min(unknown)!r}, only {', '.join(sorted(names))}")
    poolings = [Pooling(mean=True), *map(Pooling.dct, range(1, args.coefficients + 1))]
    tasks = []
    skipped = []
    results = list[dict[str, Any]]()
    for files in (files for files in found if files.name in (args.tasks or names)):
        try:
            tasks.append((files, make_task(files.rows(args.encoding), args.seed)))
        except Unusable as why:
            log.warning("%s %s is not scored: %s", files.lang, files.name, why)
            skipped.append({"lang": files.lang, "task": files.name, "reason": str(why)})
    if not tasks:
        raise InputError(f"{args.tasks_dir}: no task can be scored")
    for number, (files, task) in enumerate(tasks, 1):
        log.info("task %d of %d: %s %s", number, len(tasks), files.lang, files.name)
        results.append(
            {"lang": files.lang, "task": files.name}
            | probe(task, embedders[files.lang], poolings, args.seed, args.shuffle_labels)
        )
    if args.report:
        write_page(args.report, probing_page(results, skipped))
    rows = [
        [
            own["task"],
            own["lang"],
            own["train"],
            *(f"{value:.1f}" for value in (own["majority"], *own["accuracy"].values())),
        ]
        for own in sorted(results, key=lambda own: own["task"])
    ]
    return Report(
        {"results": results, "skipped": skipped},
        table(["task", "language", "trained on", "majority", *map(str, poolings)], rows),
    )
