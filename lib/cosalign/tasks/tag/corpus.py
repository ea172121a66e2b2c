"""Tagging a corpus: its text is cut between sentences, and the pieces are tagged by the workers."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial
from itertools import chain, islice

import pyarrow as pa

from cosalign.engine import progress
from cosalign.engine.destination import Destination, stage_bytes
from cosalign.engine.job import Finished, Job, run_job
from cosalign.engine.runner import Execution, Shared
from cosalign.engine.stage import new_file
from cosalign.errors import InputError
from cosalign.formats.corpus import conllu
from cosalign.formats.corpus.conllu import Sentence
from cosalign.formats.store.blobs import digests_of
from cosalign.formats.store.commit import Draft
from cosalign.formats.store.manifest import new_manifest
from cosalign.formats.store.storage import Location
from cosalign.formats.text.streams import Stream
from cosalign.tasks.tag.tagger import Tagger

PIECE_BYTES = 4 << 20
_COST = 20  # of tagging a byte, in times encoding it


@dataclass(frozen=True)
class Piece:
    name: str
    file: Location
    first: int  # lines before it
    is_conllu: bool


@dataclass(frozen=True)
class TaggedCounts:
    sentences: int = 0
    words: int = 0
    lines_without_words: int = 0

    def __add__(self, other: TaggedCounts) -> TaggedCounts:
        return TaggedCounts(*(first + second for first, second in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class _Tagged:
    file: Location
    counts: TaggedCounts


def _cut(staging: Location, most_bytes: int, stream: Stream) -> list[Piece]:
    is_conllu = conllu.is_conllu(stream)
    pieces = []
    held: list[bytes] = []
    size = 0
    first = 0

    def flush() -> None:
        pieces.append(Piece(str(stream), staging / stage_bytes(staging, [b"".join(held)]), first, is_conllu))

    for line in conllu.ended_lines(stream):
        held.append(line)
        size += len(line)
        if size >= most_bytes and (not is_conllu or not line.strip()):
            flush()
            first += len(held)
            held = []
            size = 0
        elif size > most_bytes + 16 * PIECE_BYTES:
            raise InputError(f"{stream}:{first + len(held)}: not CoNLL-U: no blank line ends a sentence")
    if not held and not pieces:
        raise InputError(f"{stream}: is empty")
    flush()
    return pieces


def _plain_sentences(lines: list[bytes], piece: Piece, tagger: Tagger) -> Iterator[Sentence]:
    texts = []
    for number, line in enumerate(lines, piece.first + 1):
        try:
            texts.append(line.decode().lstrip("\ufeff"))
        except UnicodeDecodeError:
            raise InputError(f"{piece.name}:{number}: not UTF-8; name the encoding with --encoding") from None
        if b"\0" in line:
            raise InputError(f"{piece.name}:{number}: not text, or UTF-16 with no mark (then say --encoding utf-16-le)")
    all_forms = tagger.forms_of(pa.array(texts, pa.string()))
    for number, (text, forms) in enumerate(zip(texts, all_forms, strict=True), piece.first + 1):
        if len(forms) > conllu.MAX_SENTENCE_WORDS:
            raise InputError(f"{piece.name}:{number}: a sentence of over {conllu.MAX_SENTENCE_WORDS:,} words")
        if forms:
            yield Sentence.of_text(number, text, forms)


def _lines(piece: Piece, closed: bool) -> list[bytes]:
    """With their ends. With `closed`, CoNLL-U ends in a blank line."""
    lines = io.BytesIO(piece.file.read_bytes()).readlines()
    if closed and piece.is_conllu and lines and lines[-1].strip():
        lines[-1:] = [lines[-1].removesuffix(b"\n") + b"\n", b"\n"]
    return lines


def _tag(shared: Shared[Tagger], closed: bool, piece: Piece) -> _Tagged:
    tagger = shared()
    lines = _lines(piece, closed)
    if piece.is_conllu:
        sentences = conllu.parse(lines, piece.name, piece.first)
    else:
        sentences = _plain_sentences(lines, piece, tagger)
    file = new_file(piece.file.parent)
    counts = TaggedCounts()
    with file.create() as sink:
        while batch := list(islice(sentences, 2000)):
            forms = [sentence.forms for sentence in batch]
            sink.write("".join(map(Sentence.tagged, batch, tagger.tag(forms))).encode())
            counts += TaggedCounts(sum(map(bool, forms)), sum(map(len, forms)))
            progress.advance(len(batch))
    return _Tagged(
        file, counts if piece.is_conllu else replace(counts, lines_without_words=len(lines) - counts.sentences)
    )


def tag_corpus(
    tagger: Tagger, streams: Sequence[Stream], destination: Destination, execution: Execution
) -> TaggedCounts:
    most_bytes = PIECE_BYTES
    if execution.partitions:
        most_bytes = min(most_bytes, sum(stream.size for stream in streams) // execution.partitions + 1)

    def work(job: Job) -> Finished[TaggedCounts]:
        job = job.reading(streams, _COST)
        pieces = [*chain.from_iterable(job.stage("cutting").map(partial(_cut, job.staging, most_bytes), streams))]
        # With several inputs, each must end in a blank line, or two sentences would run together.
        tagged = job.stage("tagging", unit="sentences").map(partial(_tag, job.share(tagger), len(streams) > 1), pieces)
        counts = sum((piece.counts for piece in tagged), TaggedCounts())
        if destination.form:
            return Finished(counts, destination.stage_text(job.staging, (piece.file.read_bytes() for piece in tagged)))
        manifest = new_manifest("tagged", settings={"lang": tagger.lang, **asdict(counts)}, texts=[])
        return Finished(
            counts, Draft(manifest, {f"part-{n:06}.conllu": piece.file.name for n, piece in enumerate(tagged)})
        )

    recipe = digests_of(tagger.blobs), tagger.lang
    return run_job(destination, execution, recipe, streams, work)
