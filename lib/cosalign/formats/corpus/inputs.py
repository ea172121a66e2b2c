"""From the paths that a user gives to sources: globs, folders, zips, standard input and sets of aligned files."""

from __future__ import annotations

import logging
import os
import re
import shutil
import stat
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.columns import Request
from cosalign.formats.corpus.detect import EmptyInput, detect, plain_text, suffix_language
from cosalign.formats.corpus.records import Source
from cosalign.formats.store.blobs import scratch_file
from cosalign.formats.store.manifest import is_stored, read_manifest
from cosalign.formats.store.storage import Location, is_hidden
from cosalign.formats.text.streams import Stream, as_text, is_notice, open_streams

log = logging.getLogger(__name__)

Partitions = dict[str, str | None]
ROW_KINDS = ("corpus", "encoded", "scored", "filtered", "mined", "tagged")


class UnnamedLanguage(InputError):
    """Plain text whose language nothing gives."""


def is_pipe(path: str) -> bool:
    return path == "-" or (os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode))


def spool(path: str) -> Location:
    """A pipe can be read only once, so it is kept in a file."""
    copy = scratch_file()
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as pipe, copy.create() as file:
        shutil.copyfileobj(pipe, file)
    return copy


def _partitions(file: Location, root: str) -> Partitions:
    pairs = [part.split("=", 1) for part in file.parent.uri[len(root) :].split("/") if "=" in part[1:]]
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def _as_stored(folder: Location, request: Request) -> Request:
    """Our own output remembers which of its columns are text."""
    texts = read_manifest(folder, *ROW_KINDS)["texts"]
    if (
        not texts
        or request.columns
        or (all(text["name"] == text["lang"] for text in texts if text["lang"]) and request.langs)
    ):
        return request
    if any(text["lang_column"] for text in texts):
        names, by = zip(*((text["name"], text["lang_column"]) for text in texts), strict=True)
        return replace(request, columns=names, lang_columns=by, langs=())
    wanted = [text for text in texts if request.label(text["lang"]) or not (request.langs or request.known)]
    columns = tuple(f"{request.label(text['lang']) or text['lang']}={text['name']}" for text in wanted)
    return replace(request, columns=columns) if len(columns) >= request.least else request


def _files(path: str, request: Request) -> Iterator[tuple[Stream, Request, Partitions]]:
    if is_pipe(path):
        yield from ((stream, request, {}) for stream in open_streams(spool(path), path))
        return
    pattern = Location.of(path)
    matched = pattern.glob()
    if not matched:
        raise InputError(f"{path}: {'no file matches' if set('*?[') & set(path) else 'no such file or folder'}")
    for match in matched:
        files = [match]
        asked = request
        if match.is_folder():
            names = list(match.files())
            if any("_delta_log/" in name or name.endswith(".metadata.json") for name in names):
                raise InputError(
                    f"{match}: is a Delta or Iceberg table, whose folder also holds deleted rows; "
                    "read it with Spark and use the DataFrame API, cosalign.spark"
                )
            asked = _as_stored(match, request) if is_stored(match) else request
            files = [match / name for name in names if not is_hidden(name) and not is_notice(name.rpartition("/")[2])]
        root = match.uri if match == pattern else re.split(r"[*?\[]", pattern.uri)[0].rpartition("/")[0]
        for file in files:
            streams = open_streams(file)
            if len(streams) > 1:
                # OPUS packs a licence, a read-me and the alignment as XML beside the text.
                streams = [s for s in streams if not is_notice(s.name) and not s.name.lower().endswith(".xml")]
            yield from ((stream, asked, _partitions(file, root)) for stream in streams)


def find_texts(paths: Sequence[str], encoding: str | None) -> list[Stream]:
    """Text files that are no table of rows, such as treebanks."""
    streams = [as_text(stream, encoding) for path in paths for stream, _, _ in _files(path, Request())]
    if not streams:
        raise InputError(f"{paths[0]}: holds no files to read")
    return streams


