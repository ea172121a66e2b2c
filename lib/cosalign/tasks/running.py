"""What a task needs of whatever runs it, and the plain loop that does so without Spark."""

from __future__ import annotations

import functools
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

Shared = Callable[[], T]
Keyed = Iterable[tuple[int, Any]]
# Given a bucket's number and, in any order, all that was sent to it; yields (bucket, value) for the next step.
Step = Callable[[int, Iterator[Any]], Keyed]


class Runner(Protocol):
    """Functions run once for each item, perhaps on other machines, and perhaps again after a failure."""

    @property
    def cores(self) -> int:
        """How many items run at once."""

    def share(self, value: T) -> Shared[T]:
        """Send a large value to each worker once."""

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]: ...

    def reduce(self, function: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R]) -> R: ...

    def shuffle(self, function: Callable[[T], Keyed], items: Sequence[T], *steps: tuple[int, Step]) -> list[Any]:
        """Each step comes with its number of buckets. Returns the values that the last one yields."""


class LocalRunner:
    cores = 1

    def share(self, value: T) -> Shared[T]:
        return lambda: value

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return [function(item) for item in items]

    def reduce(self, function: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R]) -> R:
        return functools.reduce(merge, map(function, items))

    def shuffle(self, function: Callable[[T], Keyed], items: Sequence[T], *steps: tuple[int, Step]) -> list[Any]:
        keyed: Keyed = (pair for item in items for pair in function(item))
        for buckets, step in steps:
            keyed = _through_files(keyed, buckets, step)
        return [value for _, value in keyed]


def _through_files(keyed: Keyed, buckets: int, step: Step) -> Keyed:
    def values(path: Path) -> Iterator[Any]:
        with path.open("a+b") as file:
            file.seek(0)
            while file.peek(1):
                yield pickle.load(file)

    with tempfile.TemporaryDirectory(prefix="cosalign-") as folder:
        for bucket, value in keyed:
            with Path(folder, str(bucket)).open("ab") as file:
                pickle.dump(value, file)
        for bucket in range(buckets):
            yield from step(bucket, values(Path(folder, str(bucket))))
