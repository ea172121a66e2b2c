"""Tagging a corpus: its text is cut between sentences, and the pieces are tagged by the workers."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import pyarrow as pa

from cosalign.core.text.tokens import Tokenizer
from cosalign.errors import InputError
from cosalign.formats.corpus import conllu
from cosalign.formats.corpus.conllu import Sentence
from cosalign.formats.store.storage import Location
from cosalign.formats.text.streams import Stream
from cosalign.tasks import progress
from cosalign.tasks.running import Runner, Shared
from cosalign.tasks.tagger import Tagger

PIECE_BYTES = 4 << 20


@dataclass(frozen=True)
class Piece:
    name: str
    file: Location
    first: int  # lines before it
    is_conllu: bool


def _cut(staging: Location, most_bytes: int, stream: Stream) -> list[Piece]:
    is_conllu = conllu.is_conllu(stream)
    pieces = []
    held = list[bytes]()
    size = 0
    first = 0

    def flush() -> None:
        pieces.append(Piece(str(stream), staging / uuid.uuid4().hex, first, is_conllu))
        with pieces[-1].file.create() as file:
            file.write(b"".join(held))

    for line in conllu.ended_lines(stream):
        held.append(line)
        size += len(line)
        if size >= most_bytes and (not is_conllu or not line.strip()):
            flush()
            held, size, first = [], 0, first + len(held)
        elif size > most_bytes + 16 * PIECE_BYTES:
            raise InputError(f"{stream}:{first + len(held)}: not CoNLL-U: no blank line ends a sentence")
    if not held and not pieces:
        raise InputError(f"{stream}: is empty")
    flush()
    return pieces


def _plain(lines: list[bytes], piece: Piece, tokenizer: Tokenizer) -> Iterator[Sentence]:
    texts = []
    for number, line in enumerate(lines, piece.first + 1):
        try:
            texts.append(line.decode().lstrip("\ufeff"))
        except UnicodeDecodeError:
            raise InputError(f"{piece.name}:{number}: not UTF-8; name the encoding with --encoding") from None
        if b"\0" in line:
            raise InputError(f"{piece.name}:{number}: not text, or UTF-16 with no mark (then say --encoding utf-16-le)")
    tokens = tokenizer.scan(pa.array(texts, pa.string()))
    words = tokens.words().to_pylist()
    stops = [*tokens.stops.tolist(), -1]
    for number, (text, start, stop) in enumerate(
        zip(texts, tokens.offsets, tokens.offsets[1:], strict=False), piece.first + 1
    ):
        # In unspaced scripts, a run of characters ends where its last character does, and is no word of the text.
        forms = [words[at] for at in range(start, stop) if stops[at] != stops[at + 1]]
        if len(forms) > conllu.MAX_WORDS:
            raise InputError(f"{piece.name}:{number}: a sentence of over {conllu.MAX_WORDS:,} words")
        if forms:
            yield Sentence.of_text(number, text, forms)


def _tag(shared: Shared[Tagger], closed: bool, piece: Piece) -> tuple[str, Counter[str]]:
    tagger = shared()
    target = piece.file.parent / uuid.uuid4().hex
    counts = Counter[str]()
    with piece.file.open() as file:
        *ended, rest = file.read().split(b"\n")
    lines = [line + b"\n" for line in ended] + [rest] * bool(rest)
    if piece.is_conllu:
        if closed and lines and lines[-1].strip():
            lines[-1:] = [lines[-1] + b"\n" * bool(rest), b"\n"]
        sentences = conllu.parse(lines, piece.name, piece.first)
    else:
        sentences = _plain(lines, piece, Tokenizer(tagger.codes.blobs["tokenizer"].array))
    with target.create() as file:
        while some := list(islice(sentences, 2000)):
            file.write("".join(map(Sentence.tagged, some, tagger.tag(some))).encode())
            counts.update(sentences=sum(bool(own.forms) for own in some), words=sum(len(own.forms) for own in some))
            progress.advance(len(some))
    counts["lines_without_words"] = 0 if piece.is_conllu else len(lines) - counts["sentences"]
    return target.name, counts


def tag_corpus(
    tagger: Tagger, streams: Sequence[Stream], runner: Runner, staging: Location, partitions: int | None
) -> tuple[list[str], dict[str, int]]:
    """The staged files, in the order of the input, and counts."""
    most = min(PIECE_BYTES, sum(stream.size for stream in streams) // partitions + 1) if partitions else PIECE_BYTES
    pieces = [piece for own in runner.map(partial(_cut, staging, most), streams) for piece in own]
    with progress.stage("tagging"):
        # With several inputs, each must end in a blank line, or two sentences would run together.
        done = runner.map(partial(_tag, runner.share(tagger), len(streams) > 1), pieces)
    counts = sum((own for _, own in done), Counter[str]())
    return [name for name, _ in done], {name: counts[name] for name in ("sentences", "words", "lines_without_words")}
