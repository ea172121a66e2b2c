"""Array types, and views of Arrow buffers that kernels can take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Strings: TypeAlias = pa.Array

CHUNK_ROWS = 2048
_CHUNK_BYTES = 1 << 19
_HUGE_PAGE = 1 << 21
_WIDE_TYPES = (pa.large_string().id, pa.large_binary().id)


def frozen(array: Array) -> Array:
    """A read-only view, so that mapped and in-memory arrays share one compiled kernel."""
    view = np.asarray(array).view()
    view.setflags(write=False)
    return view


def aligned(rows: int, width: int, dtype: type[np.generic] = np.float32) -> Array:
    """Zeros that start on a cache line; vector loads that straddle two lines cost double."""
    size = rows * width * np.dtype(dtype).itemsize
    # A large array starts on a huge page: the small pages before one would be faulted in one by one.
    boundary = _HUGE_PAGE if size > 8 * _HUGE_PAGE else 64
    raw = np.zeros(size + boundary, np.uint8)
    skip = -raw.ctypes.data % boundary
    return raw[skip : skip + size].view(dtype).reshape(rows, width)


def one_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


class Utf8(NamedTuple):
    """Strings as kernels take them: string `i` is `data[bounds[i] : bounds[i + 1]]`."""

    data: Array  # read-only
    bounds: Array  # int64


def string_buffers(strings: Strings | Utf8) -> Utf8:
    """The bytes of Arrow strings, not copied. A null is an empty string."""
    if isinstance(strings, Utf8):
        return strings
    strings = one_chunk(strings)
    count = len(strings)
    if not count:
        return Utf8(np.frombuffer(b"", np.uint8), np.zeros(1, np.int64))
    if strings.null_count:
        strings = strings.fill_null("")
    _, offsets, data = strings.buffers()
    size = 8 if strings.type.id in _WIDE_TYPES else 4
    bounds = np.frombuffer(offsets, np.int64 if size == 8 else np.int32, count + 1, size * strings.offset)
    return Utf8(np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8), bounds.astype(np.int64))


def make_strings(data: Array | bytes, offsets: Array) -> Strings:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def lengths_of(offsets: Array) -> Array:
    return np.asarray(offsets[1:] - offsets[:-1])


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def bounded_spans(offsets: Array, rows: int, size: int) -> Iterator[slice]:
    """Runs of at most `rows` rows and `size` bytes; a longer row stands alone."""
    start = 0
    count = len(offsets) - 1
    while start < count:
        fits = int(np.searchsorted(offsets, offsets[start] + size, side="right")) - 1
        stop = max(start + 1, min(fits, start + rows))
        yield slice(start, stop)
        start = stop


def join_strings(parts: Sequence[Strings]) -> Strings:
    return pa.concat_arrays([pa.array([], pa.large_string()), *(part.cast(pa.large_string()) for part in parts)])


def as_mask(values: pa.Array | pa.ChunkedArray, null: bool = False) -> Array:
    return np.asarray(one_chunk(values).fill_null(null).to_numpy(zero_copy_only=False))


def owners_of(offsets: Array) -> Array:
    """For each item, the row that it belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def groups(labels: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct label, with the positions that have it."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def chunks(*columns: Strings, rows: int = CHUNK_ROWS) -> Iterator[slice]:
    """Runs of rows whose tokens and vectors stay in the processor's cache from one kernel to the next."""
    if len(columns[0]) == 1:
        return iter([slice(0, 1)])
    offsets = np.sum([string_buffers(texts)[1] for texts in columns], axis=0)
    return bounded_spans(offsets, rows, _CHUNK_BYTES)


def holds(texts: Strings, pattern: str) -> Array:
    """Which texts match a pattern of RE2's."""
    return as_mask(pc.match_substring_regex(texts, pattern))
