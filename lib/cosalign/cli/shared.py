"""The flags that several commands have, and the typed settings that they become."""

from __future__ import annotations

import logging
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from cosalign.cli.options import choice, distinct, flag, input_paths, listing, number, out_flags, per_language, switch
from cosalign.errors import InputError
from cosalign.spark.session import Session, has_active_session, is_submitted

log = logging.getLogger(__name__)

if TYPE_CHECKING:
    from cosalign.engine.destination import Destination
    from cosalign.engine.rows import Inputs, Update
    from cosalign.engine.runner import Execution, Runner
    from cosalign.formats.store.guard import Guard
    from cosalign.tasks.fit.settings import FitSettings
    from cosalign.tasks.model_choice import ModelChoice

# Up to this many bytes of text, starting Spark takes longer than it can save.
SMALL_INPUT_BYTES = 64 << 20

COUNT = number(int, 1)
SHARE = number(float, 0, 1)
INPUT = input_paths("INPUT", "files, folders, globs or URIs; - is standard input")
ENCODING = flag("--encoding", "NAME", "of text that is not UTF-8 and has no byte-order mark")
LANG_COLUMNS = flag("--lang-columns", "A,B", "the columns that name each text's language, row by row", (), type=listing)
FIXED_READING = (
    flag("--langs --lang", "A,B", "the languages, in column order", (), type=distinct),
    flag("--columns", "LANG=COLUMN,...", "the text columns, by name or by number from 1", (), type=listing),
    choice("--format", "text tsv csv pipes jsonl parquet tmx", "the input's format, where its content misleads"),
    switch("--no-header", "the first row is text, whatever it looks like"),
    choice("--csv-escape", "quote backslash", "what stands before a quote in a quoted cell; Spark writes a backslash"),
    ENCODING,
)
READING = (*FIXED_READING, LANG_COLUMNS)
MAX_REJECTED = flag("--max-rejected", "SHARE", "fail if more of the rows are unreadable (default: 0.05)", type=SHARE)
MASTER = flag("--master", "URL", "Spark's master, or none for this process (default: spark-submit's; else by size)")
SPARK = (MASTER, flag("--partitions", "N", "about how many tasks to cut the work into", type=number(int, 1, 99_999)))
CORPUS = (*READING, MAX_REJECTED, *SPARK)
MODEL = flag("--model", "MODEL", "a fitted model", required=True)
BASE = flag("--base", "NAME", "a Hugging Face encoder, by name or folder, whose token table to start from")
VECTORS = per_language("--vectors", "LANG=PATH", "a language's vector file or imported table")
WORDS_FROM = (VECTORS, flag("--model", "MODEL", "take the word vectors from a fitted model instead"))
SEED = flag("--seed", "N", "the random seed", 0, type=number(int, 0, 2**32 - 1))
PIVOT = flag("--pivot", "LANG", "the language that the others are mapped into (default: en, else the last)")
RECIPE = choice("--recipe", "default paper", "ours, or exactly the paper's", "default")
INCREMENTAL = (
    switch("--incremental", "do only the inputs that are new or changed, and drop those that are gone"),
    switch("--allow-removal", "with it, go on even if most of the inputs are gone"),
)
REPORT = flag("--report", "FILE.html", "also write a page to look at")
SCORE_COLUMN = flag("--score-column", "NAME", "the column of scores", "score")
ROW_FORMS = ("tsv", "tmx")
ROWS_OUT = out_flags(
    "DIR", "a folder of Parquet, or one file if it ends in .tsv or .tmx (or .gz); - is standard output"
)
OPTIONAL_MODEL = (
    flag("--model", "MODEL", "a fitted model (default: learn one from the input)"),
    BASE,
    flag("--save-model", "MODEL", "without --model, keep what was learned"),
)
TRAINING = (
    SEED,
    flag("--sample", "N", "the most pairs that a learned table is trained on", 1_000_000, type=COUNT),
    flag("--epochs", "N", "passes over them (default: chosen on held-out pairs)", type=COUNT),
    flag("--threads", "N", "for training (default: all cores)", type=number(int, 1, 1024)),
    flag("--word-chars", "CHARS", "signs that belong to words, such as the apostrophe of ng'ombe", ""),
)


