"""How kernels are compiled."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

F = TypeVar("F", bound=Callable[..., Any])

# NaN and infinity keep their meaning, unlike under full fast-math.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}


def _compiled(function: F, **options: Any) -> F:
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:
        # Neither the package's folder nor the home folder can be written, as in many containers.
        numba.config.CACHE_DIR = _private_cache()
        return cast(F, numba.njit(cache=True, **_OPTIONS, **options)(function))


def kernel(function: F) -> F:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    return _compiled(function)


def bare_kernel(function: F) -> F:
    """A kernel that makes no array. It counts no references, for which threads that share an array would contend."""
    return _compiled(function, _nrt=False)


def inlined(function: F) -> F:
    """A helper for kernels, compiled into each caller."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


def _private_cache() -> str:
    user = os.getuid() if hasattr(os, "getuid") else 0
    path = os.path.join(tempfile.gettempdir(), f"cosalign-kernels-{user}")
    os.makedirs(path, mode=0o700, exist_ok=True)
    return path if os.stat(path).st_uid == user else tempfile.mkdtemp(prefix="cosalign-kernels-")


def _find_cache_for_zip() -> None:
    """numba keeps a zipped package's kernels in the user's cache folder, and never checks that it can be written."""
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        os.environ["XDG_CACHE_HOME"] = _private_cache()


if hasattr(os, "register_at_fork"):
    # A child that is forked while another thread compiles or loads a kernel would wait for numba's lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
if not os.path.isfile(__file__):
    _find_cache_for_zip()
