"""Mined pairs against a gold list of ids, as in the BUCC task."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cosalign.errors import InputError
from cosalign.formats.corpus.export import stored_rows
from cosalign.formats.store.manifest import read_manifest
from cosalign.formats.store.storage import Location
from cosalign.formats.text.cells import read_cells
from cosalign.formats.text.lines import each_line
from cosalign.formats.text.streams import single_text


def _mined(location: Location) -> Iterator[tuple[str, str, float]]:
    if location.is_folder():
        for rows in stored_rows(location, read_manifest(location, "mined")):
            yield from zip(*(rows[column].to_pylist() for column in (0, 1, "margin")), strict=True)
        return
    for number, line in each_line(single_text(location)):
        cells = line.split("\t")
        try:
            if number > 1 or cells[4] != "margin":
                yield cells[0], cells[1], float(cells[4])
        except (IndexError, ValueError):
            raise InputError(f"{location}:{number}: not a line that mine wrote") from None


def against_gold(mined_path: str, gold_path: str, encoding: str | None) -> dict[str, Any]:
    stream = single_text(Location.of(gold_path), encoding)
    gold = set[tuple[str, str]]()
    for number, cells in read_cells(stream):
        ids = list(filter(None, cells))
        if len(ids) != 2:
            raise InputError(f"{stream}:{number}: a gold list has two ids on each line")
        if gold or not all(name.endswith("_id") for name in ids):
            gold.add((ids[0], ids[1]))
    if not gold:
        raise InputError(f"{stream}: is empty")
    mined = sorted(_mined(Location.of(mined_path)), key=lambda row: -row[2])
    # The list may name the target first.
    hits = max(([(a, b) in gold for a, b, _ in mined], [(b, a) in gold for a, b, _ in mined]), key=sum)
    curve = np.append(0, 2 * np.cumsum(hits) / (np.arange(1, len(mined) + 1) + len(gold)))
    return {
        "mined": len(mined),
        "gold": len(gold),
        "correct": sum(hits),
        "precision": sum(hits) / max(1, len(mined)),
        "recall": sum(hits) / len(gold),
        "f1": float(curve[-1]),
        "best_f1": float(curve.max()),
        "best_threshold": mined[curve.argmax() - 1][2] if mined else 0.0,
    }
