"""Where machine code is kept: in a folder that is named after all the source that went into it.

numba's own cache looks at the kernel's file alone, so it would miss a change to a helper in another. It also goes by
the file's place, which is new for each Spark application.
"""

from __future__ import annotations

import hashlib
import logging
import os
import re
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys

log = logging.getLogger(__name__)

_IMPORT = re.compile(r"^from (cosalign[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_ZIPPED_KERNELS = "cosalign-kernels"


@cache
def _source(module: str) -> str:
    loaded: Any = sys.modules[module]
    return str(loaded.__loader__.get_data(loaded.__file__).decode())


@cache
def _with_its_imports(module: str) -> frozenset[str]:
    modules = {module}
    for origin, names in _IMPORT.findall(_source(module)):
        submodules = [f"{origin}.{name}" for name in re.findall(r"\w+", names)]
        for imported in sys.modules.keys() & {origin, *submodules}:
            modules |= _with_its_imports(imported)
    return frozenset(modules)


@cache
def source_digest(module: str) -> str:
    """Of a module, and of all of ours that it imports."""
    sources = "\0".join(map(_source, sorted(_with_its_imports(module))))
    return hashlib.sha256(sources.encode()).hexdigest()[:16]


def _private_folder() -> str:
    user = os.getuid() if hasattr(os, "getuid") else 0
    path = os.path.join(tempfile.gettempdir(), f"cosalign-kernels-{user}")
    os.makedirs(path, mode=0o700, exist_ok=True)
    return path if os.stat(path).st_uid == user else tempfile.mkdtemp(prefix="cosalign-kernels-")


@cache
def cache_root() -> str:
    """In many containers, neither the package's folder nor the home folder can be written."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    in_package = os.path.join(_PACKAGE, "__pycache__", "kernels")
    for folder in filter(None, (numba.config.CACHE_DIR, in_package, os.path.join(home_cache, "cosalign", "kernels"))):
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return str(folder)
    return _private_folder()


def machine_code() -> dict[str, bytes]:
    """The newest machine code of each module, by its name in a zip of the package."""
    by_age = sorted(Path(cache_root()).glob("cosalign.*-*"), key=os.path.getmtime)
    newest = {folder.name.partition("-")[0]: folder for folder in by_age}
    files = [file for folder in newest.values() for file in folder.glob("*.nb[ic]")]
    return {f"{_ZIPPED_KERNELS}/{file.parent.name}/{file.name}": file.read_bytes() for file in sorted(files)}


def _unzip(folder: str) -> None:
    """Start from the machine code that came with the package. numba takes only what suits this processor."""
    archive = os.path.dirname(_PACKAGE)
    if os.path.exists(folder) or not zipfile.is_zipfile(archive):
        return
    zipped = f"{_ZIPPED_KERNELS}/{os.path.basename(folder)}/"
    # The rename fails if there is no such code, or if another worker was first.
    with zipfile.ZipFile(archive) as packed, tempfile.TemporaryDirectory(dir=cache_root()) as work, suppress(OSError):
        packed.extractall(work, [name for name in packed.namelist() if name.startswith(zipped)])
        os.rename(os.path.join(work, zipped), folder)


@cache
def _folder(module: str) -> str:
    folder = os.path.join(cache_root(), f"{module}-{source_digest(module)}")
    _unzip(folder)
    return folder


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__
        self._py_file = function.__code__.co_filename

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> _Locator:
        return cls(function)

    def get_cache_path(self) -> str:
        return _folder(self._module)

    def get_source_stamp(self) -> str:
        return source_digest(self._module)

    def get_disambiguator(self) -> str:
        return str(numba.__version__)


class _Implementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)

    def reduce(self, compiled: Any) -> Any:
        """Without the callees' empty environments: loading one imports its module, and numba's import SciPy."""
        *parts, environments = super().reduce(compiled)
        return (*parts, tuple(environment for environment in environments if environment.consts))


@cache
def _announce_compiling() -> None:
    log.info("compiling kernels for this processor; that takes up to a minute, and is done once")


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Implementation

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own would first import its whole compiler, which takes a quarter of a small job's time.
        rtsys.initialize(context)
        loaded = self._load_overload(signature, context)
        if loaded is None:
            _announce_compiling()
        return loaded
