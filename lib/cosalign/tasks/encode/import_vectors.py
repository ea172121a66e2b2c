"""Storing a file of word vectors as a table."""

from __future__ import annotations

from cosalign.engine.destination import Destination
from cosalign.engine.job import Finished, Job, run_job, stamps_of
from cosalign.engine.runner import Execution
from cosalign.formats.corpus.files import is_pipe, spool
from cosalign.formats.store.blobs import stage_blobs
from cosalign.formats.store.guard import Guard
from cosalign.formats.store.manifest import Manifest
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.table import import_table


def import_vectors(
    path: str, limit: int | None, encoding: str | None, destination: Destination, guard: Guard
) -> Manifest:
    guard.reads("the input", path)

    def work(job: Job) -> Finished[Manifest]:
        file = spool(path) if is_pipe(path) else Location.of(path)
        target = job.staging / "vectors.npy" if job.staging.is_local else None
        table = import_table(file, limit, encoding, target)
        return Finished(table.manifest, stage_blobs(job.staging, table.manifest, table.blobs))

    return run_job(destination, Execution(), (path, stamps_of([path]), limit, encoding), [], work)
