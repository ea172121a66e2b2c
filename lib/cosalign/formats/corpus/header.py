"""Whether a row names a table's columns. A first row of data must not be taken for a header, nor the reverse."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from cosalign.formats import languages
from cosalign.formats.corpus.request import Request

TEXT_NAME = re.compile(
    r"(?i)(source|target|src|tgt|trg|text|sentence|sent|segment|translation|original|reference)"
    r"([ _-]?(text|sentence|\d))?"
)
OTHER_NAME = re.compile(
    r"(?i)(.*[ _-])?(id|url|uri|score|doc|index|idx|lang|language|label|split|date|domain|line|file)"
)
_TITLE_ROWS = 10


class Row(NamedTuple):
    lines_before: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))


def _is_spelled_as_a_word(name: str) -> bool:
    """`Non` and `Ja` are answers; a code is written `ja` or `JA`."""
    return len(name) <= 3 and name.istitle()


@lru_cache(maxsize=64)
def is_header(cells: tuple[str, ...], request: Request) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    if not names or any(len(name) > 60 for name in names):
        return False
    picked = [item.rpartition("=")[2] for item in (*request.columns, *request.lang_columns)]
    if named := [name.casefold() for name in picked if not name.isdigit()]:
        return any(name.casefold() in named for name in names)
    if any(re.search(r"[.!?。]$|://", name) for name in names):
        return False
    if len(names) > 1 and len({name.casefold() for name in names}) == 1:
        return False  # a word that is the same in both languages
    sure = [name for name in names if request.label(name) or TEXT_NAME.fullmatch(name) or OTHER_NAME.fullmatch(name)]
    codes = [name for name in names if name not in sure and languages.recognise(name)]
    if not sure and not any(languages.matches("en", [name]) for name in codes):
        codes = [name for name in codes if not _is_spelled_as_a_word(name)]
    if len(sure) + len(codes) < min(2, len(names)):
        return False
    # Most three-letter words are the code of some language, so alone they prove nothing against what was asked.
    well_known = [name for name in codes if len(languages.short_labels([name])[0]) == 2]
    return bool(sure) or not request.expected or len(well_known) >= min(2, len(names))


def _count_languages(cells: Sequence[str], request: Request) -> int:
    names = [cell.strip() for cell in cells if not _is_spelled_as_a_word(cell.strip())]
    return len(set(map(request.label if request.expected else languages.recognise, names)) - {None})


@lru_cache(maxsize=64)
def _names_languages(cells: tuple[str, ...], request: Request) -> bool:
    """Whether this is a header with a column for each of several languages."""
    return is_header(cells, request) and _count_languages(cells, request) > 1


def _names_groups(rows: Sequence[Row], request: Request) -> bool:
    """Whether the first row is one such as `Source, Target` or `Texts, Texts`, above the one that names languages."""
    if request.columns or len(rows) < 3:
        return False
    top, below, data = (tuple(row.cells) for row in rows[:3])
    if _names_languages(top, request) or not (is_header(top, request) or len(set(top)) < len(top)):
        return False
    # In a table with columns of languages, every row names some.
    return _names_languages(below, request) and not _count_languages(data, request)


def find_header(rows: Sequence[Row], request: Request) -> Row | None:
    """The header, below any title: rows with fewer filled cells than the data."""
    if request.no_header or not rows:
        return None
    if rows[0].filled > 1 and _names_languages(tuple(rows[0].cells), request):
        return rows[0]
    filled = sorted(row.filled for row in rows)
    usual = filled[len(filled) // 2]
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        if _names_groups(rows[number : number + 3], request):
            return rows[number + 1]
        if is_header(tuple(row.cells), request) and not row.filled == 1 < usual:
            return row
        is_sparse = row.filled == 1 < filled[-1] or row.filled < usual
        if not is_sparse and not row.cells[0].startswith(("#", "sep=")):
            break
    return None
