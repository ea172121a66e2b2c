"""What a command returns, and how it looks in a terminal."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Report:
    data: dict[str, Any]  # for --json
    lines: list[str]
    failure: str | None = None  # the report is printed, and then the command fails


def printable(text: str) -> str:
    """Users' text must not be able to drive a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def rows_line(counts: Mapping[str, Any]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts["rejected"].items())
    line = f"{counts['rows_in']:,} rows in: {counts['rows_kept']:,} kept, {counts['rows_rejected']:,} rejected"
    return f"{line} ({reasons})" if reasons else line


def retrieval_table(directions: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [
        [
            f"{found['source']} -> {found['target']}" + " (zero-shot)" * found["zero_shot"],
            found["pairs"],
            *(f"{found[measure][name]:.1f}" for measure in ("cosine", "csls") for name in ("p1", "p5", "mrr")),
        ]
        for found in directions
    ]
    return table(["direction", "pairs", "cosine P@1", "P@5", "MRR", "CSLS P@1", "P@5", "MRR"], rows) if rows else []
