"""The command line: arguments, logging and exit codes. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import atexit
import gc
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NoReturn

from cosalign import __version__
from cosalign.cli.command import Command
from cosalign.cli.commands import COMMANDS
from cosalign.cli.execution import session_for_yarn
from cosalign.cli.parsing import parse
from cosalign.cli.printing import escaping_rows, in_users_paths, printable
from cosalign.errors import CosalignError, InputError
from cosalign.spark.session import is_submitted


def _overview() -> str:
    listing = "\n".join(f"  {name:17}{command.__doc__}" for name, command in COMMANDS.items())
    return (
        "usage: cosalign COMMAND [options]\n\nComparable sentence and word vectors across languages, on CPUs, on Spark."
        f"\n\ncommands:\n{listing}\n\n`cosalign COMMAND --help` lists a command's options."
    )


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


def _run(command: Command) -> None:
    from cosalign.core.runtime.threads import thread_share

    general = command.general
    piped = command.writes_to_pipe
    if piped and general.json:
        raise InputError("--json and --out - both need standard output")
    # spark-submit joins our standard error to its standard output.
    silent = general.json and is_submitted()
    logger = logging.getLogger("cosalign")
    messages = _Messages(silent)
    logger.setLevel(logging.WARNING if general.quiet or silent else logging.INFO)
    logger.addHandler(messages)
    try:
        with (
            session_for_yarn(general.verbose),
            thread_share(command.threads),
            escaping_rows() if piped else nullcontext(),
        ):
            report = command.run()
    finally:
        logger.removeHandler(messages)
        logger.setLevel(logging.NOTSET)
    if general.json:
        print(json.dumps(report.data | {"warnings": messages.warnings}, default=str))
    else:
        print("\n".join(map(printable, report.lines)), file=sys.stderr if piped else sys.stdout)
    sys.stdout.flush()
    if report.failure:
        raise CosalignError(report.failure)


def _terminate(*_: Any) -> NoReturn:
    raise KeyboardInterrupt


def _collect_garbage_seldom() -> None:
    """A full collection walks all of numba's objects, and so does Python's exit."""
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
            command = parse(name, COMMANDS[name], words[len(name.split()) :])
            if argv is None:
                from cosalign.core.runtime.without_pandas import hide_pandas_from_arrow

                hide_pandas_from_arrow()
            _run(command)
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
