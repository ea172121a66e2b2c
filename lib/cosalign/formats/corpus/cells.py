"""Small tables that are read whole: word lists, gold lists and probing tasks."""

from __future__ import annotations

import re
from collections.abc import Iterable

from cosalign.formats.corpus.delimited import csv_records
from cosalign.formats.corpus.records import Dialect
from cosalign.formats.text.lines import each_line
from cosalign.formats.text.streams import Stream

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_CELL = re.compile(rf"{_QUOTED.pattern}(?![^\t\n])|[^\t\n]+")  # a quoted one may hold tabs and line breaks


def is_spreadsheet_quoted(lines: Iterable[str]) -> bool:
    """Quotes are text in TSV, unless a spreadsheet put them there: round whole cells, with inner ones doubled."""
    quoted = [cell for cell in _CELL.findall("\n".join(lines)) if '"' in cell]
    doubled = any('""' in cell[1:-1] and re.search(r"\w", cell) for cell in quoted)
    return doubled and all(map(_QUOTED.fullmatch, quoted))


def read_cells(stream: Stream, or_spaces: bool = True) -> list[tuple[int, list[str]]]:
    """Each line that holds anything, with its number, split at tabs, commas, semicolons or spaces."""
    lines = [(number, line) for number, line in each_line(stream) if line.strip(" \t,;")]
    delimiter = next((sign for sign in "\t,;" if 2 * sum(sign in line for _, line in lines) > len(lines)), "\t")
    raw = [cell for _, line in lines for cell in line.split("\t") if cell]
    quoting = delimiter != "\t" or all(map(_QUOTED.fullmatch, raw)) or is_spreadsheet_quoted(line for _, line in lines)

    def cells(line: str) -> list[str]:
        if delimiter not in line and or_spaces:
            return re.split(" +", line.strip(" "))
        parsed = next(csv_records([line.encode()], Dialect(delimiter))).cells if quoting else None
        return [cell.strip(" ") for cell in parsed or line.split(delimiter)]

    return [(number, cells(line)) for number, line in lines]
