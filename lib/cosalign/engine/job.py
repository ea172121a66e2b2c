"""One run of a command: its output is locked, its stages run or resume, and what they staged is committed."""

from __future__ import annotations

import base64
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar, cast

from cosalign.engine.destination import Destination
from cosalign.engine.receipts import dump_receipt, load_receipt
from cosalign.engine.runner import Execution, Runner, Shared
from cosalign.engine.stage import Stage
from cosalign.errors import InputError, StoreError
from cosalign.formats.corpus.files import InputFile
from cosalign.formats.store.commit import Draft
from cosalign.formats.store.manifest import MANIFEST, signature_of
from cosalign.formats.store.output import Output, writing
from cosalign.formats.store.scratch import scratch_file
from cosalign.formats.store.storage import Location, Stamp, for_each
from cosalign.formats.text.streams import Stream
from cosalign.version import VERSION

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Job:
    output: Output
    execution: Execution
    signature: str  # of the settings and the inputs: work is resumed only under the same one
    size: int = 0  # bytes of text to work through, weighted by their cost
    watched: list[Stream] = field(default_factory=list)

    @property
    def staging(self) -> Location:
        return self.output.staging

    @cached_property
    def runner(self) -> Runner:
        return self.execution.choose_runner(self.size)

    @cached_property
    def cores(self) -> int:
        """Those of the run that is being resumed, so that the input is cut in the same places."""
        plan = self.staging / "cores.plan"
        if not plan.exists():
            plan.write_json(self.runner.cores)
        return int(plan.read_json())

    def share(self, value: T) -> Shared[T]:
        return self.runner.share(value)

    def stage(self, label: str, total: int | None = None, unit: str = "rows") -> Stage:
        """Each stage of a job needs a label of its own."""
        return Stage(self.runner, self.staging, label, self.signature, total, unit)

    def within(self, name: str) -> Job:
        """The same job, for stages that it runs more than once."""
        return replace(self, signature=signature_of([self.signature, name]))

    def reading(self, streams: Sequence[Stream], cost: int = 1) -> Job:
        """The job, sized for these inputs, which must not change until it is committed."""
        self.watched.extend(streams)
        return replace(self, size=self.size + cost * sum(stream.text_size for stream in streams))

    def check_inputs(self) -> None:
        streams = list({stream.location: stream for stream in self.watched if stream.stamp}.values())
        if not streams:
            return
        stamps = for_each(lambda stream: stream.location.stamp(), streams, streams[0].location)
        for stream, stamp in zip(streams, stamps, strict=True):
            if stamp != stream.stamp:
                raise InputError(f"{stream}: changed while it was read; run again when it is complete")


@dataclass(frozen=True)
class Finished(Generic[R]):
    result: R
    draft: Draft | None  # None if there is nothing to commit


def run_job(
    destination: Destination,
    execution: Execution,
    recipe: object,
    files: Sequence[InputFile | Stream],
    work: Callable[[Job], Finished[R]],
) -> R:
    """`recipe` is all that decides the output, apart from the files; its `repr` must say so."""
    inputs = [(file.label, file.stamp) for file in files]
    signature = signature_of([VERSION, repr(recipe), execution.partitions, inputs])
    with destination.open(signature) as output:
        if output.completed and output.completed.result:
            log.info("resuming: the work was done, and its commit is now finished")
            return cast(R, load_receipt(base64.b64decode(output.completed.result)))
        job = Job(output, execution, signature)
        try:
            finished = work(job)
        except Exception:
            # An input that is replaced under a run makes it fail in any number of misleading ways.
            with suppress(StoreError):
                job.check_inputs()
            raise
        job.check_inputs()
        if finished.draft is not None:
            output.commit(finished.draft, signature, base64.b64encode(dump_receipt(finished.result)).decode())
        return finished.result


@contextmanager
def scratch_job(size: int = 0) -> Iterator[Job]:
    """For work in this process whose results are returned, not stored."""
    with writing(scratch_file()) as output:
        yield Job(output, Execution(), signature="", size=size)


def stamps_of(paths: Iterable[str | None]) -> list[Stamp | None]:
    """For a recipe: of files, and of stored folders' manifests, that a run reads beside its inputs."""
    places = [Location.of(path) for path in paths if path]
    return [place.stamp() or (place / MANIFEST).stamp() for place in places]
