"""64-bit hashes of words, and tables keyed by them.

Stored tables depend on these exact functions. Words are told apart by hash alone: among ten million words, the chance
of any collision is three in a million.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cosalign.core.runtime.arrays import Array, Strings, Utf8, frozen, string_buffers
from cosalign.core.runtime.jit import bare_kernel, inlined, kernel
from cosalign.core.runtime.simd import choose, prefetch

BASIS = np.uint64(0xCBF29CE484222325)
MISSING = -1
_USUAL_STEPS = 3
_AHEAD = 16  # keys between the one that is looked up and the one whose place is fetched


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


def hash_strings(strings: Strings | Utf8) -> Array:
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


@inlined
def _fetch_slot(slots: Array, keys: Array, i: int) -> None:
    prefetch(slots, 2 * np.int64(keys[np.uint64(min(i, len(keys) - 1))] & np.uint64(len(slots) - 1)))


@bare_kernel
def _get(slots: Array, keys: Array, out: Array) -> int:
    missing = 0
    for i in range(len(keys)):
        _fetch_slot(slots, keys, i + _AHEAD)
        slot = _slot(slots, keys[i])
        out[i] = np.int64(slots[slot, 1]) - 1 if slots[slot, 0] == keys[i] else MISSING
        missing += out[i] == MISSING
    return missing


@bare_kernel
def _put(slots: Array, keys: Array, values: Array) -> None:
    for i in range(len(keys)):
        _fetch_slot(slots, keys, i + _AHEAD)
        slot = _slot(slots, keys[i])
        slots[slot, 0] = keys[i]
        slots[slot, 1] = values[i] + 1


@bare_kernel
def _move(slots: Array, larger: Array) -> None:
    for i in range(len(slots)):
        if slots[i, 1]:
            slot = _slot(larger, slots[i, 0])
            larger[slot, 0] = slots[i, 0]
            larger[slot, 1] = slots[i, 1]


class HashMap:
    """Hashes to non-negative int32. `get` may run while one thread calls `put`."""

    def __init__(self) -> None:
        self._slots = np.zeros((1 << 12, 2), np.uint64)  # a key, and its value plus one
        self._count = 0

    def get(self, keys: Array) -> tuple[Array, int]:
        """Each key's value or MISSING, and how many are missing."""
        values = np.empty(len(keys), np.int32)
        return values, _get(self._slots, keys, values)

    def put(self, keys: Array, values: Array) -> None:
        self._count += len(keys)
        if 2 * self._count > len(self._slots):
            larger = np.zeros((1 << (4 * self._count).bit_length(), 2), np.uint64)
            _move(self._slots, larger)
            self._slots = larger
        _put(self._slots, keys, values)


@kernel
def number_distinct(keys: Array) -> tuple[Array, Array]:
    """Number the distinct keys as they first appear: (each key's number, each number's first position)."""
    size = 16
    while size < 2 * len(keys):
        size *= 2
    mask = np.uint64(size - 1)
    slots = np.zeros(size, np.uint32)  # a number plus one
    distinct = np.empty(len(keys) + 2, np.uint64)  # by that
    numbers = np.empty(len(keys), np.int32)
    firsts = np.empty(len(keys) + 1, np.int64)
    count = np.uint32(0)
    for i in range(len(keys)):
        prefetch(slots, np.int64(keys[np.uint64(min(i + _AHEAD, len(keys) - 1))] & mask))
        # Whether a key is new cannot be predicted. So an empty slot seems to hold it, and only a collision branches.
        key = distinct[0] = distinct[count + np.uint32(1)] = keys[i]
        slot = key & mask
        while distinct[slots[slot]] != key:
            slot = (slot + np.uint64(1)) & mask
        is_new = slots[slot] == 0
        firsts[count] = i
        count = np.uint32(count + is_new)
        slots[slot] = choose(is_new, count, slots[slot])
        numbers[i] = slots[slot] - 1
    return numbers, firsts[:count].copy()


@inlined
def _bucket(key: Any, buckets: int) -> Any:
    return (key >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)


@inlined
def _position_from(sorted_keys: Array, at: Any, key: Any) -> Any:
    count = np.uint64(len(sorted_keys))
    if at + np.uint64(_USUAL_STEPS) < count:
        # How far on the key lies cannot be predicted, so the usual steps are taken without a branch.
        first = at
        for step in range(_USUAL_STEPS):
            at += np.uint64(sorted_keys[first + np.uint64(step)] < key)
    while at < count and sorted_keys[at] < key:
        at += np.uint64(1)
    return np.int64(at) | -np.int64(sorted_keys[at] != key) if at < count else MISSING


@inlined
def position_of(sorted_keys: Array, directory: Array, key: Any) -> Any:
    """`directory` says where each equal share of the range of hashes begins. A share holds about one key."""
    return _position_from(sorted_keys, np.uint64(directory[_bucket(key, len(directory))]), key)


@inlined
def fetch_bucket(directory: Array, key: Any) -> None:
    """The first of two steps that get ready for `position_of`."""
    prefetch(directory, np.int64(_bucket(key, len(directory))))


@inlined
def fetch_key(sorted_keys: Array, directory: Array, key: Any) -> None:
    prefetch(sorted_keys, directory[_bucket(key, len(directory))])


@kernel
def _directory(sorted_keys: Array) -> Array:
    directory = np.zeros(len(sorted_keys) + 2, np.int32)
    for key in sorted_keys:
        directory[_bucket(key, len(directory) - 1) + np.uint64(1)] += 1
    for bucket in range(1, len(directory)):
        directory[bucket] += directory[bucket - 1]
    return directory[:-1]


@bare_kernel
def find_into(sorted_keys: Array, directory: Array, keys: Array, out: Array) -> None:
    """`position_of` for many keys, in two loops whose reads do not wait for each other."""
    for i in range(len(keys)):
        out[i] = directory[_bucket(keys[i], len(directory))]
        prefetch(sorted_keys, out[i])
    for i in range(len(keys)):
        out[i] = _position_from(sorted_keys, np.uint64(out[i]), keys[i])


class SortedKeys:
    """Positions in a sorted array of hashes, which may be memory-mapped."""

    def __init__(self, keys: Array) -> None:
        self.arrays = frozen(keys), _directory(frozen(keys))

    def find(self, keys: Array) -> Array:
        positions = np.empty(len(keys), np.int32)
        find_into(*self.arrays, keys, positions)
        return positions