def _aligned(plain: list[tuple[Stream, Partitions]], request: Request) -> Iterator[Source]:
    groups: dict[str, list[tuple[Stream, str]]] = {}
    partitions = dict(plain)
    named = [suffix_language(stream, request) for stream in partitions]
    for stream, found in zip(partitions, named, strict=True):
        if found:
            groups.setdefault(found[0], []).append((stream, found[1]))
    if not all(named):
        langs = request.langs or request.known
        streams = list(partitions)
        if len(langs) == 1:
            groups = {stream.label: [(stream, langs[0])] for stream in streams}
        elif len(langs) == len(streams) and (request.langs or not any(named)):
            groups = {"": list(zip(streams, langs, strict=True))}
        else:
            raise UnnamedLanguage(
                f"{streams[named.index(None)]}: is plain text, one column, in a language that its name does not give; "
                + (
                    "name it with --lang"
                    if request.least == 1
                    else "give a file for each language, in the order of --langs"
                )
            )
    elif len(groups) == len(plain) == len({found[1] for found in named if found}) and request.least > 1:
        groups = {"": [member for group in groups.values() for member in group]}
    for group in groups.values():
        wanted = [
            (stream, lang) for stream, lang in group if request.label(lang) or not (request.langs or request.known)
        ]
        if len(wanted) < request.least:
            have = ", ".join(lang for _, lang in group)
            need = f"{request.least} aligned file{'s' * (request.least > 1)}"
            among = f" among {', '.join(request.langs or request.known)}" if request.langs or request.known else ""
            raise InputError(f"{group[0][0]}: needs {need}{among}, but by their names they are in {have}")
        streams, langs = zip(*wanted, strict=True)  # type: ignore[assignment]
        yield plain_text(
            streams, langs if request.langs or request.known else languages.short_labels(langs), partitions[streams[0]]
        )


def find_sources(paths: Sequence[str], request: Request, allow_none: bool = False) -> list[Source]:
    return sources_in([file for path in paths for file in _files(path, request)], request, paths[0], allow_none)


def sources_in(
    found_files: Sequence[tuple[Stream, Request, Partitions]], request: Request, name: str, allow_none: bool = False
) -> list[Source]:
    files = {file[0].label: file for file in found_files}
    stems = Counter(found[0] for stream, *_ in files.values() if (found := suffix_language(stream, request)))
    sources = []
    plain = []
    empty = []
    for stream, asked, partitions in files.values():
        found = suffix_language(stream, asked)
        has_partner = bool(found and stems[found[0]] > 1)
        try:
            # Files that pair up by name are lines of text, whatever those lines look like.
            decided = detect(stream, replace(asked, form=asked.form or "text") if has_partner else asked, partitions)
        except EmptyInput as error:
            empty.append(error)
            if has_partner:
                plain.append((as_text(stream, asked.encoding), partitions))
            continue
        if isinstance(decided, Source):
            sources.append(decided)
        elif asked.columns:
            raise InputError(f"{stream}: is plain text, so --columns does not apply; if it is a table, say --format")
        else:
            plain.append((decided, partitions))
    if len(empty) == len(files):
        if allow_none:
            return []
        raise empty[0] if empty else InputError(f"{name}: holds no files to read")
    for fault in empty:
        log.warning("%s", fault)
    sources += _aligned(plain, request) if plain else []
    present = list(dict.fromkeys(text.lang for source in sources for text in source.texts))
    if (
        not request.columns
        and None not in present
        and (absent := [lang for lang in request.langs if lang not in present])
    ):
        have = ", ".join(repr(name) for name in sources[0].fields or sources[0].schema.names)
        raise InputError(f"{sources[0]}: unknown language {absent[0]!r}: no input has it; the columns here are {have}")
    return sources


def joint_schema(sources: Sequence[Source], start: pa.Schema | None = None) -> pa.Schema:
    schema = start or sources[0].columns
    for source in sources:
        try:
            schema = pa.unify_schemas([schema, source.columns], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"{source}: its columns do not fit those of the other inputs: {error}") from None
    return schema
