"""Every file is reached through here: local paths, and file://, s3://, s3a:// and hdfs:// URIs."""

from __future__ import annotations

import json
import os
import re
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import IO, Any, cast
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs as pafs

from cosalign.errors import InputError

_URI = re.compile(r"([a-z][a-z0-9+]+)://([^/]*)(.*)", re.DOTALL)
_WILDCARD = re.compile(r"[*?\[]")


@cache
def _file_system(scheme: str, authority: str) -> Any:
    if not scheme:
        return pafs.LocalFileSystem()
    try:
        if scheme in ("s3", "s3a"):
            endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
            region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
            region = region or ("us-east-1" if endpoint else pafs.resolve_s3_region(authority))
            return pafs.S3FileSystem(endpoint_override=endpoint, region=region)
        if scheme in ("hdfs", "viewfs", "gs", "abfs", "abfss"):
            return pafs.FileSystem.from_uri(f"{scheme}://{authority}/")[0]
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{scheme}://{authority}: cannot be reached from Python: {error}") from None
    raise InputError(f"{scheme}://{authority}: unknown kind of URI; use a path, file://, s3://, s3a:// or hdfs://")


@dataclass(frozen=True, order=True)
class Location:
    """An absolute local path, or a URI."""

    uri: str

    @classmethod
    def of(cls, path: str | os.PathLike[str] | Location) -> Location:
        if isinstance(path, Location):
            return path
        text = os.fspath(path)
        if text.startswith("file:/"):
            text = re.sub(r"^file:(//[^/]*)?", "", text)
            text = text if os.path.exists(text) else unquote(text)
        return cls(text.rstrip("/") if _URI.fullmatch(text) else os.path.abspath(os.path.expanduser(text)))

    def __str__(self) -> str:
        return self.uri

    def __truediv__(self, name: str) -> Location:
        return Location(f"{self.uri.rstrip('/')}/{name}")

    @property
    def is_local(self) -> bool:
        return self.uri.startswith("/")

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.uri.rpartition("/")[0] or "/")

    def _resolve(self) -> tuple[Any, str]:
        match = _URI.fullmatch(self.uri)
        if not match:
            return _file_system("", ""), self.uri
        scheme, authority, path = match.groups()
        bucketed = scheme in ("s3", "s3a", "gs")
        return _file_system(scheme, authority), authority + path if bucketed else path

    def _info(self) -> Any:
        system, path = self._resolve()
        return system.get_file_info(path)

    def exists(self) -> bool:
        return bool(self._info().type != pafs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info().type == pafs.FileType.Directory)

    def size(self) -> int:
        return int(self._info().size or 0)

    def modified(self) -> float:
        """Seconds since the epoch, by the store's clock."""
        return float((self._info().mtime_ns or 0) / 1e9)

    def stamp(self) -> list[int]:
        """Differs after any write. A local file's change time cannot be set back, unlike its modification time."""
        info = self._info()
        return [info.size, info.mtime_ns or 0, os.stat(self.uri).st_ctime_ns if self.is_local else 0]

    def _list(self, recursive: bool) -> list[tuple[str, Any]]:
        system, path = self._resolve()
        infos = system.get_file_info(pafs.FileSelector(path, allow_not_found=True, recursive=recursive))
        return sorted(((info.path[len(path) :].strip("/"), info) for info in infos), key=lambda pair: pair[0])

    def children(self) -> list[str]:
        return [name for name, _ in self._list(recursive=False)]

    def files(self) -> dict[str, int]:
        """The size of each file below this folder, by relative path."""
        return {name: info.size for name, info in self._list(recursive=True) if info.type == pafs.FileType.File}

    def glob(self) -> list[Location]:
        if self.exists() or not _WILDCARD.search(self.uri):
            return [self] if self.exists() else []
        found = []
        for folder in filter(Location.is_folder, self.parent.glob()):
            if self.name == "**":
                below = [name for name, info in folder._list(recursive=True) if info.type == pafs.FileType.Directory]
                found += [folder, *(folder / name for name in below if not is_hidden(name))]
            else:
                names = [name for name in folder.children() if name == self.name or not is_hidden(name)]
                found += [folder / name for name in names if fnmatchcase(name, self.name)]
        return found

    def open(self) -> IO[bytes]:
        system, path = self._resolve()
        try:
            return open(path, "rb") if self.is_local else cast(IO[bytes], system.open_input_file(path))
        except OSError as error:
            raise InputError(f"{self}: cannot be read: {error.strerror or error}") from None

    def open_native(self) -> Any:
        """For Arrow's own readers, which then need no Python call per read."""
        system, path = self._resolve()
        return system.open_input_file(path)

    def create(self) -> Any:
        system, path = self._resolve()
        return system.open_output_stream(path, compression=None)

    def make_folder(self) -> None:
        system, path = self._resolve()
        if system.type_name not in ("s3", "gcs"):
            system.create_dir(path)

    def move_to(self, target: Location) -> None:
        """One file, atomically as its readers see it."""
        system, path = self._resolve()
        system.move(path, target._resolve()[1])

    def copy_to(self, target: Location) -> None:
        with self.open() as source, target.create() as sink:
            shutil.copyfileobj(source, sink, 1 << 22)

    def delete(self) -> None:
        system, path = self._resolve()
        with suppress(FileNotFoundError):
            if self.is_folder():
                system.delete_dir(path)
            else:
                system.delete_file(path)

    def read_json(self) -> Any:
        with self.open() as file:
            try:
                return json.loads(file.read())
            except ValueError as error:
                raise InputError(f"{self}: damaged, not valid JSON ({error})") from None

    def write_json(self, value: Any) -> None:
        """A reader sees all of it or nothing."""
        draft = self.parent / f".{self.name}.{uuid.uuid4().hex}"
        try:
            with draft.create() as file:
                file.write(json.dumps(value, indent=1).encode() + b"\n")
            draft.move_to(self)
        except BaseException:
            draft.delete()
            raise


def is_hidden(relative_path: str) -> bool:
    """As Spark has it: `_manifest.json`, `_rejected/` and `.crc` files are not data."""
    return any(part.startswith((".", "_")) and "=" not in part for part in relative_path.split("/"))
