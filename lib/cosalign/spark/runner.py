"""Tasks on Spark. Workers read and write through Arrow themselves, so no row passes through the JVM."""

from __future__ import annotations

import contextvars
import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from cosalign.errors import CosalignError, InputError
from cosalign.spark.shipping import Shipped, is_one_machine, ship_package
from cosalign.tasks import progress
from cosalign.tasks.running import Keyed, Shared, Step

T = TypeVar("T")
R = TypeVar("R")

_MARK = "cosalign failure "


@contextmanager
def on_worker(rows: Any = None) -> Iterator[None]:
    """Count progress, and wrap a known failure so that the driver finds it again in Spark's traceback."""
    try:
        with progress.counting(rows.add if rows is not None else lambda done: None):
            yield
    except (CosalignError, OSError) as error:
        raise RuntimeError(_MARK + json.dumps([isinstance(error, InputError), str(error)])) from error


@contextmanager
def known_failures() -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as error:
        told = str(error)
        if found := re.search(f"{_MARK}(\\[.*\\])", told):
            is_input, message = json.loads(found[1])
            raise (InputError if is_input else CosalignError)(message) from error
        causes = re.findall(r"(?m)^\w*Error: .+", told) or re.findall(r"\w*(?:Exception|Error): .+", told) or [told]
        raise CosalignError(f"Spark failed: {causes[0][:500]} (see --verbose and `cosalign doctor`)") from error


class SparkRunner:
    def __init__(self, session: Callable[[], Any]) -> None:
        self.session = session

    @cached_property
    def context(self) -> Any:
        context = self.session().sparkContext
        with known_failures():
            ship_package(context)
        return context

    @cached_property
    def cores(self) -> int:
        context = self.context
        deadline = time.monotonic() + 2
        # Executors may still be registering; the count only sets how finely small inputs are cut.
        while not is_one_machine(context) and context.defaultParallelism <= 2 and time.monotonic() < deadline:
            time.sleep(0.5)
        return max(1, int(context.defaultParallelism) // int(context.getConf().get("spark.task.cpus", "1")))

    def share(self, value: T) -> Shared[T]:
        return Shipped(self.context, value)

    @contextmanager
    def watched(self) -> Iterator[Any]:
        """An accumulator of rows, whose growth is shown as progress."""
        rows = self.context.accumulator(0)
        ended = threading.Event()

        def relay() -> None:
            shown = 0
            last = False
            while not last:
                last = ended.wait(0.25)
                now = rows.value
                progress.advance(now - shown)
                shown = now

        thread = threading.Thread(target=contextvars.copy_context().run, args=(relay,), daemon=True)
        thread.start()
        try:
            with known_failures():
                yield rows
        finally:
            ended.set()
            thread.join()

    def _each(self, function: Callable[[T], Any], items: Sequence[T], rows: Any) -> Any:
        def run(own: Iterator[T]) -> Iterator[Any]:
            with on_worker(rows):
                for item in own:
                    yield from function(item)

        return self.context.parallelize(items, max(1, len(items))).mapPartitions(run)

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        if not items:
            return []
        with self.watched() as rows:
            return list(self._each(lambda item: [function(item)], items, rows).collect())

    def reduce(self, function: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R]) -> R:
        with self.watched() as rows:
            total: R = self._each(lambda item: [function(item)], items, rows).treeReduce(merge, depth=3)
        return total

    def shuffle(self, function: Callable[[T], Keyed], items: Sequence[T], *steps: tuple[int, Step]) -> list[Any]:
        with self.watched() as rows:
            keyed = self._each(function, items, rows)
            for buckets, step in steps:
                keyed = keyed.partitionBy(buckets, int).mapPartitionsWithIndex(_on_bucket(step))
            return list(keyed.values().collect())


def _on_bucket(step: Step) -> Callable[[int, Iterator[tuple[int, Any]]], Keyed]:
    def run(bucket: int, pairs: Iterator[tuple[int, Any]]) -> Keyed:
        with on_worker():
            yield from step(bucket, (value for _, value in pairs))

    return run
