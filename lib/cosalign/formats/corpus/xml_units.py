"""Translation units in XML: TMX, XLIFF and WMT's test sets, streamed through expat. No DTD or entity is fetched."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from html.entities import html5
from itertools import chain
from typing import ClassVar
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
# Control characters are not XML, and would stop the parser. This one stands in for them, and costs only its unit.
_FORBIDDEN = "\ufdd0"
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(x0*(1?[0-8bcefBCEF]|1[9adAD])|0*([0-8]|1[124-9]|2\d|3[01]));")
# A formatting code that parts the words on either side of it.
_BREAK = re.compile(r"(?i)</?(br|p|div|li|td|tr|w:br|w:tab|tab|line-?break)\b|\\(n|r|t|par|line|tab)\b|&nbsp;|[\n\t]")
_BREAK_TYPE = re.compile(r"(?i)(x-)?(lb|pb|cb|br|break|line-?break|newline|tab)|xlf:(lb|pb)")


@dataclass
class Unit:
    segments: dict[str, list[str]] = field(default_factory=dict)  # by language code
    malformed: bool = False


class _Dialect(ABC):
    """Finds the units among a document's elements."""

    form: ClassVar[str]
    codes: ClassVar[frozenset[str]] = frozenset()  # inline elements that hold the original's formatting, not text

    def __init__(self) -> None:
        self.done: list[Unit] = []
        self.unit = Unit()

    @abstractmethod
    def start(self, name: str, attributes: dict[str, str]) -> str | None:
        """If the element holds a segment, its language."""

    @abstractmethod
    def end(self, name: str) -> None: ...

    def _end_unit(self) -> None:
        self.done.append(self.unit)
        self.unit = Unit()


class _Tmx(_Dialect):
    form = "tmx"
    codes = frozenset({"bpt", "ept", "ph", "it", "ut"})
    _lang = ""

    def start(self, name: str, attributes: dict[str, str]) -> str | None:
        if name == "tuv":
            self._lang = attributes.get("xml:lang") or attributes.get("lang") or ""
        return self._lang if name == "seg" else None

    def end(self, name: str) -> None:
        if name == "tu":
            self._end_unit()


class _Xliff(_Dialect):
    """Version 1 has a `trans-unit` for each pair, and version 2 a `segment`."""

    form = "xliff"
    codes = frozenset({"bpt", "ept", "ph", "it", "x", "bx", "ex", "sc", "ec"})
    _UNITS = ("trans-unit", "segment")

    def __init__(self) -> None:
        super().__init__()
        self._langs = {"source": "", "target": ""}
        self._open: list[str] = []

    def start(self, name: str, attributes: dict[str, str]) -> str | None:
        for side, keys in (("source", ("source-language", "srcLang")), ("target", ("target-language", "trgLang"))):
            if name in ("xliff", "file"):
                self._langs[side] = attributes.get(keys[0]) or attributes.get(keys[1]) or self._langs[side]
        # Suggestions from a memory have a source and a target too, further down.
        if name in self._langs and self._open[-1] in self._UNITS:
            return attributes.get("xml:lang") or self._langs[name]
        self._open.append(name)
        return None

    def end(self, name: str) -> None:
        if self._open.pop() in self._UNITS:
            self._end_unit()


class _Wmt(_Dialect):
    """A document has its source and then each reference. A segment makes a unit with each of its references."""

    form = "wmt"

    def __init__(self) -> None:
        super().__init__()
        self._side = ""
        self._lang = ""
        self._sources: dict[str, Unit] = {}
        self._references: dict[str, list[Unit]] = {}

    def start(self, name: str, attributes: dict[str, str]) -> str | None:
        if name in ("src", "ref", "hyp", "supplemental"):
            self._side = name
            self._lang = attributes.get("lang", "")
        if name != "seg" or self._side not in ("src", "ref"):
            return None
        self.unit = Unit()
        if self._side == "src":
            self._sources[attributes.get("id", str(len(self._sources)))] = self.unit
        else:
            self._references.setdefault(attributes.get("id", ""), []).append(self.unit)
        return self._lang

    def end(self, name: str) -> None:
        if name != "doc":
            return
        for number in self._sources | self._references:
            source = self._sources.get(number, Unit())
            for reference in self._references.get(number, [Unit()]):
                self.done.append(Unit(source.segments | reference.segments, source.malformed or reference.malformed))
        self._sources = {}
        self._references = {}


_DIALECTS: dict[str, type[_Dialect]] = {"tmx": _Tmx, "xliff": _Xliff, "dataset": _Wmt}
XML_FORMS = tuple(dialect.form for dialect in _DIALECTS.values())


