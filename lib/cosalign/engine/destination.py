"""What `--out` names: a folder, one text file, or standard output."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cosalign.engine.stage import new_file
from cosalign.errors import InputError
from cosalign.formats.corpus.export import text_sink
from cosalign.formats.corpus.rejected import is_rejected_file, rejected_file_beside
from cosalign.formats.store.commit import Draft
from cosalign.formats.store.guard import Guard
from cosalign.formats.store.manifest import is_stored
from cosalign.formats.store.output import Output, writing, writing_files
from cosalign.formats.store.scratch import scratch_file
from cosalign.formats.store.storage import Location

FORMAT_SUFFIX = re.compile(
    r"(?i)\.(tsv|tmx|conllu|csv|txt|json|jsonl|ndjson|xml|xlf|xliff|po|srt|xlsx?|ods|arrow|feather|orc|avro|npy|npz"
    r"|sgml?|vtt|sdlxliff|tbx|tab|docx|pdf|pkl|h5|sqlite|html?|zip|tar|tgz|7z|gz|bz2|xz|zstd?)$"
)


@dataclass(frozen=True)
class Destination:
    path: str
    overwrite: bool = False
    form: str | None = None  # of one text file or of standard output, such as "tsv"; None for a folder
    has_rejected_file: bool = False

    @classmethod
    def folder(cls, path: str, overwrite: bool = False) -> Destination:
        """For arrays, whose folder may have any name."""
        if path == "-":
            raise InputError("this command writes a folder, so --out cannot be -")
        return cls(path, overwrite)

    @classmethod
    def of(cls, path: str, overwrite: bool, forms: Sequence[str], has_rejected_file: bool = True) -> Destination:
        """A text file if the path ends in one of `forms`, of which standard output takes the first; else a folder."""
        if path != "-" and is_stored(Location.of(path)):
            return cls(path, overwrite)
        for form in forms:
            if path == "-" or path.lower().endswith((f".{form}", f".{form}.gz")):
                return cls(path, overwrite, form, has_rejected_file)
        if FORMAT_SUFFIX.search(path):
            files = "".join(f", or a .{form} or .{form}.gz file" for form in forms)
            raise InputError(f"{path}: cosalign does not write this format here; --out is a folder{files}")
        return cls.folder(path, overwrite)

    def __str__(self) -> str:
        return self.path if self.form else self.location.uri

    @property
    def is_pipe(self) -> bool:
        return self.path == "-"

    @property
    def location(self) -> Location:
        return Location.of(self.path)

    @property
    def is_compressed(self) -> bool:
        return self.path.lower().endswith(".gz")

    @property
    def rejected_file(self) -> Location | None:
        if self.is_pipe or not self.form or not self.has_rejected_file:
            return None
        return rejected_file_beside(self.location)

    def guard(self) -> Guard:
        guard = Guard()
        guard.writes("--out", self.path)
        guard.writes("the file of rejected rows beside --out", self.rejected_file)
        return guard

    def open(self, run: str | None = None) -> AbstractContextManager[Output]:
        if self.is_pipe:
            return writing(scratch_file())
        if not self.form:
            return writing(self.location, self.overwrite, run)
        if self.rejected_file is None:
            return writing_files([self.location], self.overwrite, run)
        if self.rejected_file.exists() and not is_rejected_file(self.rejected_file):
            raise InputError(f"{self.rejected_file}: would be replaced, and cosalign did not write it; move it away")
        return writing_files([self.location, self.rejected_file], self.overwrite, run)

    def stage_text(self, staging: Location, blocks: Iterable[bytes]) -> Draft | None:
        """The one text file, from its bytes. Standard output gets them at once."""
        if self.is_pipe:
            for block in blocks:
                sys.stdout.buffer.write(block)
            return None
        return Draft(None, {self.location.name: stage_bytes(staging, blocks, self.is_compressed)})


def stage_bytes(staging: Location, blocks: Iterable[bytes], compressed: bool = False) -> str:
    file = new_file(staging)
    with text_sink(file, compressed) as sink:
        for block in blocks:
            sink.write(block)
    return file.name
