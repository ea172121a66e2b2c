"""Progress on standard error: a bar on a terminal, plain lines otherwise, and nothing unless a command turns it on."""

from __future__ import annotations

import logging
import sys
import threading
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


def current() -> Advance:
    """For counting from another thread."""
    return _current.get()


@contextmanager
def counting(count: Advance) -> Iterator[Advance]:
    token = _current.set(count)
    try:
        yield count
    finally:
        _current.reset(token)


def showing(label: str, total: int | None = None, unit: str = "rows") -> AbstractContextManager[Advance]:
    # Of tasks that run side by side, only the whole is shown.
    if not log.isEnabledFor(logging.INFO) or threading.current_thread() is not threading.main_thread():
        return counting(lambda done: None)
    return _bar(label, total, unit) if sys.stderr.isatty() else _lines(label, total, unit)


def _amount(count: int, unit: str) -> str:
    return f"{count:,} {unit.removesuffix('s') if count == 1 else unit}"


@contextmanager
def _lines(label: str, total: int | None, unit: str) -> Iterator[Advance]:
    started = shown = time.monotonic()
    rows = 0

    def show() -> None:
        rate = rows / max(time.monotonic() - started, 1e-6)
        speed = f"{_amount(round(rate), unit)} a second"
        if total and 0 < rows < total:
            seconds = (total - rows) / rate
            log.info(f"{label}: {rows:,} of {total:,} {unit}, {speed}, {seconds:.0f} s left")
        else:
            log.info(f"{label}: {_amount(rows, unit)}, {speed}")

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
def _bar(label: str, total: int | None, unit: str) -> Iterator[Advance]:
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
            rate = rows / max(time.monotonic() - started, 1e-6)
            bar.update(task, completed=rows, done=f"{_amount(rows, unit)}, {rate:,.0f} a second")

        with counting(count):
            yield count