class UnitParser:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._dialect: _Dialect | None = None
        self._lang = ""
        self._text: list[str] = []
        self._segment_depth = 0  # of the segment that is open; else 0
        self._open_codes = 0
        self._pending_break = False
        self._depth = 0
        self._size = 0
        self._fed = 0
        self._expat = expat.ParserCreate("utf-8")
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._count_characters
        self._expat.EntityDeclHandler = self._entity
        self._expat.SkippedEntityHandler = self._undeclared

    @property
    def form(self) -> str:
        return self._dialect.form if self._dialect else "tmx"

    def units(self, size: int = BLOCK) -> Iterator[list[Unit]]:
        rest = b""
        for block in chain(self._stream.blocks(size=size), [b""]):
            data = rest + block
            # A character reference may straddle two blocks.
            cut = data.find(b"&", max(0, len(data) - 12)) if block else -1
            rest = data[cut:] if cut >= 0 else b""
            self._feed(_CONTROL.sub(_FORBIDDEN.encode(), data[: len(data) - len(rest)]), is_last=not block)
            if self._dialect and self._dialect.done:
                yield self._dialect.done
                self._dialect.done = []

    def _refuse(self, cause: str) -> InputError:
        return InputError(f"{self._stream}:{self._expat.CurrentLineNumber}: {cause}")

    def _feed(self, block: bytes, is_last: bool) -> None:
        try:
            self._expat.Parse(block, is_last)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise InputError(f"{self._stream}:{error.lineno}: damaged or cut off, not valid XML: {cause}") from None
        self._fed += len(block)
        if self._fed - self._expat.CurrentByteIndex > 3 * MAX_LINE_BYTES:
            raise self._refuse(f"an XML tag or comment of over {MAX_LINE_BYTES >> 20} MiB")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if self._dialect is None:
            if name not in _DIALECTS:
                raise self._refuse(f"is XML, but not TMX, XLIFF or a WMT test set: it starts with <{name}>")
            self._dialect = _DIALECTS[name]()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._refuse(f"XML nested over {MAX_DEPTH} deep")
        if not self._segment_depth:
            if (lang := self._dialect.start(name, attributes)) is not None:
                self._start_segment(lang, is_first=not self._dialect.unit.segments)
        elif name in self._dialect.codes:
            self._open_codes += 1
            kinds = (attributes.get(key, "") for key in ("type", "ctype", "subType"))
            self._pending_break |= any(map(_BREAK_TYPE.fullmatch, kinds))
            self._pending_break |= attributes.get("equiv-text", attributes.get("equiv", "")).isspace()

    def _start_segment(self, lang: str, is_first: bool) -> None:
        self._lang = lang.strip().lower()
        self._text = []
        self._segment_depth = self._depth
        self._pending_break = False
        if is_first:
            self._size = 0

    def _end(self, name: str) -> None:
        assert self._dialect is not None
        name = name.rpartition(":")[2]
        if not self._segment_depth:
            self._dialect.end(name)
        elif self._depth == self._segment_depth:
            text = "".join(self._text)
            self._dialect.unit.malformed |= _FORBIDDEN in text
            self._dialect.unit.segments.setdefault(self._lang, []).append(text.replace(_FORBIDDEN, "\ufffd"))
            self._segment_depth = 0
            self._grow(16)
        elif name in self._dialect.codes:
            self._open_codes -= 1
        self._depth -= 1

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_LINE_BYTES:
            raise self._refuse(f"a translation unit of over {MAX_LINE_BYTES >> 20} MiB")

    def _count_characters(self, text: str) -> None:
        if not self._segment_depth:
            return
        if self._open_codes:
            self._pending_break |= bool(_BREAK.search(text))
            return
        if self._pending_break and self._text and not self._text[-1][-1].isspace() and not text[0].isspace():
            self._text.append(" ")
        self._pending_break = False
        self._text.append(text)
        self._grow(len(text))

    def _entity(self, name: str, _: bool, value: str | None, *__: str | None) -> None:
        if value is None:
            raise self._refuse(f"the entity {name!r} is in another file, which is never fetched")
        if "&" in value or len(value) > MAX_ENTITY_CHARS:
            raise self._refuse(f"the entity {name!r} holds other entities or over {MAX_ENTITY_CHARS} characters")

    def _undeclared(self, name: str, _: bool) -> None:
        self._count_characters(html5.get(f"{name};", _FORBIDDEN))


@cache
def _matching_codes(asked: str, codes: tuple[str, ...]) -> list[str]:
    return [codes[position] for position in languages.matches(asked, codes)]


def _texts_in(unit: Unit, lang: str) -> list[str]:
    """Languages are matched unit by unit, since one file may say `en` here and `EN-US` there."""
    return [text for code in _matching_codes(lang, tuple(unit.segments)) for text in unit.segments[code]]


def read_units(source: Source) -> Iterator[Batch]:
    first = 0
    for units in UnitParser(source.streams[0]).units():
        by_language = [[_texts_in(unit, lang) for unit in units] for lang in source.fields]
        counts = np.array([[len(set(texts)) for texts in column] for column in by_language])
        faults = {
            "malformed": np.array([unit.malformed for unit in units]),
            "missing_language": (counts == 0).any(axis=0),
            "ambiguous_language": (counts > 1).any(axis=0),
        }
        columns = [pa.array([texts[0] if texts else None for texts in column], pa.string()) for column in by_language]
        yield make_batch(source, np.arange(first + 1, first + len(units) + 1), columns, faults)
        first += len(units)
