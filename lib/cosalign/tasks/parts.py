"""The parts that a job's input is cut into, and the count of what was read from them."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, one_chunk
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.records import UNREADABLE, Batch, Source, TextColumn, as_mask
from cosalign.formats.corpus.splits import SPLIT_BYTES, Split, can_split, plan
from cosalign.formats.store.storage import Location
from cosalign.tasks import progress
from cosalign.tasks.running import Runner, Shared

T = TypeVar("T")
_WORTH_SPREADING = 2 << 20
DEFAULT_MAX_REJECTED = 0.05


@dataclass(frozen=True)
class Unpacked:
    """Rows of a source that only one task can read, kept where all can."""

    source: Source
    file: Location
    first: int
    count: int

    def batches(self) -> Iterator[Batch]:
        with self.file.open_native() as file:
            while file.tell() < file.size():
                rows, rejected = (pa.ipc.open_stream(file).read_all() for _ in range(2))
                yield Batch(rows, self.source.texts, rejected)


class Part(Protocol):
    """Consecutive rows of one source, which one task reads."""

    @property
    def source(self) -> Source: ...

    @property
    def first(self) -> int: ...

    @property
    def count(self) -> int | None: ...

    def batches(self) -> Iterator[Batch]: ...


def _unpack(folder: Location, most_bytes: int, source: Source) -> list[Part]:
    batches = Split(source).batches()
    first = 0
    parts: list[Part] = []
    for head in batches:
        target = folder / f"{uuid.uuid4().hex}.arrows"
        count = 0
        size = 0
        with target.create() as file:
            for batch in chain([head], batches):
                for table in (batch.rows, batch.rejected):
                    with pa.ipc.new_stream(
                        file, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
                    ) as out:
                        out.write_table(table)
                count = count + len(batch)
                size = size + batch.rows.nbytes
                progress.advance(len(batch))
                if size >= most_bytes:
                    break
        parts.append(Unpacked(source, target, first, count))
        first += count
    return parts


def cut(
    sources: Sequence[Source],
    runner: Runner,
    staging: Location,
    partitions: int | None = None,
    cores: int | None = None,
) -> list[Part]:
    """Parts in the order of the input. A large source that cannot be split is unpacked first, to spread its rows."""
    cores = cores or runner.cores
    total = sum(source.size for source in sources)
    spread = [] if cores == 1 and not partitions else [source for source in sources if not can_split(source)]
    if not partitions:
        spread = [source for source in spread if source.size > max(_WORTH_SPREADING, total / cores / 2)]
    # Compressed text is about a quarter of its size.
    most_bytes = min(SPLIT_BYTES, 4 * total // (partitions or 2 * cores))
    with progress.stage("unpacking"):
        unpacked = runner.map(partial(_unpack, staging, most_bytes), spread)
    whole = {str(source) for source in spread}
    splits = plan([source for source in sources if str(source) not in whole], runner.map, cores, partitions)
    order = {str(source): position for position, source in enumerate(sources)}
    return sorted([*splits, *chain(*unpacked)], key=lambda part: (order[str(part.source)], part.first))


def total_rows(parts: Sequence[Part]) -> int | None:
    counts = [part.count for part in parts]
    return None if None in counts else sum(filter(None, counts))


def read(part: Part) -> Iterator[Batch]:
    for batch in part.batches():
        yield batch
        progress.advance(len(batch))


@dataclass
class Counts:
    """Rows in = rows kept + rows rejected."""

    kept: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # the first place of each reason

    def see(self, batch: Batch) -> None:
        self.kept += len(batch.rows)
        for found in pc.value_counts(batch.rejected["reason"]).to_pylist() if len(batch.rejected) else ():
            reason = found["values"]
            self.rejected[reason] += found["counts"]
            if reason not in self.examples:
                row = batch.rejected.slice(pc.index(batch.rejected["reason"], reason).as_py(), 1).to_pylist()[0]
                self.examples[reason] = f"{row['source_file']}:{row['source_line']}"

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.kept + other.kept, self.rejected + other.rejected, other.examples | self.examples)

    def summary(self) -> dict[str, Any]:
        rejected = self.rejected.total()
        reasons = dict(sorted(self.rejected.items(), key=lambda item: (-item[1], item[0])))
        return {"rows_in": self.kept + rejected, "rows_kept": self.kept, "rows_rejected": rejected, "rejected": reasons}

    def check(self, most: float | None) -> None:
        """Fail if too many rows were unreadable. By default, ten or fewer are borne unless they are half of all."""
        unreadable = Counter({reason: count for reason, count in self.rejected.items() if reason in UNREADABLE})
        bad = unreadable.total()
        rows = self.kept + self.rejected.total() - self.rejected["empty"]
        allowed = max(DEFAULT_MAX_REJECTED * rows, min(10, rows / 2)) if most is None else most * rows
        if bad > allowed:
            reason = unreadable.most_common(1)[0][0]
            raise InputError(
                f"{self.examples[reason]}: {bad:,} of {rows:,} rows are unreadable, more than --max-rejected allows; "
                f"the commonest reason is {reason}: {UNREADABLE[reason]}"
            )


def by_language(batch: Batch, text: TextColumn, known: Sequence[str] | None) -> dict[str | None, Array]:
    """Masks of the rows in each language. None stands for a language that is not named, or not among `known`."""
    if text.lang is not None:
        return {text.lang if known is None else languages.choose(text.lang, known): np.ones(len(batch.rows), np.bool_)}
    labels = one_chunk(batch.rows[text.lang_column]).cast(pa.string()).fill_null("")
    masks: dict[str | None, Array] = {}
    for label in labels.unique().to_pylist():
        lang = (languages.short_labels([label])[0] or None) if known is None else languages.choose(label, known)
        masks[lang] = as_mask(pc.equal(labels, label)) | masks.get(lang, False)
    return masks


def without_unknown_languages(batch: Batch, known: Sequence[str] | None) -> Batch:
    for text in batch.texts:
        if (unknown := by_language(batch, text, known).get(None)) is not None:
            batch = batch.reject(unknown, "unknown_language")
    return batch


def language_pairs(
    batch: Batch, texts: Sequence[TextColumn], known: Sequence[str] | None
) -> Iterator[tuple[str, str, Array]]:
    """The rows of each pair of languages in two columns."""
    for first, own in by_language(batch, texts[0], known).items():
        for second, other in by_language(batch, texts[1], known).items():
            if first is not None and second is not None and (own & other).any():
                yield first, second, own & other


class Corpus(Protocol):
    """Rows that can be read any number of times: the parts of files, or a DataFrame."""

    def share(self, value: T) -> Shared[T]: ...

    def scan(self, label: str, function: Callable[[Iterator[Batch]], T], merge: Callable[[T, T], T]) -> T: ...


@dataclass(frozen=True)
class FileCorpus:
    parts: Sequence[Part]
    runner: Runner

    def share(self, value: T) -> Shared[T]:
        return self.runner.share(value)

    def scan(self, label: str, function: Callable[[Iterator[Batch]], T], merge: Callable[[T, T], T]) -> T:
        if not self.parts:
            return function(iter(()))
        with progress.stage(label, total_rows(self.parts)):
            return self.runner.reduce(lambda part: function(read(part)), self.parts, merge)
