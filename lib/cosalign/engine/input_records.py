"""An output's record of each input that it was made from, by which an incremental run finds what is new."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from cosalign.engine.counts import Counts
from cosalign.engine.job import Job
from cosalign.errors import InputError
from cosalign.formats.corpus.files import InputFile
from cosalign.formats.corpus.names import is_table_name
from cosalign.formats.corpus.records import Dialect, Source
from cosalign.formats.corpus.request import Request
from cosalign.formats.store.manifest import signature_of
from cosalign.formats.store.storage import Location, for_each

_HASHED_HERE = 1 << 30


@dataclass(frozen=True)
class InputRecord:
    stamps: list[list[int]]  # of each of its files
    reading: str  # the signature of how it was read
    paths: list[str] = field(default_factory=list)
    asked: str | None = None  # the signature of the request that it was read by
    digest: str | None = None
    files: list[str] | None = None  # of the output; None until it is done
    counts: Counts = field(default_factory=Counts)

    @classmethod
    def of(cls, source: Source, request: Request) -> InputRecord:
        texts = [asdict(text) for text in source.texts]
        reading: list[object] = [source.form, source.skip, source.dialect.delimiter, texts, dict(source.partitions)]
        if source.dialect != Dialect(source.dialect.delimiter):
            reading.append(asdict(source.dialect))
        return cls(
            stamps=[list(stream.stamp or ()) for stream in source.streams],
            reading=signature_of([reading, [(stream.label, stream.encoding) for stream in source.streams]]),
            paths=[stream.location.uri for stream in source.streams],
            asked=signature_of(asdict(request)),
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> InputRecord:
        return cls(
            stamps=stored["stamp"],
            reading=stored["reading"],
            paths=stored.get("paths", []),
            asked=stored.get("asked"),
            digest=stored.get("digest"),
            files=stored["files"],
            counts=Counts.from_json(stored),
        )

    def as_json(self) -> dict[str, Any]:
        identity = {"stamp": self.stamps, "reading": self.reading, "paths": self.paths, "asked": self.asked}
        rows = {"files": self.files, "rows_kept": self.counts.kept, "rejected": dict(self.counts.rejected)}
        return identity | rows | ({"digest": self.digest} if self.digest else {})

    @property
    def size(self) -> int:
        return sum(stamp[0] for stamp in self.stamps)


Records = dict[str, InputRecord]


def _stem(path: str) -> str:
    """Equal for any files that might be aligned with one another."""
    folder, _, name = re.sub(r"(?i)\.(gz|bz2|xz|zstd?)$", "", path).rpartition("/")
    return path if is_table_name(name) else folder


def untouched_records(old: Records, files: Sequence[InputFile], request: Request) -> Records:
    """Those whose files need not even be opened: none has changed, and no file that might join them is new."""
    stamps = {file.location.uri: list(file.stamp or ()) for file in files}
    asked = signature_of(asdict(request))
    untouched = {
        name: record
        for name, record in old.items()
        if record.asked == asked and [stamps.get(path) for path in record.paths] == record.stamps
    }
    covered = {path for record in untouched.values() for path in record.paths}
    doubtful = {_stem(path) for path in stamps if path not in covered}
    return {name: record for name, record in untouched.items() if not doubtful & set(map(_stem, record.paths))}


def _digest(source: Source) -> str:
    state = hashlib.sha256()
    for stream in source.streams:
        with stream.location.open(stream.stamp) as file:
            while block := file.read(1 << 22):
                state.update(block)
    return state.hexdigest()[:32]


def compare_records(sources: Sequence[Source], request: Request, old: Records, job: Job) -> Records:
    """Each source's record, which has the old one's files and counts if its content is unchanged."""
    records = {str(source): InputRecord.of(source, request) for source in sources}

    def is_same(name: str, by: Callable[[InputRecord], object]) -> bool:
        return name in old and old[name].reading == records[name].reading and by(old[name]) == by(records[name])

    same = {name for name in records if is_same(name, lambda record: record.stamps)}
    doubtful = [source for source in sources if str(source) not in same]
    size = sum(source.size for source in doubtful)
    if size < _HASHED_HERE:
        digests = for_each(_digest, doubtful, doubtful[0].streams[0].location) if doubtful else []
    else:
        stage = replace(job, size=size).stage("comparing")
        digests = stage.map(_digest, doubtful, sizes=[source.size for source in doubtful])
    for name, digest in zip(map(str, doubtful), digests, strict=True):
        records[name] = replace(records[name], digest=digest)
        if is_same(name, lambda record: record.digest):
            same.add(name)
    for name in same:
        records[name] = replace(records[name], digest=old[name].digest, files=old[name].files, counts=old[name].counts)
    return records


def check_not_mostly_lost(old: Records, new: Records, folder: Location) -> None:
    """A folder of inputs that is empty for a night must not wipe the output."""
    removed = old.keys() - new.keys()
    before = sum(record.size for record in old.values())
    if removed and 2 * sum(record.size for record in new.values()) < before:
        raise InputError(
            f"{folder}: {len(removed):,} of its {len(old):,} inputs are gone, such as {min(removed)}, and with them "
            "most of its rows; nothing was changed. If that is meant, add --allow-removal"
        )
