"""cosalign info"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace

from cosalign.commands.common import request
from cosalign.commands.fit import describe_model
from cosalign.commands.report import Report, rows_line
from cosalign.commands.vectors import describe_table
from cosalign.errors import InputError
from cosalign.formats.corpus.detect import describe
from cosalign.formats.corpus.inputs import UnnamedLanguage, find_sources
from cosalign.formats.corpus.records import Source
from cosalign.formats.corpus.splits import Split
from cosalign.formats.store.manifest import STAGING, is_stored, is_unfinished, read_manifest
from cosalign.formats.store.storage import Location
from cosalign.formats.text.streams import single_stream
from cosalign.formats.vectors.readers import open_vectors
from cosalign.model import Encoder

_SHOWN_ROWS = 5
_SHOWN_SOURCES = 10


def _stored(folder: Location) -> Report:
    if is_unfinished(folder):
        line = f"{folder}: unfinished: its run is still going or was stopped; run that command again"
        return Report({"path": str(folder), "finished": False}, [line])
    manifest = read_manifest(folder)
    kind = manifest["kind"]
    size = sum(manifest["files"].values())
    lines = [f"{folder}: {kind}, format version {manifest['format_version']}, {size / 1e6:,.1f} MB"]
    if kind == "model":
        manifest["dim"] = Encoder.load(folder).dim
        lines += describe_model(manifest, manifest["dim"])
    elif kind == "table":
        lines.append(describe_table(manifest))
    else:
        lines += [f"{name}: {value}" for name, value in manifest.get("settings", {}).items()]
        lines += [rows_line(manifest)] if "rows_in" in manifest else []
    finished = not (folder / STAGING).exists()
    if not finished:
        lines.append("a later run into this folder is unfinished; the above is the last that ended")
    shown = {key: value for key, value in manifest.items() if key not in ("files", "arrays", "columns")}
    return Report({"path": str(folder), "finished": finished, "bytes": size, **shown}, lines)


def _source(source: Source) -> Report:
    batch = next(Split(source).batches(), None)
    stream = source.streams[0]
    names = ["source_line", *(text.name for text in source.texts)]
    rows = batch.rows.select(names)[:_SHOWN_ROWS].to_pylist() if batch else []
    rejected = batch.rejected.sort_by("source_line")[:_SHOWN_ROWS].to_pylist() if batch else []
    lines = [f"{source}: {describe(source)}"]
    lines += [f"  {row['source_line']} {name}: {row[name][:100]}" for row in rows for name in names[1:]]
    lines += [f"  {row['source_line']} rejected: {row['reason']}" for row in rejected]
    data = {
        "path": str(source),
        "format": source.form,
        "compression": stream.compression,
        "encoding": stream.encoding,
        "columns": source.schema.names,
        "texts": [vars(text) for text in source.texts],
    }
    return Report(data | {"rows": rows, "rejected": rejected}, lines)


def _vector_file(location: Location, encoding: str | None) -> Report | None:
    try:
        file = open_vectors(single_stream(location), encoding)
    except InputError:
        return None
    line = f"{location}: word vectors, {file.form}, {file.width} values a word"
    data = {"path": str(location), "kind": "vectors", "format": file.form, "width": file.width}
    return Report(data, [line]) if file.width > 1 else None


def run(args: Namespace) -> Report:
    location = Location.of(args.inputs[0])
    if len(args.inputs) == 1 and is_stored(location):
        return _stored(location)
    asked = request(args, least=1)
    try:
        sources = find_sources(args.inputs, asked)
    except InputError as error:
        if len(args.inputs) == 1 and (vectors := _vector_file(location, args.encoding)):
            return vectors
        if not isinstance(error, UnnamedLanguage):
            raise
        sources = find_sources(args.inputs, replace(asked, langs=("text",)))
    reports = list(map(_source, sources[:_SHOWN_SOURCES]))
    lines = [line for report in reports for line in report.lines]
    lines += [f"and {len(sources) - len(reports):,} more inputs"] * (len(sources) > len(reports))
    return Report({"kind": "input", "inputs": len(sources), "sources": [report.data for report in reports]}, lines)
