"""TMX translation memories, streamed through expat. No DTD or external entity is ever fetched."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from html.entities import html5
from xml.parsers import expat

import numpy as np
import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.records import Batch, Source, make_batch
from cosalign.formats.text.lines import MAX_LINE_BYTES
from cosalign.formats.text.streams import BLOCK, Stream

MAX_DEPTH = 100
MAX_ENTITY_CHARS = 256
# Inline elements that hold the original file's formatting codes, not text.
_CODES = frozenset({"bpt", "ept", "ph", "it", "ut"})


@dataclass
class Unit:
    segments: dict[str, list[str]] = field(default_factory=dict)
    malformed: bool = False


class _Parser:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.done: list[Unit] = []
        self._unit = Unit()
        self._lang = ""
        self._text: list[str] | None = None
        self._depth = self._hidden = self._size = self._fed = 0
        self._expat = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = self._entity
        parser.SkippedEntityHandler = self._undeclared

    def _refuse(self, cause: str) -> InputError:
        return InputError(f"{self._stream}:{self._expat.CurrentLineNumber}: {cause}")

    def feed(self, block: bytes) -> None:
        try:
            self._expat.Parse(block, not block)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise InputError(f"{self._stream}:{error.lineno}: damaged or cut off, not valid XML: {cause}") from None
        self._fed += len(block)
        if self._fed - self._expat.CurrentByteIndex > 3 * MAX_LINE_BYTES:
            raise self._refuse(f"an XML tag or comment of over {MAX_LINE_BYTES >> 20} MiB")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if not self._depth and name != "tmx":
            raise self._refuse(f"is XML, but not TMX: it starts with <{name}>")
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._refuse(f"XML nested over {MAX_DEPTH} deep")
        if self._text is not None:
            self._hidden += name in _CODES
        elif name == "tu":
            self._unit = Unit()
            self._size = 0
        elif name == "tuv":
            self._lang = (attributes.get("xml:lang") or attributes.get("lang") or "").strip().lower()
        elif name == "seg":
            self._text = []

    def _end(self, name: str) -> None:
        name = name.rpartition(":")[2]
        self._depth -= 1
        if self._text is None:
            if name == "tu":
                self.done.append(self._unit)
                self._unit = Unit()
        elif name == "seg":
            self._unit.segments.setdefault(self._lang, []).append("".join(self._text))
            self._text = None
            self._hidden = 0
            self._grow(16)
        else:
            self._hidden -= name in _CODES

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_LINE_BYTES:
            raise self._refuse(f"a translation unit of over {MAX_LINE_BYTES >> 20} MiB")

    def _characters(self, text: str) -> None:
        if self._text is not None and not self._hidden:
            self._text.append(text)
            self._grow(len(text))

    def _entity(self, name: str, _: bool, value: str | None, *__: str | None) -> None:
        if value is None:
            raise self._refuse(f"the entity {name!r} is in another file, which is never fetched")
        if "&" in value or len(value) > MAX_ENTITY_CHARS:
            raise self._refuse(f"the entity {name!r} holds other entities or over {MAX_ENTITY_CHARS} characters")

    def _undeclared(self, name: str, _: bool) -> None:
        if f"{name};" in html5:
            self._characters(html5[f"{name};"])
        elif self._text is not None and not self._hidden:
            self._unit.malformed = True


def read_units(stream: Stream, size: int = BLOCK) -> Iterator[list[Unit]]:
    parser = _Parser(stream)
    for block in stream.blocks(size=size):
        parser.feed(block)
        if parser.done:
            yield parser.done
            parser.done = []
    parser.feed(b"")
    if parser.done:
        yield parser.done


@cache
def _candidates(asked: str, codes: tuple[str, ...]) -> list[str]:
    return [codes[position] for position in languages.matches(asked, codes)]


def read_tmx(source: Source) -> Iterator[Batch]:
    """Languages are matched unit by unit, since one file may say `en` here and `EN-US` there."""
    first = 0
    for units in read_units(source.streams[0]):
        found = [
            [
                [text for code in _candidates(asked, tuple(unit.segments)) for text in unit.segments[code]]
                for unit in units
            ]
            for asked in source.fields
        ]
        counts = np.array([[len(set(texts)) for texts in column] for column in found])
        faults = {
            "malformed": np.array([unit.malformed for unit in units]),
            "missing_language": (counts == 0).any(axis=0),
            "ambiguous_language": (counts > 1).any(axis=0),
        }
        columns = [pa.array([texts[0] if texts else None for texts in column], pa.string()) for column in found]
        yield make_batch(source, np.arange(first + 1, first + len(units) + 1), columns, faults)
        first += len(units)
