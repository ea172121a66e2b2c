"""64-bit hashes of words, and tables keyed by them.

Stored tables depend on these exact functions. Words are told apart by hash alone: among ten million words, the chance
of any collision is three in a million.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cosalign.core.runtime.arrays import Array, Strings, frozen, string_buffers
from cosalign.core.runtime.jit import inlined, kernel

BASIS = np.uint64(0xCBF29CE484222325)
MISSING = -1


@inlined
def absorb(state: Any, value: Any) -> Any:
    """One step of FNV-1a."""
    return (state ^ np.uint64(value)) * np.uint64(0x100000001B3)


@inlined
def finish(state: Any) -> Any:
    """SplitMix64's finaliser, which makes every bit depend on every other."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def fnv(data: Array, start: Any, stop: Any) -> Any:
    state = BASIS
    for i in range(start, stop):
        state = absorb(state, data[np.uint64(i)])
    return state


@inlined
def hash_range(data: Array, start: int, stop: int) -> Any:
    return finish(fnv(data, start, stop))


@kernel
def _hash_strings(data: Array, offsets: Array) -> Array:
    out = np.empty(len(offsets) - 1, np.uint64)
    for i in range(len(out)):
        out[i] = hash_range(data, offsets[i], offsets[i + 1])
    return out


def hash_strings(strings: Strings) -> Array:
    return _hash_strings(*string_buffers(strings))


@kernel
def _combine(first: Array, second: Array) -> Array:
    out = np.empty(len(first), np.uint64)
    for i in range(len(out)):
        out[i] = finish(absorb(finish(first[i]), second[i]))
    return out


def combine(first: Array, second: Array | int) -> Array:
    """A hash of each ordered pair of hashes."""
    other = np.broadcast_to(np.asarray(second, np.uint64), first.shape)
    return _combine(np.array(first, np.uint64), np.array(other))


@inlined
def _slot(slots: Array, key: Any) -> Any:
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot, 0] != key and slots[slot, 1] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _get(slots: Array, keys: Array) -> Array:
    out = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        slot = _slot(slots, keys[i])
        out[i] = np.int64(slots[slot, 1]) - 1 if slots[slot, 0] == keys[i] else MISSING
    return out


@kernel
def _put(slots: Array, keys: Array, values: Array) -> None:
    for i in range(len(keys)):
        slot = _slot(slots, keys[i])
        slots[slot, 0] = keys[i]
        slots[slot, 1] = values[i] + 1


class HashMap:
    """Hashes to non-negative int32, for at most `capacity` keys. `get` may run while one thread calls `put`."""

    def __init__(self, capacity: int) -> None:
        self._slots = np.zeros((1 << (2 * capacity).bit_length(), 2), np.uint64)

    def get(self, keys: Array) -> Array:
        return _get(self._slots, keys)

    def put(self, keys: Array, values: Array) -> None:
        _put(self._slots, keys, values.astype(np.int64))


@kernel
def number_distinct(keys: Array) -> tuple[Array, Array]:
    """Number the distinct keys as they first appear: (each key's number, each number's first position)."""
    size = 1024
    while size < 2 * len(keys):
        size *= 2
    slots = np.full(size, MISSING, np.int32)
    numbers = np.empty(len(keys), np.int32)
    firsts = np.empty(len(keys), np.int64)
    count = 0
    for i in range(len(keys)):
        slot = np.int64(keys[i] & np.uint64(size - 1))
        while slots[slot] != MISSING and keys[firsts[slots[slot]]] != keys[i]:
            slot = (slot + 1) & (size - 1)
        if slots[slot] == MISSING:
            slots[slot] = count
            firsts[count] = i
            count += 1
        numbers[i] = slots[slot]
    return numbers, firsts[:count].copy()


@inlined
def position_of(sorted_keys: Array, directory: Array, key: Any) -> int:
    """`directory` says where the keys with each value of the highest bits begin."""
    bucket = np.int64(key >> np.uint64(48))
    position = MISSING
    for candidate in range(directory[bucket], directory[bucket + 1]):
        position = candidate if sorted_keys[candidate] == key else position
    return position


@kernel
def _find(sorted_keys: Array, directory: Array, keys: Array) -> Array:
    out = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        out[i] = position_of(sorted_keys, directory, keys[i])
    return out


class SortedKeys:
    """Positions in a sorted array of hashes, which may be memory-mapped; ready at once at any size."""

    def __init__(self, keys: Array) -> None:
        starts = np.searchsorted(keys, np.arange(1 << 16, dtype=np.uint64) << np.uint64(48))
        self.arrays = frozen(keys), np.append(starts, len(keys))

    def find(self, keys: Array) -> Array:
        return _find(*self.arrays, keys)
