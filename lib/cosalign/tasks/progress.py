"""Progress on standard error: a bar on a terminal, plain lines otherwise, and nothing unless a command turns it on."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

Advance = Callable[[int], None]
_LINE_SECONDS = 10.0
_current: ContextVar[Advance] = ContextVar("progress", default=lambda done: None)


def advance(done: int) -> None:
    """Count finished rows towards the stage that is running, here or on the driver."""
    _current.get()(done)


@contextmanager
def counting(count: Advance) -> Iterator[Advance]:
    token = _current.set(count)
    try:
        yield count
    finally:
        _current.reset(token)


def stage(label: str, total: int | None = None) -> AbstractContextManager[Advance]:
    if not log.isEnabledFor(logging.INFO):
        return counting(lambda done: None)
    return _bar(label, total) if sys.stderr.isatty() else _lines(label, total)


@contextmanager
def _lines(label: str, total: int | None) -> Iterator[Advance]:
    started = shown = time.monotonic()
    rows = 0

    def show() -> None:
        rate = rows / max(time.monotonic() - started, 1e-6)
        left = f" of {total:,}, {(total - rows) / rate:.0f} s left" if total and 0 < rows < total else ""
        log.info("%s: %s%s, %s a second", label, f"{rows:,}", left, f"{rate:,.0f}")

    def count(done: int) -> None:
        nonlocal rows, shown
        rows += done
        if time.monotonic() - shown > _LINE_SECONDS:
            shown = time.monotonic()
            show()

    with counting(count):
        yield count
    if rows and time.monotonic() - started > 1:
        show()


@contextmanager
def _bar(label: str, total: int | None) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[done]}")
    started = time.monotonic()
    rows = 0
    with Progress(
        *columns, TimeRemainingColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total, done="")

        def count(done: int) -> None:
            nonlocal rows
            rows += done
            bar.update(task, completed=rows, done=f"{rows:,}, {rows / max(time.monotonic() - started, 1e-6):,.0f}/s")

        with counting(count):
            yield count
