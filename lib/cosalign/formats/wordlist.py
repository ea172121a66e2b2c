"""Lists of translated words: two to a line, or a table of concepts with a column for each language."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import product

import pyarrow as pa

from cosalign.core.arrays import Array, Strings
from cosalign.core.training import Pairs
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.delimited import csv_records
from cosalign.formats.lines import each_line
from cosalign.formats.storage import Location
from cosalign.formats.streams import single_text


def _cells(lines: list[tuple[int, str]]) -> list[tuple[int, list[str]]]:
    for delimiter in "\t,;":
        if 2 * sum(delimiter in line for _, line in lines) > len(lines):
            if delimiter == "\t" and not lines[0][1].startswith('"'):
                return [(number, line.split("\t" if "\t" in line else " ")) for number, line in lines]
            return [(number, next(csv_records([line.encode()], delimiter))[1] or []) for number, line in lines]
    return [(number, re.split(" +", line.strip(" "))) for number, line in lines]


def read_word_pairs(
    path: str,
    langs: Sequence[str],
    listed: Sequence[Callable[[Strings], Array]],
    single: bool = False,
    encoding: str | None = None,
) -> Pairs:
    """Words of `langs[0]` and their translations. Synonyms are joined by `|`; `single` leaves such concepts out.

    Without a header, the order of the columns is the one in which the tables (`listed`) know more of the words.
    """
    stream = single_text(Location.of(path), encoding)
    rows = _cells([(number, line) for number, line in each_line(stream) if line.strip(" \t,;")])
    rows = [(number, [cell.strip(" ") for cell in cells]) for number, cells in rows]
    columns, has_header = [0, 1], False
    for position, (_, cells) in enumerate(rows[:5]):
        found = [languages.matches(lang, cells) for lang in langs]
        if all(len(own) == 1 for own in found) and found[0] != found[1]:
            columns, has_header, rows = [own[0] for own in found], True, rows[position + 1 :]
            break
    widths = [sum(map(bool, cells)) for _, cells in rows]
    if not has_header and 2 * widths.count(2) <= len(rows):
        raise InputError(
            f"{stream}:1: not a word list: it needs two words a line, or a header that names {' and '.join(langs)}"
        )
    pairs = []
    for (_, cells), width in zip(rows, widths, strict=True):
        if not has_header and width != 2:
            pairs.append((" ".join(cells), ""))  # counted as given, and never usable
            continue
        cells = cells + [""] * max(columns) if has_header else list(filter(None, cells))
        sides = [[word.strip(" ") for word in cells[column].split("|")] for column in columns]
        if not single or len(sides[0]) == len(sides[1]) == 1:
            pairs += product(*sides)  # type: ignore[arg-type]
    if not pairs:
        raise InputError(f"{stream}: has no pair of words in {' and '.join(langs)}")
    left, right = (pa.array(side, pa.string()) for side in zip(*dict.fromkeys(pairs), strict=True))
    swapped = not has_header and (listed[0](right) & listed[1](left)).sum() > (listed[0](left) & listed[1](right)).sum()
    return Pairs(right, left) if swapped else Pairs(left, right)