def inputs_of(args: Namespace, paths: Sequence[str] | None = None) -> Inputs:
    from cosalign.engine.rows import Inputs
    from cosalign.formats.corpus.request import Request

    request = Request(
        langs=args.langs,
        columns=args.columns,
        lang_columns=getattr(args, "lang_columns", ()),
        form=args.format,
        encoding=args.encoding,
        no_header=args.no_header,
        backslashes=args.csv_escape == "backslash",
    )
    return Inputs(paths or args.inputs, request, getattr(args, "max_rejected", None))


def update_of(args: Namespace) -> Update:
    from cosalign.engine.rows import Update

    return Update(args.incremental, args.allow_removal)


def training_of(args: Namespace) -> FitSettings:
    from cosalign.tasks.fit.settings import FitSettings

    return FitSettings(
        base=args.base,
        seed=args.seed,
        sample=args.sample,
        epochs=args.epochs,
        threads=args.threads,
        word_chars=args.word_chars,
    )


def by_language_of(flag_name: str, pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{flag_name} names a language twice")
    return dict(pairs)


def folder_of(args: Namespace) -> Destination:
    from cosalign.engine.destination import Destination

    return Destination.folder(args.out, args.overwrite)


def destination_of(args: Namespace, forms: Sequence[str], has_rejected_file: bool = True) -> Destination:
    from cosalign.engine.destination import Destination

    return Destination.of(args.out, args.overwrite, forms, has_rejected_file)


def saved_model_of(args: Namespace) -> Destination | None:
    from cosalign.engine.destination import Destination

    return Destination.folder(args.save_model, args.overwrite) if args.save_model else None


def model_choice_of(args: Namespace, guard: Guard) -> ModelChoice:
    from cosalign.tasks.checks import open_model_for
    from cosalign.tasks.model_choice import ModelChoice

    guard.reads("the base", args.base)
    return ModelChoice(
        open_model_for(args.model, guard) if args.model else None, training_of(args), saved_model_of(args)
    )


def guard_of(args: Namespace, destination: Destination | None = None) -> Guard:
    """It knows all that the command writes."""
    from cosalign.formats.store.guard import Guard

    guard = destination.guard() if destination else Guard()
    guard.writes("--save-model", getattr(args, "save_model", None))
    guard.writes("--report", getattr(args, "report", None))
    guard.reads("the --config file", args.config)
    return guard


def _uses_a_pipe(args: Namespace) -> bool:
    from cosalign.formats.corpus.files import is_pipe

    paths = [*getattr(args, "inputs", ()), getattr(args, "source", ""), getattr(args, "target", "")]
    return getattr(args, "out", None) == "-" or any(map(is_pipe, paths))


@contextmanager
def execution_of(args: Namespace, needs_spark: bool = False) -> Iterator[Execution]:
    """Spark starts only when it is first needed."""
    from cosalign.engine.runner import Execution, LocalRunner
    from cosalign.spark.runner import SparkRunner

    partitions = getattr(args, "partitions", None)
    if args.master == "none" or _uses_a_pipe(args):
        yield Execution(partitions=partitions)
        return
    needs_spark = needs_spark or bool(args.master) or is_submitted() or has_active_session()
    with Session(args.master, args.verbose) as session:
        on_spark = SparkRunner(session.get)

        @cache
        def in_process() -> LocalRunner:
            runner = LocalRunner()
            cores = "1 core" if runner.cores == 1 else f"{runner.cores} cores"
            log.info(f"the input is small, so this runs without Spark, on {cores}; --master local[*] uses it")
            return runner

        def choose_runner(size: int) -> Runner:
            return on_spark if needs_spark or size > SMALL_INPUT_BYTES else in_process()

        yield Execution(choose_runner, partitions)


@contextmanager
def session_for_yarn(args: Namespace) -> Iterator[None]:
    """In YARN's cluster mode, an application that is slow to start a SparkContext, or starts none, counts as failed."""
    with Session(None, args.verbose) as session:
        if is_submitted() and "CONTAINER_ID" in os.environ:
            session.get()
        yield
