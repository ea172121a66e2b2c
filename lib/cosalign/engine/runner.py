"""What a job needs of whatever runs it, and the runner that does so in this process."""

from __future__ import annotations

import functools
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from cosalign.core.runtime.threads import default_threads, thread_share
from cosalign.engine import progress
from cosalign.formats.store.scratch import scratch

T = TypeVar("T")
R = TypeVar("R")

Shared = Callable[[], T]
Messages = Iterable[tuple[int, Any]]  # each a bucket's number, and a value for it


@dataclass(frozen=True)
class Step:
    """One round of a `group_by`. `gather` is given a bucket's number and, in any order, all that was sent to it."""

    buckets: int
    gather: Callable[[int, Iterator[Any]], Messages]


class Runner(Protocol):
    """Functions run once for each item, perhaps on other machines, and perhaps again after a failure."""

    @property
    def cores(self) -> int:
        """How many items run at once."""

    def share(self, value: T) -> Shared[T]:
        """Send a large value to each worker once."""

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]: ...

    def reduce(self, function: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R]) -> R: ...

    def group_by(self, send: Callable[[T], Messages], items: Sequence[T], steps: Sequence[Step]) -> list[Any]:
        """Returns the values that the last step yields."""


class _Cancelled(Exception):
    """Ends a task whose neighbour has failed."""


class LocalRunner:
    """Tasks as threads: the kernels and Arrow release the GIL."""

    def __init__(self, cores: int | None = None) -> None:
        self.cores = cores or default_threads()

    def share(self, value: T) -> Shared[T]:
        return lambda: value

    def _results(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        threads = min(self.cores, len(items))
        if threads <= 1:
            yield from map(function, items)
            return
        advance = progress.current()
        ended = threading.Event()

        def count(done: int) -> None:
            if ended.is_set():
                raise _Cancelled
            advance(done)

        def run(item: T) -> R:
            with thread_share(self.cores // threads), progress.counting(count):
                return function(item)

        executor = ThreadPoolExecutor(threads)
        try:
            yield from executor.map(run, items)
        finally:
            ended.set()
            executor.shutdown(cancel_futures=True)

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return list(self._results(function, items))

    def reduce(self, function: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R]) -> R:
        return functools.reduce(merge, self._results(function, items))

    def group_by(self, send: Callable[[T], Messages], items: Sequence[T], steps: Sequence[Step]) -> list[Any]:
        with tempfile.TemporaryDirectory(dir=scratch().uri) as folder:
            buckets = _Buckets(Path(folder, "0"))
            self.map(lambda item: buckets.send(send(item)), items)
            for number, step in enumerate(steps, 1):
                following = _Buckets(Path(folder, str(number)))
                self.map(partial(buckets.pass_on, step, following), range(step.buckets))
                buckets = following
            return [value for bucket in sorted(buckets.used) for value in buckets.values(bucket)]


class _Buckets:
    """Messages on disk, a file for each bucket."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._lock = threading.Lock()
        self.used: set[int] = set()

    def send(self, messages: Messages) -> None:
        for bucket, value in messages:
            with self._lock, (self._folder / str(bucket)).open("ab") as file:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
                self.used.add(bucket)

    def values(self, bucket: int) -> Iterator[Any]:
        if bucket in self.used:
            with (self._folder / str(bucket)).open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)
            (self._folder / str(bucket)).unlink()

    def pass_on(self, step: Step, following: _Buckets, bucket: int) -> None:
        following.send(step.gather(bucket, self.values(bucket)))


@dataclass(frozen=True)
class Execution:
    """Where a job runs. The runner is chosen when the job knows how many bytes of text it has to work through."""

    choose_runner: Callable[[int], Runner] = lambda size: LocalRunner()
    partitions: int | None = None
