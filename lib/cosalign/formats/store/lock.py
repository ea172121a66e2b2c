"""One writer per output. A dead writer's lock clears itself."""

from __future__ import annotations

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from cosalign.errors import CosalignError, InputError, StoreError
from cosalign.formats.store.storage import Location

log = logging.getLogger(__name__)

LOCK = "_lock"
LEASE_SECONDS = 60.0

# Raises if the lock is no longer ours.
Check = Callable[[], None]


def is_lock(name: str) -> bool:
    return name == LOCK or name.startswith(f"{LOCK}-")


def _busy(output: Location) -> CosalignError:
    return CosalignError(f"{output}: another run is writing here; try again when it has ended")


@contextmanager
def locked(folder: Location, output: Location) -> Iterator[Check]:
    """The lock lies in `folder`; messages name `output`."""
    with ExitStack() as stack:
        if folder.is_local and stack.enter_context(_file_lock(folder, output)):
            yield lambda: None
        else:
            yield stack.enter_context(_lease(folder, output))


def _try_flock(file: IO[bytes], path: str, output: Location) -> bool:
    """False where the system or the mount has no flock."""
    try:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file between our opening and locking it.
        if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
            return True
    except (BlockingIOError, FileNotFoundError):
        pass
    except (ImportError, OSError):
        return False
    raise _busy(output)


@contextmanager
def _file_lock(folder: Location, output: Location) -> Iterator[bool]:
    lock = folder / LOCK
    with open(lock.uri, "ab") as file:
        if file.tell():
            raise InputError(f"{output}: holds a file {LOCK} that cosalign did not write; choose another place")
        is_locked = _try_flock(file, lock.uri, output)
        try:
            yield is_locked
        finally:
            lock.delete_file()


@contextmanager
def _lease(folder: Location, output: Location) -> Iterator[Check]:
    """Where there is no file lock: each run keeps a file of its own fresh, and goes on only if it sees no other."""
    lease = folder / f"{LOCK}-{uuid.uuid4().hex}"
    ended = threading.Event()

    def check() -> None:
        if not lease.exists():
            raise _busy(output)

    def renew() -> None:
        while not ended.wait(LEASE_SECONDS / 6):
            with suppress(OSError, StoreError):
                if lease.exists():
                    lease.touch()

    lease.touch()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        for name in folder.children():
            if name.startswith(f"{LOCK}-") and name != lease.name and not (folder / name).size():
                _outwait(folder / name, lease, output)
        yield check
    finally:
        ended.set()
        renewer.join()
        with suppress(StoreError):
            lease.delete_file()


def _outwait(other: Location, lease: Location, output: Location) -> None:
    seen = other.modified()
    # Both times come from the store, so the clocks of the machines do not matter.
    deadline = time.monotonic() + LEASE_SECONDS - (lease.modified() - seen)
    if time.monotonic() < deadline:
        log.info("%s: waiting for up to a minute, to see whether the run that last wrote here is alive", output)
    while time.monotonic() < deadline:
        time.sleep(LEASE_SECONDS / 30)
        if other.modified() != seen:
            raise _busy(output)
    other.delete_file()
