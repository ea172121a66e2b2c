"""Whether two texts have the same numbers, in whatever form each writes them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cosalign.core.runtime.arrays import Array, string_buffers
from cosalign.core.runtime.hashing import BASIS, absorb, finish
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.characters import decode
from cosalign.core.text.pairs import Pairs

# Digits with separators between them. A space or an apostrophe counts only before a group of three.
_NUMBER = re.compile(r"\d+(?:(?:[.,:/٫٬]|[ \u00a0\u202f\u2009'’](?=\d{3}(?!\d))|, (?=000))\d+)*")
_SEPARATOR = re.compile(r"\D+")
_SCALE_SIGN = re.compile(r"(?i)\d\s?([万萬亿億千百兆만억천조成折]|lakh|crore)")
_TWELVE_HOURS = re.compile(r"(?i)\d\s?[ap]\.? ?m\b|o'clock|[点點時时시]|\d[:.][0-5]\d\b")
_DATE_SIGN = re.compile(r"\s?[月월]|-\d")
# A translator may give a measure in other units: the word, and what it is multiplied by.
_UNITS = {
    re.compile(r"(?i)\b(miles?|mph)\b"): (1.609, 0.447),
    re.compile(r"(?i)\b(f[eo]{2}t|ft)\b"): (0.3048, 30.48, 0.0929),
    re.compile(r"(?i)\binch"): (2.54, 25.4),
    re.compile(r"(?i)\b(pounds?|lbs?)\b"): (0.4536,),
    re.compile(r"(?i)\b(yards?|acres?|gallons?)\b"): (0.9144, 0.4047, 3.785),
}
_MOST_NUMBERS = 64  # of a text, that are compared
_SMALL = 20  # up to here, and in round tens, one side may well use a word


class NumberCounts(NamedTuple):
    """Of a pair. A number is lone if the other side lacks it."""

    shared: int
    lone_left: int
    lone_right: int
    small_left: int  # of the lone ones, those that a word might stand for
    small_right: int


@dataclass(frozen=True)
class _Number:
    groups: tuple[int, ...]  # as in a date, a time or a version
    values: frozenset[float]  # as one amount: `1,000` is a thousand or one
    is_date: bool


def _values(groups: Sequence[str]) -> frozenset[float]:
    values = set()
    if all(len(group) in (2, 3) for group in groups[1:]) and (len(groups) == 1 or len(groups[-1]) == 3):
        values.add(float("".join(groups)))
    if len(groups) > 1 and all(len(group) == 3 for group in groups[1:-1]):
        values.add(float(f"{''.join(groups[:-1])}.{groups[-1]}"))
    return frozenset(values)


def _numbers(text: str) -> list[_Number]:
    numbers = []
    for match in islice(_NUMBER.finditer(text), _MOST_NUMBERS):
        groups = [group[:30] for group in _SEPARATOR.split(match[0])[:10]]
        values = _values(groups)
        is_date = (len(groups) == 3 and not values) or bool(_DATE_SIGN.match(text, match.end()))
        numbers.append(_Number(tuple(map(int, groups)), values, is_date))
    return numbers


class _Leeway:
    """The ways in which this pair's texts allow one amount to be written as another."""

    def __init__(self, both: str) -> None:
        self._least_power = 1 if _SCALE_SIGN.search(both) else 3
        self._has_hours = bool(_TWELVE_HOURS.search(both))
        self._factors = [factor for unit, factors in _UNITS.items() if unit.search(both) for factor in factors]
        self._has_fahrenheit = bool(re.search(r"(?i)fahrenheit|[\d°] ?F\b", both))

    def same_group(self, first: float, second: float) -> bool:
        small, large = sorted((first, second))
        is_short_year = 1900 <= large < 2100 and large % 100 == small
        is_century = 10 <= small <= 21 and large == 100 * (small - 1)
        is_afternoon = self._has_hours and large <= 24 and large - small == 12
        return small == large or is_short_year or is_century or is_afternoon

    def same_amount(self, first: float, second: float) -> bool:
        small, large = sorted((first, second))
        if small <= 0:
            return False
        power = math.log10(large / small)
        if abs(power - round(power)) < 1e-9 and round(power) >= self._least_power:
            return True  # one side says "million"
        converted = [
            (value * factor, other) for value, other in ((small, large), (large, small)) for factor in self._factors
        ]
        if self._has_fahrenheit:
            converted.append(((large - 32) / 1.8, small))
        return any(abs(value - other) <= 0.08 * other for value, other in converted)


