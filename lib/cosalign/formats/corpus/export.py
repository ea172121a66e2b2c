"""Rows as text: TSV, TMX, or a file for each language."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from xml.sax.saxutils import quoteattr

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cosalign.core.runtime.arrays import Strings, one_chunk, string_buffers
from cosalign.formats.corpus.records import BATCH_ROWS, TextColumn
from cosalign.formats.store.manifest import Manifest
from cosalign.formats.store.storage import Location
from cosalign.version import VERSION

_BREAKS = "[\t\n\r]"
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


@contextmanager
def text_sink(file: Location, compressed: bool) -> Iterator[Any]:
    with file.create() as sink:
        if compressed:
            with pa.CompressedOutputStream(sink, "gzip") as packed:
                yield packed
        else:
            yield sink


def as_text_column(column: Any) -> Strings:
    column = one_chunk(column)
    try:
        text = column.cast(pa.string())
    except pa.ArrowException:
        text = pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    return text.fill_null("")


def as_field(column: Any) -> Strings:
    text = as_text_column(column)
    data, offsets = string_buffers(text)
    has_controls = (data[offsets[0] : offsets[-1]] <= ord("\r")).any()
    return pc.replace_substring_regex(text, _BREAKS, " ") if has_controls else text


def score_text(scores: pa.Array | pa.ChunkedArray) -> Strings:
    """Six decimals and never an exponent, which `sort -n` would misread."""
    return one_chunk(scores).cast(pa.float64()).cast(pa.decimal128(12, 6), safe=False).cast(pa.string())


def joined(fields: Sequence[Strings]) -> Strings:
    return pc.binary_join_element_wise(*fields, "\t")


def line_bytes(lines: Strings) -> bytes:
    data, offsets = string_buffers(pc.binary_join_element_wise(lines, "", "\n"))
    return data[offsets[0] : offsets[-1]].tobytes()


def tsv_bytes(columns: Sequence[Any]) -> bytes:
    return line_bytes(joined(list(map(as_field, columns))))


def header_bytes(names: Sequence[str]) -> bytes:
    return tsv_bytes([pa.array([name]) for name in names])


def tmx_start(source_lang: str) -> bytes:
    header = (
        f'<header creationtool="cosalign" creationtoolversion="{VERSION}" segtype="sentence" o-tmf="cosalign" '
        f'adminlang="en" srclang={quoteattr(source_lang)} datatype="plaintext"/>'
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n{header}\n<body>\n'.encode()


TMX_END = b"</body>\n</tmx>\n"


def _as_xml(column: Any) -> Strings:
    text = pc.replace_substring_regex(as_text_column(column), _NOT_XML, " ")
    for sign, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\r", "&#13;")):
        text = pc.replace_substring(text, sign, entity)
    return text


def tmx_bytes(columns: Mapping[str, Any], texts: Sequence[TextColumn]) -> bytes:
    """A unit for each row. Columns that are not text become its properties."""
    pieces: list[Any] = ["<tu>"]
    for name, column in columns.items():
        if all(name != text.name for text in texts):
            pieces += [f"<prop type={quoteattr(f'x-{name}')}>", _as_xml(column), "</prop>"]
    for text in texts:
        if text.lang:
            pieces.append(f"<tuv xml:lang={quoteattr(text.lang.replace('_', '-'))}>")
        else:
            pieces += ['<tuv xml:lang="', pc.replace_substring(_as_xml(columns[text.lang_column or ""]), '"', ""), '">']
        pieces += ["<seg>", _as_xml(columns[text.name]), "</seg></tuv>"]
    return line_bytes(pc.binary_join_element_wise(*pieces, "</tu>", ""))


def parquet_batches(file: Location) -> Iterator[pa.RecordBatch]:
    with file.open_native() as opened:
        yield from pq.ParquetFile(opened).iter_batches(BATCH_ROWS)


def stored_rows(folder: Location, manifest: Manifest, under: str = "") -> Iterator[pa.RecordBatch]:
    """The rows of our own output in the order of its input; with `under`, those of that subfolder."""
    for name in sorted(manifest["files"]):
        if name.rpartition("/")[0] == under and name.endswith(".parquet"):
            yield from parquet_batches(folder / name)
