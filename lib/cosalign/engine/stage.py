"""A stage of a job: it takes items, gives a receipt for each, and after a stop does only what has none."""

from __future__ import annotations

import logging
import math
import pickle
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array
from cosalign.core.runtime.threads import default_threads, thread_share
from cosalign.engine import progress
from cosalign.engine.receipts import dump_receipt, load_receipt
from cosalign.engine.runner import Messages, Runner, Step
from cosalign.errors import InputError
from cosalign.formats.corpus.splits import SPLIT_BYTES
from cosalign.formats.store.manifest import signature_of
from cosalign.formats.store.remote import retrying
from cosalign.formats.store.storage import Location, for_each

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

# A task of so many items has only small ones, which spend their time waiting for the store.
_MANY_ITEMS = 64
_ITEMS_AT_ONCE = 8


@dataclass(frozen=True)
class Stage:
    runner: Runner
    staging: Location
    label: str
    signature: str  # of all that decides its results
    total: int | None = None  # of `unit`, for showing progress
    unit: str = "rows"

    def _receipt_name(self, key: object) -> str:
        return f"{signature_of([self.label, key])}.receipt"

    def _load(self, name: str) -> Any:
        try:
            return load_receipt((self.staging / name).read_bytes())
        except (pickle.UnpicklingError, EOFError, AttributeError, ImportError) as error:
            raise InputError(f"{self.staging}: a stopped run's work is damaged ({error}); delete this folder") from None

    @property
    def is_done(self) -> bool:
        """Of a stage that is run `once`."""
        return (self.staging / self._receipt_name(self.signature)).exists()

    def once(self, work: Callable[[], R]) -> R:
        """Work that has one result, and runs on the driver."""
        name = self._receipt_name(self.signature)
        if self.is_done:
            log.info("resuming: %s is done", self.label)
            return cast(R, self._load(name))
        result = work()
        (self.staging / name).write_bytes(dump_receipt(result))
        return result

    def reduce(self, function: Callable[[T], R], items: Sequence[T], merge: Callable[[R, R], R]) -> R:
        with progress.showing(self.label, self.total, self.unit):
            return self.once(lambda: self.runner.reduce(function, items, merge))

    def group_by(self, send: Callable[[T], Messages], items: Sequence[T], *steps: Step) -> list[Any]:
        """Send messages to buckets, and on from step to step. Returns the values that the last step yields."""
        with progress.showing(self.label, self.total, self.unit):
            return self.once(lambda: self.runner.group_by(send, items, steps) if items else [])

    def finished(self, keys: Sequence[object]) -> list[bool]:
        present = set(self.staging.children())
        return [self._receipt_name(key) in present for key in keys]

    def map(
        self,
        function: Callable[[T], R],
        items: Sequence[T],
        keys: Sequence[object] | None = None,
        sizes: Sequence[int] | None = None,
    ) -> list[R]:
        """A result for each item.

        With `keys`, each of which holds all that decides its item's result, work is kept even if other items change.
        With `sizes` in bytes, small items are put together into tasks.
        """
        keys = keys or [(self.signature, number) for number in range(len(items))]
        names = [self._receipt_name(key) for key in keys]
        finished = self.finished(keys)
        done = [number for number in range(len(items)) if finished[number]]
        if done:
            log.info("resuming: %s is done for %d of %d parts", self.label, len(done), len(items))
        results = dict(zip(done, for_each(lambda number: self._load(names[number]), done, self.staging), strict=True))
        left = [number for number in range(len(items)) if not finished[number]]
        if left:
            bundles = bundle(left, [sizes[n] for n in left], self.runner.cores) if sizes else [[n] for n in left]
            tasks = [[(items[number], names[number]) for number in numbers] for numbers in bundles]
            with progress.showing(self.label, None if done else self.total, self.unit):
                fresh = self.runner.map(partial(_run_task, function, self.staging), tasks)
            results |= zip(left, chain.from_iterable(fresh), strict=True)
        return [results[number] for number in range(len(items))]


def _run_task(function: Callable[[T], R], staging: Location, task: Sequence[tuple[T, str]]) -> list[R]:
    """Writing to a store is a stream that cannot be asked for again, so after a fault its item starts over."""
    advance = progress.current()
    threads = default_threads()

    def run(entry: tuple[T, str]) -> R:
        item, receipt_name = entry
        with progress.counting(advance), thread_share(threads):
            result = function(item) if staging.is_local else retrying(staging, lambda: function(item))
        (staging / receipt_name).write_bytes(dump_receipt(result))
        return result

    if len(task) < _MANY_ITEMS:
        return [run(entry) for entry in task]
    return for_each(run, task, staging, _ITEMS_AT_ONCE)


def bundle(items: Sequence[T], sizes: Sequence[int], cores: int) -> list[list[T]]:
    """Consecutive items, put together where there are too many to be worth a task each."""
    if len(items) <= max(16, 4 * cores):
        return [[item] for item in items]
    most = min(SPLIT_BYTES, math.ceil(sum(sizes) / (2 * cores)))
    bundles: list[list[T]] = []
    held = most
    for item, size in zip(items, sizes, strict=True):
        if not bundles or held + size > most:
            bundles.append([])
            held = 0
        bundles[-1].append(item)
        held += size
    return bundles


def new_file(staging: Location, suffix: str = "") -> Location:
    """A name that no other attempt has, so that a retry or a speculative twin never touches another's file."""
    return staging / f"{uuid.uuid4().hex}{suffix}"


def save_arrays(staging: Location, *arrays: Array) -> Location:
    file = new_file(staging)
    with file.create() as sink:
        for array in arrays:
            np.lib.format.write_array(sink, array)
    return file


def load_arrays(file: Location, count: int) -> list[Array]:
    """The first `count` of those that were saved."""
    with file.open() as source:
        return [np.lib.format.read_array(source) for _ in range(count)]


def save_table(staging: Location, table: pa.Table) -> Location:
    file = new_file(staging)
    with file.create() as sink, pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return file


def load_table_file(file: Location) -> pa.Table:
    with file.open_native() as source:
        return pa.ipc.open_stream(source).read_all()
