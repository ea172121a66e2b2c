"""The review sheet: writing it, and reading it back after a person has sorted, filtered and saved it."""

from __future__ import annotations

import io
import logging
import math
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from cosalign.errors import InputError
from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.splits import Split
from cosalign.formats.store.guard import Guard
from cosalign.formats.store.output import check_file, write_file
from cosalign.formats.store.storage import Location
from cosalign.tasks.filter.columns import Spans
from cosalign.tasks.filter.review import Doubtful, Ruling, place_key
from cosalign.tasks.filter.shown import ShownPair

log = logging.getLogger(__name__)

_VERDICT = "verdict"
_KEY = "row key"
_KEY_FORM = re.compile(r"k([0-9a-f]{16})-([0-9a-f]{8})-([0-9a-f]{8})-([0-9a-f]{8})")
_KEEPS = dict.fromkeys(("keep", "kept", "accept", "good", "ok"), True)
_KEEPS |= dict.fromkeys(("reject", "rejected", "drop", "bad", "wrong"), False)
_MOST_SHOWN = 5000  # characters of a cell; Excel's limit is 32,767 with the formatting
_TEXT_WIDTH = 60  # characters of a column
_EXPLANATION_WIDTH = 40
_LINE_HEIGHT = 15  # points
_MOST_HEIGHT = 409  # Excel's limit


def _letters_key(text: str) -> int:
    """Spreadsheets change white space and control characters when they save."""
    return zlib.crc32("".join(filter(str.isalnum, re.sub(r"_x[0-9A-Fa-f]{4}_", "", text))).encode())


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}…"


def _key(row: Doubtful) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    shown = row.shown
    left, right = (_letters_key(_cut(text)) for text in (shown.left, shown.right))
    return f"k{row.pair:016x}-{place_key(shown.file, shown.line):08x}-{left:08x}-{right:08x}"


def _fragments(text: str, spans: Spans, mark: Any) -> Iterator[Any]:
    done = 0
    for start, stop in spans:
        if start < len(text):
            yield from filter(None, [text[done:start], mark, text[start:stop]])
            done = stop
    yield from filter(None, [text[done:]])


def _lines(text: str, width: int) -> int:
    """About how many it is wrapped into, with a tenth of each left empty."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return text.count("\n") + math.ceil((len(text) + wide) / (0.9 * width))


class _Sheet:
    """Every text is written as a string, so none can be taken for a formula."""

    def __init__(self, book: Any) -> None:
        self.sheet = book.add_worksheet("review")
        self.plain = book.add_format({"valign": "top", "text_wrap": True, "num_format": "@"})
        self.header = book.add_format({"bold": True, "bg_color": "#f2f4f8", "bottom": 1})
        self.line = book.add_format({"valign": "top", "align": "left"})
        self.score = book.add_format({"valign": "top", "align": "left", "num_format": "0.000"})
        self.verdict = book.add_format({"valign": "top", "bg_color": "#fff8dc", "border": 1, "border_color": "#dddddd"})
        self.key = book.add_format({"valign": "top", "font_color": "#999999", "shrink": True})
        self._mark = {"bold": True, "font_color": "#c00000"}
        self.mark = book.add_format(self._mark)
        self.all_marked = book.add_format({"valign": "top", "text_wrap": True, "num_format": "@", **self._mark})

    def write_text(self, row: int, column: int, text: str, spans: Spans) -> None:
        fragments = list(_fragments(text, spans, self.mark))
        # XlsxWriter would take a plain string of this form for its own rich text, and store it unescaped.
        if text.startswith("<r>") and text.endswith("</r>") and len(fragments) < 3:
            fragments = [text[:1], text[1:2], text[2:]]
        if len(fragments) < 3 or self.sheet.write_rich_string(row, column, *fragments, self.plain):
            self.sheet.write_string(row, column, text, self.all_marked if len(fragments) == 2 else self.plain)

    def write_row(self, number: int, row: Doubtful, notes: Sequence[str]) -> None:
        shown = row.shown
        # LibreOffice does not fit these rows' heights to their text.
        lines = [_lines(text, _TEXT_WIDTH) for text in (shown.left, shown.right)]
        lines.append(_lines(shown.explanation or "", _EXPLANATION_WIDTH))
        self.sheet.set_row(number, min(_LINE_HEIGHT * max(lines), _MOST_HEIGHT))
        self.write_text(number, 0, shown.file_name, ())
        self.sheet.write_number(number, 1, shown.line, self.line)
        cells: list[tuple[str, Spans]] = [(note, ()) for note in notes]
        cells += [*zip((shown.left, shown.right), shown.marks, strict=True)]
        cells += [(shown.explanation or "", ()), (shown.reason or "kept", ())]
        for column, (text, spans) in enumerate(cells, 2):
            self.write_text(number, column, _cut(text), spans)
        column = 2 + len(cells)
        self.sheet.write(number, column, shown.score, self.score)
        self.sheet.write_blank(number, column + 1, None, self.verdict)
        self.sheet.write_string(number, column + 2, _key(row), self.key)


def _notes(pairs: Sequence[ShownPair]) -> dict[str, list[str]]:
    """The columns between a row's place and its text: its ids, and its languages if they vary."""
    names = dict.fromkeys(name for pair in pairs for name in pair.ids if name.casefold() != _KEY)
    notes = {name: [pair.ids.get(name, "") for pair in pairs] for name in names}
    if len({pair.langs for pair in pairs}) > 1:
        notes["languages"] = [", ".join(pair.langs) for pair in pairs]
    return notes