def _pair_off(left: list[Any], right: list[Any], is_same: Callable[[Any, Any], bool]) -> int:
    """Take what has a partner out of both lists. Returns how many of the left did."""
    left_rest = [item for item in left if not any(is_same(item, other) for other in right)]
    right[:] = [other for other in right if not any(is_same(item, other) for item in left)]
    paired = len(left) - len(left_rest)
    left[:] = left_rest
    return paired


def _lone(numbers: Sequence[_Number], others: Sequence[_Number], leeway: _Leeway) -> list[int]:
    """The groups of digits that the other side lacks. A month may be there as a word, and `.00` not at all."""
    their_groups = [group for other in others for group in other.groups]
    lone = []
    for number in numbers:
        missing = [
            group
            for group in number.groups
            if group and not any(leeway.same_group(group, other) for other in their_groups)
        ]
        if number.is_date and len(missing) == 1 and missing[0] <= 12:
            continue
        if missing:
            lone.append(int(max(number.values, default=missing[0])) or missing[0])
    return lone


def _is_small(number: int) -> bool:
    return number <= _SMALL or (number <= 100 and number % 10 == 0) or number in (1000, 1_000_000)


def compare_numbers(left: str, right: str) -> NumberCounts:
    all_left = _numbers(left)
    all_right = _numbers(right)
    left_rest = list(all_left)
    right_rest = list(all_right)
    _pair_off(left_rest, right_rest, lambda a, b: a.groups == b.groups or bool(a.values & b.values))
    if not left_rest and not right_rest:
        return NumberCounts(len(all_left), 0, 0, 0, 0)
    leeway = _Leeway(f"{left} {right}")
    _pair_off(left_rest, right_rest, lambda a, b: any(leeway.same_amount(x, y) for x in a.values for y in b.values))
    lone_left = _lone(left_rest, all_right, leeway)
    lone_right = _lone(right_rest, all_left, leeway)
    small = sum(map(_is_small, lone_left)), sum(map(_is_small, lone_right))
    return NumberCounts(len(all_left) - len(lone_left), len(lone_left), len(lone_right), *small)


@cache
def _digit_values() -> Array:
    """Each code point's value as a digit, or -1."""
    values = np.full(0x10000, -1, np.int8)
    for code in (*range(0x30, 0x3A), *range(0x660, 0x1C60), *range(0xFF10, 0xFF1A)):
        values[code] = unicodedata.decimal(chr(code), -1)
    return values


@kernel
def _digit_groups(data: Array, bounds: Array, values: Array) -> tuple[Array, Array]:
    """For each text, how many groups of digits it has, and a hash of them in any order."""
    counts = np.zeros(len(bounds) - 1, np.int64)
    hashes = np.zeros(len(bounds) - 1, np.uint64)
    for row in range(len(counts)):
        stop = bounds[row + 1]
        state = BASIS
        i = bounds[row]
        while i <= stop:
            code, size = decode(data, i, stop) if i < stop else (32, 1)
            digit = values[code] if code < len(values) else -1
            if digit >= 0:
                state = absorb(state, digit + 1)
            elif state != BASIS:
                counts[row] += 1
                hashes[row] += finish(state)
                state = BASIS
            i += size
    return counts, hashes


def number_counts(pairs: Pairs) -> Array:
    """(pairs, NumberCounts). Only a pair whose digits differ is looked at closely."""
    left_counts, left_hashes = _digit_groups(*string_buffers(pairs.left), _digit_values())
    right_hashes = _digit_groups(*string_buffers(pairs.right), _digit_values())[1]
    counts = np.zeros((len(pairs), len(NumberCounts._fields)), np.int64)
    counts[:, 0] = left_counts
    differing = np.flatnonzero(left_hashes != right_hashes)
    if len(differing):
        left, right = (side.to_pylist() for side in pairs.take(differing).sides)
        counts[differing] = [compare_numbers(a or "", b or "") for a, b in zip(left, right, strict=True)]
    return counts


def numbers_conflict(counts: Array) -> Array:
    """Whether each side has a number that the other lacks."""
    return np.asarray((counts[:, 1] > 0) & (counts[:, 2] > 0))
