"""A spreadsheet's sheets, each as CSV."""

from __future__ import annotations

import csv
import io
from functools import lru_cache
from typing import Any

from cosalign.errors import InputError
from cosalign.formats.store.storage import Location, Stamp


def _workbook(location: Location) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(location.read_bytes()))
    except CalamineError:
        raise InputError(f"{location}: is an Office document, and no spreadsheet; save it as text") from None


def sheet_names(location: Location) -> list[str]:
    return list(_workbook(location).sheet_names)


def _as_shown(cell: Any) -> str:
    """A spreadsheet keeps every number as a float."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


@lru_cache(maxsize=2)
def sheet_as_csv(location: Location, stamp: Stamp | None, name: str) -> bytes:
    """`stamp` keeps a file that has changed out of the cache."""
    from python_calamine import CalamineError

    try:
        rows = _workbook(location).get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{location}: the sheet {name!r} is damaged: {error}") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_as_shown(cell) for cell in row] for row in rows)
    return text.getvalue().encode()