def _workbook(rows: Sequence[Doubtful]) -> bytes:
    import xlsxwriter

    notes = _notes([row.shown for row in rows])
    sides = rows[0].shown.langs if rows and "languages" not in notes else ("source", "target")
    columns = [("file", 16), ("line", 7), *((name, 12) for name in notes), *((side, _TEXT_WIDTH) for side in sides)]
    columns += [("explanation", _EXPLANATION_WIDTH), ("filter", 15), ("score", 8), (_VERDICT, 10), (_KEY, 10)]
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        page = _Sheet(book)
        for column, (name, width) in enumerate(columns):
            page.sheet.write_string(0, column, name, page.header)
            page.sheet.set_column(column, column, width)
        for number, row in enumerate(rows):
            page.write_row(number + 1, row, [values[number] for values in notes.values()])
        last = len(columns) - 1
        page.sheet.freeze_panes(1, 0)
        page.sheet.autofilter(0, 0, len(rows), last)
        page.sheet.data_validation(
            1, last - 1, len(rows) + 1, last - 1, {"validate": "list", "source": ["keep", "reject"]}
        )
    return content.getvalue()


def _sheet_rows(path: str, guard: Guard) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row that has a verdict, with its place."""
    request = Request(columns=(f"key={_KEY}", f"verdict={_VERDICT}"))
    try:
        sources = find_sources([path], request, guard)
    except InputError as error:
        if "has a header and no rows" in str(error):
            return
        raise InputError(f"{error}; --verdicts takes a sheet from --review, with `{_VERDICT}` and `{_KEY}`") from None
    for source in sources:
        for batch in Split(source).batches():
            for rejection in batch.rejections:
                if rejection.reason != "empty":
                    raise InputError(f"{source}:{rejection.rows['source_line'][0]}: is unreadable ({rejection.reason})")
            key, verdict = (text.name for text in source.texts)
            for row in batch.whole().to_pylist():
                if (row[verdict] or "").strip():
                    yield f"{source}:{row['source_line']}", row | {_KEY: row[key], _VERDICT: row[verdict]}


def read_rulings(paths: Sequence[str], guard: Guard) -> list[Ruling]:
    rulings: list[Ruling] = []
    for path in paths:
        own: dict[str, Ruling] = {}
        edited = []
        for place, row in _sheet_rows(path, guard):
            keeps = _KEEPS.get(row[_VERDICT].strip().casefold())
            if keeps is None:
                raise InputError(f"{place}: the verdict is {row[_VERDICT]!r}; write keep or reject, or leave it empty")
            if not (key := _KEY_FORM.fullmatch((row[_KEY] or "").strip())):
                raise InputError(f"{place}: has a verdict, but its `{_KEY}` is missing or changed")
            pair, where, *sides = (int(digits, 16) for digits in key.groups())
            first = own.setdefault(key[0], Ruling(pair, where, keeps, place))
            if first.keeps != keeps:
                raise InputError(f"{place}: gives another verdict than {first.written_at}, which is the same row")
            if not set(sides) <= {_letters_key(cell) for cell in row.values() if isinstance(cell, str)}:
                edited.append(place)
        if not own:
            log.warning(f"{path}: has no verdicts yet")
        if edited:
            log.warning(
                f"{edited[0]}: the text is not that of the row's key, in {len(edited):,} of the rows with a verdict; "
                "a verdict goes to the text as it is in the corpus, and no correction is copied there"
            )
        rulings += own.values()
    return rulings


def check_sheet(path: str | None, overwrite: bool) -> None:
    """Before the work, not after it. Not even --overwrite takes a reviewer's work."""
    if not path:
        return
    check_file(Location.of(path), overwrite)
    reviewed = None
    with suppress(InputError):
        reviewed = next(_sheet_rows(path, Guard()), None)
    if reviewed:
        raise InputError(f"{reviewed[0]}: holds a verdict, which would be lost; give --review another name")


def write_sheet(path: str, rows: Sequence[Doubtful], overwrite: bool) -> None:
    write_file(Location.of(path), _workbook(rows), overwrite)
