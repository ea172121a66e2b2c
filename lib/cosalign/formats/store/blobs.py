"""Arrays as `.npy` files that are memory-mapped, each known by the hash of its contents."""

from __future__ import annotations

import atexit
import hashlib
import io
import shutil
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from cosalign.core.runtime.arrays import Array, Strings, string_buffers
from cosalign.errors import InputError
from cosalign.formats.store.manifest import Manifest
from cosalign.formats.store.output import Output
from cosalign.formats.store.storage import Location


@cache
def scratch() -> Location:
    """A local folder that goes when this process ends."""
    path = tempfile.mkdtemp(prefix="cosalign-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Location.of(path)


def scratch_file() -> Location:
    return scratch() / uuid.uuid4().hex


@dataclass(frozen=True)
class Blob:
    array: Array
    digest: str
    file: Location | None = None
    modified: float = 0.0  # tells a file that was replaced after it was mapped

    @classmethod
    def of(cls, array: Array) -> Blob:
        array = np.ascontiguousarray(array)
        return cls(array, _digest(hashlib.sha256(array.reshape(-1).view(np.uint8).data), array.dtype, array.shape))

    @classmethod
    def mapped(cls, file: Location, digest: str) -> Blob:
        if not file.is_local:
            local = scratch() / f"{digest}.npy"
            if not local.exists():
                file.copy_to(local)
            file = local
        try:
            return cls(np.asarray(np.load(file.uri, mmap_mode="r")), digest, file, file.modified())
        except (ValueError, EOFError) as error:
            raise InputError(f"{file}: damaged: {error}") from None

    def intact_file(self) -> str | None:
        return self.file.uri if self.file and self.file.exists() and self.file.modified() == self.modified else None

    def save(self, target: Location) -> None:
        if path := self.intact_file():
            Location(path).copy_to(target)  # without paging the whole array in
        else:
            with target.create() as file:
                np.save(file, self.array)


def _digest(state: Any, dtype: Any, shape: tuple[int, ...]) -> str:
    state.update(f"{np.dtype(dtype).str}{shape}".encode())
    return str(state.hexdigest()[:32])


class RowWriter:
    """Writes a float32 matrix of unknown height to a local file, a block at a time."""

    def __init__(self, file: Location, width: int) -> None:
        self._location = file
        self._width = width
        self.rows = 0
        self._hash = hashlib.sha256()
        self._file = open(file.uri, "wb")  # noqa: SIM115 - closed by finish()
        self._file.write(self._header())

    def _header(self) -> bytes:
        # NumPy pads its header so that the first dimension can grow in place.
        header = io.BytesIO()
        fields = {"descr": "<f4", "fortran_order": False, "shape": (self.rows, self._width)}
        np.lib.format.write_array_header_1_0(header, fields)
        return header.getvalue()

    def append(self, rows: Array) -> None:
        data = np.ascontiguousarray(rows, "<f4").tobytes()
        self._file.write(data)
        self._hash.update(data)
        self.rows += len(rows)

    def finish(self) -> Blob:
        with self._file:
            self._file.seek(0)
            self._file.write(self._header())
        return Blob.mapped(self._location, _digest(self._hash, "<f4", (self.rows, self._width)))


def commit_blobs(
    output: Output, manifest: Manifest, blobs: Mapping[str, Blob], more: Mapping[str, str] | None = None
) -> Manifest:
    for name, blob in blobs.items():
        target = output.staging / f"{name}.npy"
        if blob.file != target:
            blob.save(target)
    digests = {name: blob.digest for name, blob in blobs.items()}
    return output.commit(
        {**manifest, "arrays": digests}, {f"{name}.npy": f"{name}.npy" for name in blobs} | dict(more or {})
    )


def load_blobs(folder: Location, manifest: Manifest) -> dict[str, Blob]:
    return {name: Blob.mapped(folder / f"{name}.npy", digest) for name, digest in manifest["arrays"].items()}


def word_blobs(words: Strings) -> dict[str, Blob]:
    data, offsets = string_buffers(words)
    return {"words": Blob.of(data[offsets[0] : offsets[-1]]), "word_offsets": Blob.of(offsets - offsets[0])}


def prefixed(prefix: str, blobs: Mapping[str, Blob]) -> dict[str, Blob]:
    return {f"{prefix}.{name}": blob for name, blob in blobs.items()}


def arrays_under(prefix: str, blobs: Mapping[str, Blob]) -> dict[str, Array]:
    return {name[len(prefix) + 1 :]: blob.array for name, blob in blobs.items() if name.startswith(f"{prefix}.")}
