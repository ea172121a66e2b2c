"""JSON Lines, flat or with Hugging Face's `translation` object."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.formats.corpus.records import Batch, Source, make_batch
from cosalign.formats.text.lines import decode_lines

# Columns are decided from a file's start. In a longer file, what fits none of them goes here, as a JSON object.
EXTRA = "source_extra"
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def parse_object(line: str) -> dict[str, Any] | None:
    if not line.lstrip().startswith("{"):
        return None
    try:
        record: dict[str, Any] = json.loads(line, strict=False)
        if "\\ud" in line or "\\uD" in line:
            json.dumps(record, ensure_ascii=False).encode()  # half a surrogate pair is not text
    except (ValueError, RecursionError):
        return None
    if isinstance(inner := record.get("translation"), dict):
        del record["translation"]
        record |= {f"translation.{key}" if key in record else key: value for key, value in inner.items()}
    return record


def _kind(value: Any) -> type:
    return str if type(value) is int and abs(value) >= 2**63 else type(value)


def infer_schema(records: Iterable[dict[str, Any]], whole: bool) -> pa.Schema:
    kinds: dict[str, set[type]] = {}
    for record in records:
        for key, value in record.items():
            kinds.setdefault(key, set()).update(() if value is None else [_kind(value)])
    fields = {}
    for key, seen in kinds.items():
        seen = {float} if seen == {int, float} else seen
        fields[key] = _TYPES.get(seen.pop(), pa.string()) if len(seen) == 1 else pa.string()
    return pa.schema(fields if whole else {**fields, EXTRA: pa.string()})


def _column(records: list[dict[str, Any]], key: str, kind: pa.DataType, is_text: bool) -> pa.Array:
    """Takes from each record the value that fits this column; the others stay in the record."""
    fitting = {pa.bool_(): (bool,), pa.int64(): (int,), pa.float64(): (int, float)}.get(kind)
    values = []
    for record in records:
        value = record.pop(key, None)
        if value is not None and fitting and _kind(value) not in fitting:
            record[key] = value
            value = None
        elif value is not None and not fitting and not isinstance(value, str):
            if is_text and isinstance(value, list | dict):
                record[key] = value
                value = None
            else:
                value = json.dumps(value, ensure_ascii=False)
        values.append(float(value) if value is not None and kind == pa.float64() else value)
    return pa.array(values, kind)


def json_batch(source: Source, lines: pa.Array, first: int) -> Batch:
    raw, invalid, nul = decode_lines(lines)
    parsed = [parse_object(line) if line.strip() else {} for line in raw.to_pylist()]
    malformed = np.array([record is None for record in parsed])
    records = [record or {} for record in parsed]
    texts = {text.name for text in source.texts}
    columns = []
    for key, column in zip(source.fields, source.schema, strict=True):
        if key == EXTRA:
            columns.append(
                pa.array([json.dumps(left, ensure_ascii=False) if left else None for left in records], pa.string())
            )
            continue
        columns.append(_column(records, key, column.type, column.name in texts))
        if column.name in texts:
            malformed |= [key in record for record in records]
            nul |= decode_lines(columns[-1])[2]
    faults = {"invalid_encoding": invalid, "nul_byte": nul, "malformed": malformed}
    return make_batch(source, np.arange(first + 1, first + len(lines) + 1), columns, faults, raw)
