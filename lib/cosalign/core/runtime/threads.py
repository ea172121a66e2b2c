"""Plain threads over kernels that release the GIL.

BLAS is held to one thread meanwhile, and each of ours multiplies its own rows: two pools that spin-wait for the same
cores would starve each other.
"""

from __future__ import annotations

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from cosalign.core.runtime.arrays import spans

T = TypeVar("T")
R = TypeVar("R")


_share: ContextVar[int | None] = ContextVar("threads", default=None)


def default_threads() -> int:
    """A task's share of this process; else OMP_NUM_THREADS, which Spark sets to a task's cores; else all cores."""
    if share := _share.get():
        return share
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def thread_share(threads: int | None) -> Iterator[None]:
    """For one of several tasks that run side by side in this process, or for a whole command."""
    token = _share.set(threads or _share.get())
    try:
        yield
    finally:
        _share.reset(token)


class ForkSafeLock:
    """A child that is forked while another thread holds a plain lock would wait for it for ever."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def __enter__(self) -> None:
        process = os.getpid()
        lock = self._locks.get(process) or self._locks.setdefault(process, threading.RLock())
        lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._locks[os.getpid()].release()


@lru_cache(maxsize=1)
def _controller(modules: int) -> Any:
    """Looking for libraries is slow, so it is repeated only when more modules have been imported."""
    return ThreadpoolController()


class _SingleThreadedBlas:
    """The limit is the whole process's, so it is lifted only when the last of several callers has finished."""

    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._callers = 0
        self._limits = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limits.enter_context(_controller(len(sys.modules)).limit(limits=1, user_api="blas"))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.close()


_single_threaded_blas = _SingleThreadedBlas()


class ThreadPool:
    def __init__(self, executor: ThreadPoolExecutor | None, size: int) -> None:
        self._executor = executor
        self.size = size

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(self._executor.map(function, items) if self._executor else map(function, items))

    def split(self, function: Callable[[int, int], R], count: int, pieces: int = 1) -> list[R]:
        """Call `function(start, stop)` on `pieces` ranges per thread that cover `count` items."""
        size = max(1, math.ceil(count / (self.size * pieces)))
        return self.map(lambda span: function(span.start, span.stop), spans(count, size))


ONE_THREAD = ThreadPool(None, 1)


@contextmanager
def thread_pool(threads: int | None = None) -> Iterator[ThreadPool]:
    size = threads or default_threads()
    with _single_threaded_blas:
        if size == 1:
            yield ONE_THREAD
        else:
            with ThreadPoolExecutor(size) as executor:
                yield ThreadPool(executor, size)
