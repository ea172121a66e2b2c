"""Reading one side's documents into blocks in the staging folder."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, as_mask, offsets_of, one_chunk
from cosalign.core.runtime.hashing import hash_strings
from cosalign.engine import progress
from cosalign.engine.counts import Counts, total_counts
from cosalign.engine.job import Job
from cosalign.engine.parts import cut
from cosalign.engine.stage import bundle, load_table_file, save_table
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.documents import DOCUMENTS, DocumentReader, is_no_text
from cosalign.formats.corpus.files import InputFile, find_files
from cosalign.formats.corpus.inputs import announce, sources_in
from cosalign.formats.corpus.names import named_language
from cosalign.formats.corpus.records import Source, input_languages, streams_of
from cosalign.formats.corpus.request import Request
from cosalign.formats.store.guard import Guard
from cosalign.formats.store.storage import Location
from cosalign.formats.text.streams import Stream, is_notice
from cosalign.model.fitted import FittedModel
from cosalign.tasks.align.settings import AlignSettings
from cosalign.tasks.two_sides import check_columns, side_language, unnamed_side

_BLOCK_SENTENCES = 100_000
_TABLE_NAME = re.compile(r"(?i)\.(tsv|csv|jsonl|ndjson|parquet|arrow|xlsx|ods)(\.(gz|bz2|xz|zstd?))?$")


@dataclass(frozen=True)
class DocumentBlock:
    file: Location
    sizes: Array  # of its documents, in sentences that can be aligned
    keys: Array  # the hashes of what their names have in common with their translations'

    def load(self) -> pa.Table:
        return load_table_file(self.file)


@dataclass(frozen=True)
class Documents:
    """One side's, numbered through its blocks."""

    lang: str
    blocks: Sequence[DocumentBlock]
    counts: Counts  # of sentences; those kept can be aligned

    @cached_property
    def sizes(self) -> Array:
        return np.concatenate([block.sizes for block in self.blocks])

    @property
    def keys(self) -> Array:
        return np.concatenate([block.keys for block in self.blocks])

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(np.array([len(block.sizes) for block in self.blocks]))


def usable_sentences(documents: pa.Table) -> tuple[Strings, Array]:
    """Those without a fault, and each document's offset among them."""
    texts = one_chunk(documents["texts"])
    is_usable = as_mask(one_chunk(documents["faults"]).flatten().is_null())
    return texts.flatten().filter(is_usable), offsets_of(is_usable)[offsets_of(pc.list_value_length(texts).to_numpy())]


def write_blocks(staging: Location, documents: Iterable[dict[str, Any]]) -> tuple[list[DocumentBlock], Counts]:
    blocks = []
    counts = Counts()
    held: list[dict[str, Any]] = []

    def write() -> None:
        table = pa.Table.from_pylist(held, DOCUMENTS)
        sizes = np.diff(usable_sentences(table)[1])
        blocks.append(DocumentBlock(save_table(staging, table), sizes, hash_strings(one_chunk(table["key"]))))
        counts.kept += int(sizes.sum())
        held.clear()

    sentences = 0
    for document in documents:
        for fault, line in zip(document["faults"], document["lines"], strict=True):
            if fault:
                counts.rejected[fault] += 1
                counts.examples.setdefault(fault, f"{document['source_file']}:{line}")
        held.append(document)
        progress.advance(1)
        sentences += len(document["texts"])
        if sentences >= _BLOCK_SENTENCES:
            write()
            sentences = 0
    if held:
        write()
    return blocks, counts


@dataclass(frozen=True)
class DocumentInput:
    """Files that are each a document, or else tables."""

    path: str
    reader: DocumentReader
    files: Sequence[InputFile] = ()
    tables: Sequence[Source] = ()
    id_column: str | None = None

    @property
    def streams(self) -> list[Stream]:
        files = [
            Stream(file.location, file.label, file.stamp.size if file.stamp else 0, stamp=file.stamp)
            for file in self.files
        ]
        return files + streams_of(self.tables)

    @property
    def has_names(self) -> bool:
        return bool(self.files or self.id_column)

    def read(self, job: Job, max_rejected: float | None) -> Documents:
        reader = self.reader
        staging = job.staging
        id_column = self.id_column
        stage = job.stage(f"reading {reader.lang}", len(self.files) or None, "documents")
        if self.tables:
            written = stage.map(
                lambda part: write_blocks(
                    staging, (one for batch in part.batches() for one in reader.of_rows(batch, id_column))
                ),
                cut(self.tables, job),
            )
        else:
            place = Location.of(self.path)
            root = place.uri if place.is_folder() else re.split(r"[*?\[]", place.uri)[0].rpartition("/")[0]
            written = stage.map(
                lambda files: write_blocks(staging, (one for file in files for one in reader.of_file(file, root))),
                bundle(self.files, [stream.size for stream in self.streams], job.cores),
            )
        counts = total_counts(counts for _, counts in written)
        counts.check(max_rejected)
        if not counts.kept:
            reasons = f" (rejected: {', '.join(counts.rejected)})" if counts.rejected else ""
            raise InputError(f"{self.path}: has no sentence to align{reasons}; a document is plain text or HTML")
        return Documents(reader.lang, [block for blocks, _ in written for block in blocks], counts)


def _named_language(path: str, files: Sequence[InputFile], request: Request) -> str:
    """That of --langs; else that which all the files' names give; else the name of their folder."""
    if request.langs:
        return request.langs[0]
    names = [
        named_language(Stream(file.location, re.sub(r"(?i)\.(x?html?|md)$", "", file.label), 0), request)
        for file in files[:50]
        if not is_no_text(file.label)
    ]
    if len(langs := {named.lang if named else None for named in names}) == 1 and (lang := langs.pop()):
        return lang
    folder = Location.of(path).name if Location.of(path).is_folder() else Location.of(path).parent.name
    if len(folder) != 3 and languages.recognise(folder):  # most words of three letters are some language's code
        return request.label(folder) or languages.short_labels([folder])[0]
    raise unnamed_side(path)


def find_documents(
    path: str, request: Request, model: FittedModel | None, settings: AlignSettings, guard: Guard
) -> DocumentInput:
    files = find_files([path], guard, notices=True)
    if not files:
        raise InputError(f"{path}: holds no files to read")
    tables = [file for file in files if _TABLE_NAME.search(file.label)]
    others = [file for file in files if not _TABLE_NAME.search(file.label) and not is_notice(file.location.name)]
    says_table = bool(request.columns or settings.id_column) or request.form not in (None, "text")
    if not says_table and (request.form == "text" or len(others) > len(tables) or not tables):
        lang = side_language(path, [_named_language(path, files, request)], model)
        return DocumentInput(path, DocumentReader(lang, settings.segmented, request.encoding), files)
    named = [part for part in re.split(r"[._]", Location.of(path).name) if len(part) == 2 and languages.recognise(part)]
    request = replace(request, langs=request.langs or tuple(named[-1:]))
    sources = sources_in([file for file in files if not is_notice(file.location.name)], request, path)
    check_columns(sources, settings.id_column)
    announce(sources)
    lang = side_language(path, input_languages(sources), model)
    has_ids = all("id" in source.schema.names and source.texts[0].name != "id" for source in sources)
    id_column = settings.id_column or ("id" if has_ids else None)
    return DocumentInput(path, DocumentReader(lang, settings.segmented), tables=sources, id_column=id_column)
