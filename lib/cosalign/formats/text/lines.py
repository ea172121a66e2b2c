"""Lines as Arrow arrays. Only LF ends a line; one CR before it is dropped."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, string_buffers
from cosalign.errors import InputError
from cosalign.formats.text.streams import BLOCK, Stream

MAX_LINE_BYTES = 4 << 20


@dataclass(frozen=True)
class Position:
    """Line `line` (from 0) starts after `skip` more line feeds from byte `offset`."""

    line: int = 0
    offset: int = 0
    skip: int = 0


START = Position()


def _split(block: bytes) -> pa.Array:
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(data == 10)
    # Each line, then its ending, as elements of one array over the block; every other one is taken.
    offsets = np.zeros(2 * len(ends) + 1, np.int32)
    offsets[2::2] = ends + 1
    offsets[1::2] = ends - ((data[ends - 1] == 13) & (ends > offsets[:-1:2]))
    pieces = pa.Array.from_buffers(pa.binary(), 2 * len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(block)])
    lines = pieces.take(np.arange(0, len(pieces), 2))
    # Files that were joined with `cat` bring a byte-order mark each.
    marked = pc.starts_with(lines, codecs.BOM_UTF8)
    if marked.true_count:
        return pc.if_else(marked, pc.binary_replace_slice(lines, 0, len(codecs.BOM_UTF8), b""), lines)
    return lines


def long_line(name: object, number: int) -> InputError:
    return InputError(f"{name}:{number}: a line of over {MAX_LINE_BYTES >> 20} MiB; is this file text?")


def split_lines(blocks: Iterable[bytes], name: object, line: int = 0) -> Iterator[pa.Array]:
    rest = b""
    for block in blocks:
        first = block.find(b"\n")
        if len(rest) + (first if first >= 0 else len(block)) > MAX_LINE_BYTES:
            raise long_line(name, line + 1)
        rest += block
        if first >= 0:
            lines = _split(rest)
            rest = rest[rest.rfind(b"\n") + 1 :]
            line += len(lines)
            yield lines
    if rest:
        yield _split(rest + b"\n")


def read_lines(stream: Stream, at: Position = START, count: int | None = None, size: int = BLOCK) -> Iterator[pa.Array]:
    """Up to `count` lines from a position, as binary arrays."""
    skip = at.skip
    for lines in split_lines(stream.blocks(at.offset, size), stream, at.line - skip):
        skipped = min(skip, len(lines))
        lines = lines[skipped:]
        skip -= skipped
        if count is not None:
            lines = lines[:count]
            count -= len(lines)
        if len(lines):
            yield lines
        if count == 0:
            return


def each_line(stream: Stream) -> Iterator[tuple[int, str]]:
    """For small files: (number from 1, text). Invalid UTF-8 is refused."""
    number = 0
    for lines in read_lines(stream):
        for line in lines.to_pylist():
            number += 1
            try:
                yield number, line.decode()
            except UnicodeDecodeError:
                raise InputError(f"{stream}:{number}: not UTF-8; name the encoding with --encoding") from None


def decode_lines(lines: pa.Array) -> tuple[Strings, Array, Array]:
    """Binary to text: (the text, which rows were not UTF-8, which held a NUL)."""
    data, offsets = string_buffers(lines)
    nul = np.zeros(len(lines), np.bool_)
    invalid = np.zeros(len(lines), np.bool_)
    used = data[offsets[0] : offsets[-1]]
    if len(used) and not used.min():
        nul[np.searchsorted(offsets, np.flatnonzero(used == 0) + offsets[0], side="right") - 1] = True
    try:
        return lines.cast(pa.string()), invalid, nul
    except pa.ArrowInvalid:
        raw = [line or b"" for line in lines.to_pylist()]
        texts = [line.decode("utf-8", "replace") for line in raw]
        invalid[:] = [text.encode() != line for text, line in zip(texts, raw, strict=True)]
        return pa.array(texts, pa.string()), invalid, nul


def count_line_feeds(stream: Stream, start: int, stop: int, step: int) -> Array:
    """How many line feeds each `step` bytes of a seekable stream hold."""
    with stream.open() as file:
        file.seek(start)
        return np.array(
            [np.count_nonzero(np.frombuffer(file.read(step), np.uint8) == 10) for _ in range(start, stop, step)]
        )


class LineIndex:
    """Finds any line of a seekable stream, from the line feeds counted in each `step` bytes."""

    def __init__(self, stream: Stream, counts: Array, step: int) -> None:
        self._before = np.append(0, np.cumsum(counts))
        self._step = step
        with stream.open() as file:
            file.seek(max(0, stream.size - 1))
            unended = stream.size > stream.mark and file.read(1) != b"\n"
        self.lines = int(self._before[-1]) + unended

    def position(self, line: int) -> Position:
        block = max(0, int(np.searchsorted(self._before, line)) - 1)
        return Position(line, block * self._step, line - int(self._before[block]))
