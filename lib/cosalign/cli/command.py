"""What commands have in common. A command is a settings class with a `run`; its docstring is its summary.

A command imports its task only when it runs, so that help is instant.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cosalign.cli.execution import Cluster
from cosalign.cli.printing import Report
from cosalign.formats.corpus.request import Request
from cosalign.options import Settings, option, section, switch
from cosalign.tasks.fit.settings import FitSettings, training_section

if TYPE_CHECKING:
    from cosalign.engine.destination import Destination
    from cosalign.engine.rows import Inputs
    from cosalign.engine.runner import Execution
    from cosalign.formats.store.guard import Guard
    from cosalign.tasks.model_choice import ModelChoice

ROW_FORMS = ("tsv", "tmx", "jsonl", "xlsx")


def place(metavar: str, text: str, **traits: Any) -> Any:
    return option("", metavar, text, positional=True, required=True, **traits)


def input_paths(metavar: str = "INPUT", text: str = "files, folders, globs or URIs; - is standard input") -> Any:
    return option((), metavar, text, positional=True, required=True)


def out_option(metavar: str, text: str) -> Any:
    return option("", metavar, text, required=True)


def rows_out_option() -> Any:
    suffixes = ", ".join(f".{form}" for form in ROW_FORMS)
    return out_option("DIR", f"a folder of Parquet, or one file ({suffixes}; text also as .gz); - is standard output")


def model_option() -> Any:
    return option("", "MODEL", "a fitted model", required=True, reads="the model")


def report_option() -> Any:
    return option(None, "FILE.html", "also write a page to look at", writes=True)


@dataclass(frozen=True, kw_only=True)
class General(Settings):
    title = "in every command"

    config: str | None = option(
        None, "FILE", "TOML with the flags' names as keys; flags win", reads="the --config file"
    )
    json: bool = switch("print one JSON object on standard output, and nothing else")
    quiet: bool = switch("no progress, only warnings")
    verbose: bool = switch("show Spark's own logging, and tracebacks")


@dataclass(frozen=True, kw_only=True)
class Reading(Settings):
    title = Request.title

    request: Request = section(Request)
    max_rejected: float | None = option(
        None, "SHARE", "fail if more of the rows are unreadable (default: 0.05)", least=0, most=1
    )

    def inputs(self, paths: Sequence[str]) -> Inputs:
        from cosalign.engine.rows import Inputs

        return Inputs(paths, self.request, self.max_rejected)


@dataclass(frozen=True, kw_only=True)
class OptionalModel(Settings):
    """For a command that learns a model from its input, unless it is given one."""

    title = FitSettings.title

    model: str | None = option(None, "MODEL", "a fitted model (default: learn one from the input)", reads="the model")
    save_model: str | None = option(None, "MODEL", "without --model, keep what was learned", writes=True)
    training: FitSettings = training_section()

    def faults(self) -> Iterator[str]:
        if self.model and (self.training.base or self.save_model):
            yield "--base and --save-model are for learning without a model; give them or --model, not both"

    def choice(self, overwrite: bool) -> ModelChoice:
        from cosalign.engine.destination import Destination
        from cosalign.model.loading import load_model
        from cosalign.tasks.model_choice import ModelChoice

        save_to = Destination.folder(self.save_model, overwrite) if self.save_model else None
        return ModelChoice(load_model(self.model) if self.model else None, self.training, save_to)


def _paths(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return list(value.values())
    return [path for path in (value if isinstance(value, tuple) else [value]) if path]


@dataclass(frozen=True, kw_only=True)
class Command(Settings, ABC):
    general: General = section(General)
    started: float = field(default_factory=time.monotonic)

    @abstractmethod
    def run(self) -> Report: ...

    @property
    def writes_to_pipe(self) -> bool:
        return False

    @property
    def threads(self) -> int | None:
        return next((value for one, value in self.values() if one.flag == "--threads"), None)

    def guard(self, destination: Destination | None = None) -> Guard:
        """It knows all that the command writes, and what its options read."""
        from cosalign.formats.store.guard import Guard

        guard = destination.guard() if destination else Guard()
        for one, value in self.values():
            if one.writes:
                guard.writes(one.flag, *_paths(value))
        for one, value in self.values():
            if one.reads:
                guard.reads(one.reads, *_paths(value))
        return guard


@dataclass(frozen=True, kw_only=True)
class WritingCommand(Command):
    out: str = rows_out_option()
    overwrite: bool = switch("replace an existing output")

    @property
    def writes_to_pipe(self) -> bool:
        return self.out == "-"

    def _checked(self, destination: Destination, kind: str) -> Destination:
        """Before the work, not at its commit."""
        from cosalign.formats.store.manifest import MANIFEST
        from cosalign.formats.store.output import check_kind, previous_manifest

        folder = destination.location
        if destination.overwrite and not destination.form and (folder / MANIFEST).exists():
            self.guard(destination)  # which has the more telling message, if the run reads what is there
            check_kind(folder, previous_manifest(folder, overwrite=True), kind)
        return destination

    def folder(self, kind: str = "model") -> Destination:
        from cosalign.engine.destination import Destination

        return self._checked(Destination.folder(self.out, self.overwrite), kind)

    def destination(self, forms: Sequence[str] = ROW_FORMS, has_rejected_file: bool = True) -> Destination:
        from cosalign.engine.destination import Destination

        return self._checked(Destination.of(self.out, self.overwrite, forms, has_rejected_file), "corpus")


@dataclass(frozen=True, kw_only=True)
class SparkCommand(WritingCommand):
    cluster: Cluster = section(Cluster)

    def execution(self, needs_spark: bool = False) -> AbstractContextManager[Execution]:
        from cosalign.formats.corpus.files import is_pipe

        inputs = [path for one, value in self.values() if one.positional for path in _paths(value)]
        uses_pipe = self.writes_to_pipe or any(map(is_pipe, inputs))
        return self.cluster.execution(self.general.verbose, uses_pipe, needs_spark)


@dataclass(frozen=True, kw_only=True)
class CorpusCommand(SparkCommand):
    inputs: tuple[str, ...] = input_paths()
    reading: Reading = section(Reading)

    @property
    def corpus(self) -> Inputs:
        return self.reading.inputs(self.inputs)
