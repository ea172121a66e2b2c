"""Jobs that write a row for each row read: staged by the workers, resumable, and incremental on request."""

from __future__ import annotations

import base64
import hashlib
import logging
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats.corpus.inputs import joint_schema
from cosalign.formats.corpus.parquet import TableWriter
from cosalign.formats.corpus.records import REJECTED, Batch, Source, TextColumn
from cosalign.formats.store.manifest import MANIFEST, Manifest, new_manifest, read_manifest, signature_of
from cosalign.formats.store.output import Output
from cosalign.formats.store.storage import Location
from cosalign.tasks import progress
from cosalign.tasks.parts import Counts, Part, cut, read, total_rows
from cosalign.tasks.running import Runner

log = logging.getLogger(__name__)

REJECTED_FOLDER = "_rejected"
_HASHED_HERE = 1 << 30


@dataclass(frozen=True)
class Receipt:
    """What one attempt at a part wrote into the staging folder."""

    counts: Counts
    files: tuple[str, ...] = ()
    rejected_file: str | None = None

    def save(self, file: Location) -> None:
        file.write_json({"counts": vars(self.counts), "files": self.files, "rejected_file": self.rejected_file})

    @classmethod
    def load(cls, file: Location) -> Receipt:
        saved = file.read_json()
        counts = Counts(**saved["counts"] | {"rejected": Counter(saved["counts"]["rejected"])})
        return cls(counts, tuple(saved["files"]), saved["rejected_file"])


def stage_rows(staging: Location, schema: pa.Schema, batches: Iterable[Batch]) -> Receipt:
    """Names are new for each attempt, so a retry or a speculative twin never touches another's file."""
    name = uuid.uuid4().hex
    counts = Counts()
    kept = TableWriter(staging / f"{name}.parquet", schema)
    rejected = TableWriter(staging / f"{name}.rejected", REJECTED)
    for batch in batches:
        counts.see(batch)
        kept.write(batch.rows)
        rejected.write(batch.rejected.sort_by("source_line"))
    return Receipt(counts, (f"{name}.parquet",) * kept.close(), f"{name}.rejected" if rejected.close() else None)


def publish(
    output: Output, manifest: Manifest, schema: pa.Schema, staged: dict[str, str], keep: Sequence[str] = ()
) -> Manifest:
    """Commit, with an empty file if there is no row: readers need one to learn the columns."""
    if all(name.startswith(REJECTED_FOLDER) for name in (*staged, *keep)):
        TableWriter(output.staging / "empty", schema).close(even_empty=True)
        staged = staged | {"part-empty.parquet": "empty"}
    return output.commit(manifest | {"names": schema.names}, staged, keep)


def final_names(receipt: Receipt, run: int, number: int) -> dict[str, str]:
    """Sorted by name, a run's files are in the order of its input."""
    stem = f"part-{run:05}-{number:06}"
    names = {f"{stem}{f'-{n}' * bool(n)}.parquet": file for n, file in enumerate(receipt.files)}
    return names | ({f"{REJECTED_FOLDER}/{stem}.parquet": receipt.rejected_file} if receipt.rejected_file else {})


def text_columns(sources: Sequence[Source]) -> list[TextColumn]:
    return list({text.name: text for source in sources for text in source.texts}.values())


@dataclass(frozen=True)
class RowJob:
    kind: str
    settings: dict[str, Any] = field(default_factory=dict)  # all that decides the output, apart from the input
    columns: Callable[[pa.Schema], pa.Schema] = lambda schema: schema
    # Called only if there is work to do; makes the function that workers apply to each batch.
    prepare: Callable[[], Callable[[Batch], Batch]] = lambda: lambda batch: batch
    # Stages all the parts in place of the workers' own writers.
    writer: Callable[[Sequence[Part], Location, pa.Schema], list[Receipt]] | None = None


@dataclass(frozen=True)
class RunOptions:
    partitions: int | None = None
    incremental: bool = False
    max_rejected: float | None = None


def _digest(source: Source) -> str:
    state = hashlib.sha256()
    for stream in source.streams:
        with stream.location.open() as file:
            while block := file.read(1 << 22):
                state.update(block)
    return state.hexdigest()[:32]


def _identity(source: Source) -> dict[str, Any]:
    reading = [
        source.form,
        source.skip,
        source.delimiter,
        [asdict(text) for text in source.texts],
        dict(source.partitions),
    ]
    return {
        "stamp": [stream.location.stamp() for stream in source.streams],
        "reading": signature_of([reading, [(stream.label, stream.encoding) for stream in source.streams]]),
    }


def _previous(output: Output, job: RowJob, options: RunOptions) -> Manifest:
    if not options.incremental or not (output.folder / MANIFEST).exists():
        return {"inputs": {}, "run": 0}
    manifest = read_manifest(output.folder, job.kind)
    for name, value in job.settings.items():
        if manifest["settings"].get(name) != value:
            raise InputError(
                f"{output.folder}: was written with {name} {manifest['settings'].get(name)}, and this run has {value}; "
                "the two are never mixed: use another --out, or --overwrite without --incremental"
            )
    return manifest


