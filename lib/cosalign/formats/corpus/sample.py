"""The start of a text file, from which its format is decided."""

from __future__ import annotations

import re
from itertools import islice

import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats.corpus.delimited import csv_records
from cosalign.formats.corpus.header import Row
from cosalign.formats.corpus.records import Dialect
from cosalign.formats.text.lines import decode_lines, read_lines
from cosalign.formats.text.streams import Stream

_SAMPLE_LINES = 200


class EmptyInput(InputError):
    """A file with no rows, which among other files is no fault."""


class Sample:
    """The start of a text file."""

    def __init__(self, stream: Stream) -> None:
        """`stream` has been through `as_text`."""
        self.stream = stream
        self._rows: dict[tuple[str, Dialect], list[Row]] = {}
        blocks = read_lines(self.stream, size=1 << 18)
        self.raw = next(blocks, pa.array([], pa.binary()))
        following = next(blocks, None)
        if following is not None:
            self.raw = pa.concat_arrays([self.raw, following])
        self.whole = following is None or next(blocks, None) is None
        text, invalid, nul = decode_lines(self.raw)
        self.all_lines: list[str] = text.to_pylist()
        self.lines = [line for line in self.all_lines if line.strip()][:_SAMPLE_LINES]
        if not self.lines:
            if self.whole:
                raise EmptyInput(f"{stream}: is empty")
            self.lines = list(islice(self._later_lines(), _SAMPLE_LINES))
        beyond_ascii = sum(not line.isascii() for line in self.all_lines)
        if invalid.sum() > max(beyond_ascii / 2, len(self.all_lines) / 20, min(10, len(self.lines) / 2)):
            raise InputError(
                f"{stream}:{invalid.argmax() + 1}: not {self.stream.encoding.upper()} text; "
                "name its encoding, as in --encoding cp1252"
            )
        if nul.sum() > len(self.lines) / 2:
            raise InputError(
                f"{stream}:{nul.argmax() + 1}: not text, or UTF-16 with no mark (then say --encoding utf-16-le)"
            )

    def _later_lines(self) -> filter[str]:
        return filter(
            str.strip, (line for lines in read_lines(self.stream) for line in decode_lines(lines)[0].to_pylist())
        )

    def mostly(self, pattern: str) -> bool:
        matches = map(re.compile(pattern).search, self.lines)
        return sum(map(bool, matches)) * 2 >= max(1, len(self.lines))

    def rows(self, form: str, dialect: Dialect) -> list[Row]:
        if (form, dialect) not in self._rows:
            self._rows[form, dialect] = self._split(form, dialect)
        return self._rows[form, dialect]

    def _split(self, form: str, dialect: Dialect) -> list[Row]:
        if form == "csv":
            records = csv_records((line.encode() for line in self.all_lines), dialect)
            rows = (Row(record.lines_before, record.cells) for record in records if record.cells)
        else:
            rows = (Row(number, line.split(dialect.delimiter)) for number, line in enumerate(self.all_lines))
        return list(islice((row for row in rows if "".join(row.cells).strip()), _SAMPLE_LINES))

    def has_ids(self) -> bool:
        return self.mostly(r"^[^\s]*\d[^\s]*\t[^\t]*$")
