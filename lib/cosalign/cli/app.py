"""The command line: arguments, logging and exit codes. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import argparse
import atexit
import gc
import json
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NoReturn

from cosalign import __version__
from cosalign.cli.commands import COMMANDS
from cosalign.cli.config import config_words
from cosalign.cli.options import Command
from cosalign.cli.printing import escaping_rows, in_users_paths, printable
from cosalign.cli.shared import session_for_yarn
from cosalign.errors import CosalignError, InputError
from cosalign.spark.session import is_submitted


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _overview() -> str:
    listing = "\n".join(f"  {name:17}{command.summary}" for name, command in COMMANDS.items())
    return (
        "usage: cosalign COMMAND [options]\n\nComparable sentence and word vectors across languages, on CPUs, on Spark."
        f"\n\ncommands:\n{listing}\n\n`cosalign COMMAND --help` lists a command's options."
    )


def _parser(name: str, command: Command) -> _Parser:
    """Defaults are filled in later, so that it is known which options were given."""
    parser = _Parser(prog=f"cosalign {name}", description=command.summary, allow_abbrev=False)
    for flag in command.flags:
        notes = f" (default: {flag.default})" if flag.default else ""
        if flag.required:
            notes = " (required)"
        parser.add_argument(
            *flag.names, **flag.options, default=argparse.SUPPRESS, help=(flag.help + notes).replace("%", "%%")
        )
    return parser


def _spread_vectors(words: Sequence[str]) -> list[str]:
    """`--vectors fr=a en=b` means `--vectors fr=a --vectors en=b`."""
    spread: list[str] = []
    for word in words:
        if spread[-2:-1] == ["--vectors"] and re.match(r"\w[\w-]*=.", word) and not os.path.exists(word.split("/")[0]):
            spread.append("--vectors")
        spread.append(word)
    return spread


def parse(name: str, words: Sequence[str]) -> argparse.Namespace:
    command = COMMANDS[name]
    parser = _parser(name, command)
    given = vars(parser.parse_intermixed_args(_spread_vectors(words)))
    if path := given.get("config"):
        configured = config_words(path, command.flags)
        try:
            given = vars(parser.parse_intermixed_args(configured)) | given
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    for flag in command.flags:
        if flag.required and not given.get(flag.key):
            parser.error(f"{flag.names[0] if flag.names[0].startswith('-') else flag.options['metavar']} is required")
    return argparse.Namespace(**{flag.key: flag.default for flag in command.flags} | given)


class _Messages(logging.Handler):
    """Writes to standard error, and keeps the warnings for the JSON report."""

    def __init__(self, silent: bool) -> None:
        super().__init__()
        self.warnings: list[str] = []
        self._silent = silent

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        if is_warning:
            self.warnings.append(record.getMessage())
        if not self._silent:
            print(
                printable(f"warning: {record.getMessage()}" if is_warning else record.getMessage()),
                file=sys.stderr,
                flush=True,
            )


def _run(name: str, args: argparse.Namespace) -> None:
    piped = getattr(args, "out", None) == "-"
    if piped and args.json:
        raise InputError("--json and --out - both need standard output")
    # spark-submit joins our standard error to its standard output.
    silent = args.json and is_submitted()
    logger = logging.getLogger("cosalign")
    messages = _Messages(silent)
    logger.setLevel(logging.WARNING if args.quiet or silent else logging.INFO)
    logger.addHandler(messages)
    try:
        with session_for_yarn(args), escaping_rows() if piped else nullcontext():
            report = COMMANDS[name].run(args)
    finally:
        logger.removeHandler(messages)
        logger.setLevel(logging.NOTSET)
    if args.json:
        print(json.dumps(report.data | {"warnings": messages.warnings}, default=str))
    else:
        print("\n".join(map(printable, report.lines)), file=sys.stderr if piped else sys.stdout)
    sys.stdout.flush()
    if report.failure:
        raise CosalignError(report.failure)


def _terminate(*_: Any) -> NoReturn:
    raise KeyboardInterrupt


def _collect_garbage_seldom() -> None:
    """A full collection walks all of numba's and pandas's objects, and so does Python's exit."""
    gc.set_threshold(2000, 10, 1000)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:
        signal.signal(signal.SIGTERM, _terminate)  # a scheduler's way to stop us: clean up as for Ctrl-C
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        _collect_garbage_seldom()
    name = next((name for name in COMMANDS if name.split() == words[: len(name.split())]), None)
    try:
        if name is not None:
            _run(name, parse(name, words[len(name.split()) :]))
        elif words == ["--version"]:
            print(f"cosalign {__version__}")
        elif not words or words[-1] in ("-h", "--help"):
            print(_overview())
        else:
            near = [name for name in COMMANDS if name.split()[0] == words[0]] or COMMANDS
            raise InputError(f"unknown command {' '.join(words[:2])!r}; there are: {', '.join(near)}")
        return 0
    except KeyboardInterrupt:
        status = 1
        message = "interrupted"
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the reader has gone, as `head` does
        return 1
    except Exception as error:
        if "--verbose" in words and not isinstance(error, InputError):
            raise
        status = getattr(error, "exit_status", 1)
        message = str(error)
        if not isinstance(error, InputError):
            message = in_users_paths(message)
        if not isinstance(error, CosalignError | OSError):
            message = f"{type(error).__name__}: {message} (--verbose shows where)"
    print(f"cosalign: error: {printable(message)}", file=sys.stderr)
    return status