def _compare(sources: Sequence[Source], old: dict[str, Any], runner: Runner, hashing: bool) -> dict[str, Any]:
    """Each source's record: the old one if its content is unchanged, else one with no `files` yet."""
    records = {str(source): _identity(source) for source in sources}
    same = {name for name, now in records.items() if all(old.get(name, {}).get(key) == now[key] for key in now)}
    doubtful = [source for source in sources if hashing and str(source) not in same]
    small = sum(source.size for source in doubtful) < _HASHED_HERE
    for source, digest in zip(
        doubtful, map(_digest, doubtful) if small else runner.map(_digest, doubtful), strict=True
    ):
        now = records[str(source)]
        before = old.get(str(source), {})
        now["digest"] = digest
        if (before.get("digest"), before.get("reading")) == (digest, now["reading"]):
            same.add(str(source))
    return {name: old[name] | now if name in same else now for name, now in records.items()}


def _stage(staging: Location, schema: pa.Schema, transform: Callable[[Batch], Batch], job: tuple[Part, str]) -> Receipt:
    receipt = stage_rows(staging, schema, map(transform, read(job[0])))
    receipt.save(staging / job[1])
    return receipt


def _stage_all(
    job: RowJob, parts: Sequence[Part], records: dict[str, Any], schema: pa.Schema, runner: Runner, staging: Location
) -> tuple[list[Receipt], int]:
    """Every part's receipt, and how many a stopped run had left."""
    described = [job.kind, job.settings, str(schema)]
    names = [f"{signature_of([described, records[str(part.source)], part.first, part.count])}.json" for part in parts]
    present = staging.files()
    done = {}
    for name in filter(present.__contains__, names):
        receipt = Receipt.load(staging / name)
        if all(file in present for file in (*receipt.files, receipt.rejected_file) if file):
            done[name] = receipt
    resumed = len(done)
    todo = [(part, name) for part, name in zip(parts, names, strict=True) if name not in done]
    if resumed:
        log.info("resuming: %d of %d parts are done", resumed, len(parts))
    with progress.stage("writing", total_rows([part for part, _ in todo])):
        if todo and job.writer:
            done |= zip(
                [name for _, name in todo], job.writer([part for part, _ in todo], staging, schema), strict=True
            )
        elif todo:
            done |= zip(
                [name for _, name in todo],
                runner.map(partial(_stage, staging, schema, job.prepare()), todo),
                strict=True,
            )
    return [done[name] for name in names], resumed


def _planned_cores(staging: Location, runner: Runner) -> int:
    """Those of the run that is being resumed, so that the input is cut in the same places."""
    if not (staging / "plan").exists():
        (staging / "plan").write_json(runner.cores)
    return int((staging / "plan").read_json())


def write_rows(
    job: RowJob, sources: Sequence[Source], runner: Runner, output: Output, options: RunOptions
) -> dict[str, Any]:
    previous = _previous(output, job, options)
    old = previous["inputs"]
    run = previous["run"] + 1
    before = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(previous["columns"]))) if "columns" in previous else None
    if before is None and not sources:
        raise InputError("there is no input to read")
    columns = joint_schema(sources, before)
    if before is not None and columns != before:
        log.warning("the input has new columns, so all of it is done again: every file of an output has the same ones")
        old = {}
    schema = job.columns(columns)
    records = _compare(sources, old, runner, options.incremental)
    fresh = [source for source in sources if "files" not in records[str(source)]]
    keep = [name for record in records.values() for name in record.get("files", ())]
    cores = _planned_cores(output.staging, runner) if fresh else 1
    parts = cut(fresh, runner, output.staging, options.partitions, cores)
    receipts, resumed = _stage_all(job, parts, records, schema, runner, output.staging)

    staged = dict[str, str]()
    counts = {str(source): Counts() for source in fresh}
    for name in counts:
        records[name]["files"] = []
    for number, (part, receipt) in enumerate(zip(parts, receipts, strict=True)):
        staged |= (names := final_names(receipt, run, number))
        records[str(part.source)]["files"] += names
        counts[str(part.source)] += receipt.counts
    this_run = sum(counts.values(), Counts())
    this_run.check(options.max_rejected)
    for source in fresh:
        records[str(source)] |= {"rows_kept": counts[str(source)].kept, "rejected": dict(counts[str(source)].rejected)}
        if source.streams[0].label != "-" and _identity(source)["stamp"] != records[str(source)]["stamp"]:
            raise InputError(f"{source}: changed while it was read; run again when it is complete")
    total = sum((Counts(record["rows_kept"], Counter(record["rejected"])) for record in records.values()), Counts())
    texts = [asdict(text) for text in text_columns(sources)] or previous["texts"]
    manifest = new_manifest(job.kind, settings=job.settings, **total.summary(), run=run, inputs=records)
    manifest |= {"texts": [text for text in texts if text["name"] in schema.names]}
    manifest |= {"columns": base64.b64encode(columns.serialize()).decode()}
    if not options.incremental or records != old:
        publish(output, manifest, schema, staged, keep)
    inputs = {"done": len(fresh), "unchanged": len(sources) - len(fresh), "removed": len(set(old) - set(records))}
    return this_run.summary() | {"inputs": inputs, "parts_resumed": resumed, "rows_stored": total.kept}


def with_column(batch: Batch, name: str, values: Any) -> Batch:
    return replace(batch, rows=batch.rows.append_column(name, values))
