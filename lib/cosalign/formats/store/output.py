"""The one way to write a folder: stage every file, record the intent, delete the old, publish the new, manifest last.

Only single files are moved. A reader may miss rows during a commit but never sees one twice, and the next run
finishes a commit that was cut off.
"""

from __future__ import annotations

import os
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from cosalign.errors import InputError
from cosalign.formats.store.lock import LOCK, Check, locked
from cosalign.formats.store.manifest import INTENT, MANIFEST, STAGING, Manifest
from cosalign.formats.store.storage import Location


@dataclass(frozen=True)
class Output:
    folder: Location
    check_lock: Check

    @property
    def staging(self) -> Location:
        return self.folder / STAGING

    def commit(self, manifest: Manifest, staged: Mapping[str, str], keep: Collection[str] = ()) -> Manifest:
        """Publish `staged` (final name: name in the staging folder), and remove all old files but `keep`."""
        self.check_lock()
        present = self.folder.files()
        sizes = {name: present[name] for name in keep}
        for name, draft in staged.items():
            if f"{STAGING}/{draft}" not in present:
                raise InputError(f"{self.folder}: a worker's file is not here; --out must be on storage that all share")
            sizes[name] = present[f"{STAGING}/{draft}"]
        manifest = {**manifest, "files": dict(sorted(sizes.items()))}
        old = [name for name in present if not _is_bookkeeping(name) and name not in keep]
        intent = {"delete": old, "publish": dict(staged), "manifest": manifest}
        (self.folder / INTENT).write_json(intent)
        _roll_forward(self.folder, intent)
        return manifest


def _is_bookkeeping(name: str) -> bool:
    return name.startswith((STAGING, LOCK, INTENT, MANIFEST))


def _roll_forward(folder: Location, intent: dict[str, Any]) -> None:
    (folder / MANIFEST).delete()
    if intent["delete"]:
        for name in intent["delete"]:
            (folder / name).delete()
        # A new file may take an old one's name, so deleting must never be repeated once publishing has begun.
        (folder / INTENT).write_json({**intent, "delete": []})
    for name, draft in intent["publish"].items():
        if (folder / STAGING / draft).exists():
            (folder / name).parent.make_folder()
            (folder / STAGING / draft).move_to(folder / name)
    for name in {name.split("/")[0] for name in intent["delete"] if "/" in name}:
        if not (folder / name).files():
            (folder / name).delete()
    (folder / MANIFEST).write_json(intent["manifest"])
    with suppress(OSError):  # a speculative task that lost may still be writing there
        (folder / STAGING).delete()
    (folder / INTENT).delete()


def _check_replaceable(folder: Location, replace: bool) -> None:
    names = [name for name in folder.children() if not name.startswith((STAGING, LOCK, f".{INTENT}"))]
    if names and MANIFEST not in names:
        raise InputError(f"{folder}: exists and holds files that cosalign did not write; choose another folder")
    if names and not replace:
        raise InputError(f"{folder}: exists; add --overwrite to replace it")


@contextmanager
def writing(folder: Location, overwrite: bool = False, resumable: bool = False) -> Iterator[Output]:
    """Lock the folder for one run. A failure leaves it as it was, but for staged work that a rerun can use."""
    if folder.exists() and not folder.is_folder():
        raise InputError(f"{folder}: exists and is a file, not a folder")
    made = []
    parent = folder
    while parent.is_local and not parent.exists():
        made.append(parent)
        parent = parent.parent
    try:
        folder.make_folder()
    except OSError as error:
        raise InputError(f"{folder}: cannot be made: {error}") from None
    try:
        with locked(folder) as check:
            if (folder / INTENT).exists():
                _roll_forward(folder, (folder / INTENT).read_json())
            else:
                _check_replaceable(folder, overwrite)
            output = Output(folder, check)
            if not resumable:
                output.staging.delete()
            output.staging.make_folder()
            keep = False
            try:
                yield output
            except BaseException as error:
                worth_keeping = resumable and not isinstance(error, InputError) and bool(output.staging.files())
                keep = worth_keeping or (folder / INTENT).exists()
                raise
            finally:
                if not keep:
                    with suppress(OSError):
                        check()
                        output.staging.delete()
    finally:
        with suppress(OSError):
            for empty in made:
                os.rmdir(empty.uri)


def check_file(target: Location, overwrite: bool) -> None:
    if target.is_folder():
        raise InputError(f"{target}: is a folder, not a file")
    if target.exists() and not overwrite:
        raise InputError(f"{target}: exists; add --overwrite to replace it")


@contextmanager
def writing_file(target: Location, overwrite: bool = False) -> Iterator[Any]:
    """A single file that appears whole or not at all."""
    check_file(target, overwrite)
    target.parent.make_folder()
    draft = target.parent / f".{target.name}.{uuid.uuid4().hex}"
    try:
        with draft.create() as file:
            yield file
        draft.move_to(target)
    finally:
        draft.delete()
