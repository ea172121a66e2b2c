"""A local folder for files that this process alone needs."""

from __future__ import annotations

import atexit
import shutil
import tempfile
import uuid
from functools import cache

from cosalign.formats.store.storage import Location

_parent: str | None = None


def keep_scratch_in(parent: str) -> None:
    """For a process that ends without clearing up, as Spark's workers do: a folder that its owner clears."""
    global _parent
    _parent = parent


@cache
def _folder(parent: str | None) -> Location:
    path = tempfile.mkdtemp(prefix="cosalign-", dir=parent)
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Location.of(path)


def scratch() -> Location:
    return _folder(_parent)


def scratch_file() -> Location:
    return scratch() / uuid.uuid4().hex
