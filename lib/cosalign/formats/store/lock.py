"""One writer per output folder. A dead writer's lock clears itself."""

from __future__ import annotations

import fcntl
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from cosalign.errors import CosalignError
from cosalign.formats.store.storage import Location

LOCK = "_lock"
LEASE_SECONDS = 60.0

# Raises if the lock is no longer ours.
Check = Callable[[], None]


def locked(folder: Location) -> AbstractContextManager[Check]:
    return _file_lock(folder) if folder.is_local else _lease(folder)


def _busy(folder: Location) -> CosalignError:
    return CosalignError(f"{folder}: another run is writing here; try again when it has ended")


@contextmanager
def _file_lock(folder: Location) -> Iterator[Check]:
    path = (folder / LOCK).uri
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file between our opening and locking it.
            ours = os.path.samestat(os.fstat(file.fileno()), os.stat(path))
        except (BlockingIOError, FileNotFoundError):
            ours = False
        if not ours:
            raise _busy(folder)
        try:
            yield lambda: None
        finally:
            os.unlink(path)


@contextmanager
def _lease(folder: Location) -> Iterator[Check]:
    """Where there is no file lock: each run keeps a file of its own fresh, and goes on only if it sees no other."""
    own = folder / f"{LOCK}-{uuid.uuid4().hex}"
    ended = threading.Event()

    def check() -> None:
        if not own.exists():
            raise _busy(folder)

    def renew() -> None:
        while not ended.wait(LEASE_SECONDS / 6):
            with suppress(OSError):
                if own.exists():
                    own.create().close()

    own.create().close()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        for other in (folder / name for name in folder.children() if name.startswith(LOCK) and name != own.name):
            seen = other.modified()
            # Both times come from the store, so the clocks of the machines do not matter.
            deadline = time.monotonic() + LEASE_SECONDS - (own.modified() - seen)
            while time.monotonic() < deadline:
                time.sleep(LEASE_SECONDS / 30)
                if other.modified() != seen:
                    raise _busy(folder)
            other.delete()
        yield check
    finally:
        ended.set()
        renewer.join()
        own.delete()
