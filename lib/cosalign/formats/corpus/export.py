"""Output as text: one file, standard output, or a file for each language."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cosalign.core.runtime.arrays import Strings, one_chunk, string_buffers
from cosalign.formats.store.blobs import scratch_file
from cosalign.formats.store.manifest import Manifest
from cosalign.formats.store.output import check_file, writing_file
from cosalign.formats.store.storage import Location

_BREAKS = "[\t\n\r]"


def is_one_file(out: str, suffix: str) -> bool:
    return out == "-" or out.lower().endswith((suffix, f"{suffix}.gz"))


@contextmanager
def text_sink(out: str, overwrite: bool) -> Iterator[Any]:
    if out == "-":
        yield sys.stdout.buffer
        return
    with writing_file(Location.of(out), overwrite) as file:
        if out.lower().endswith(".gz"):
            with pa.CompressedOutputStream(file, "gzip") as packed:
                yield packed
        else:
            yield file


@contextmanager
def folder_beside(out: str, overwrite: bool) -> Iterator[Location]:
    """Where workers write what becomes one file: on the same storage, and gone afterwards."""
    if out == "-":
        folder = scratch_file()
    else:
        target = Location.of(out)
        check_file(target, overwrite)
        folder = target.parent / f".{target.name}.{uuid.uuid4().hex}"
    try:
        yield folder
    finally:
        folder.delete()


def as_field(column: Any) -> Strings:
    column = one_chunk(column)
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        text = pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    return pc.replace_substring_regex(text.fill_null(""), _BREAKS, " ")


def joined(fields: Sequence[Strings]) -> Strings:
    return pc.binary_join_element_wise(*fields, "\t")


def line_bytes(lines: Strings) -> bytes:
    data, offsets = string_buffers(pc.binary_join_element_wise(lines, "", "\n"))
    return data[offsets[0] : offsets[-1]].tobytes()


def tsv_bytes(columns: Sequence[Any]) -> bytes:
    return line_bytes(joined(list(map(as_field, columns))))


def header_bytes(names: Sequence[str]) -> bytes:
    return tsv_bytes([pa.array([name]) for name in names])


def stored_rows(folder: Location, manifest: Manifest, under: str = "") -> Iterator[pa.RecordBatch]:
    """The rows of our own output in the order of its input; with `under`, those of that subfolder."""
    for name in sorted(manifest["files"]):
        if name.rpartition("/")[0] == under and name.endswith(".parquet"):
            with (folder / name).open_native() as file:
                yield from pq.ParquetFile(file).iter_batches(8192)
