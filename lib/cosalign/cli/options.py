"""How an option is declared, and how its text becomes a value."""

from __future__ import annotations

import math
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cosalign.cli.printing import Report


@dataclass(frozen=True)
class Flag:
    names: tuple[str, ...]
    help: str
    default: Any
    required: bool
    options: dict[str, Any]

    @property
    def key(self) -> str:
        return self.names[0].lstrip("-").replace("-", "_")


@dataclass(frozen=True)
class Command:
    summary: str
    run: Callable[[Namespace], Report]
    flags: tuple[Flag, ...]


def flag(
    names: str, metavar: str | None, text: str, default: Any = None, required: bool = False, **options: Any
) -> Flag:
    return Flag(tuple(names.split()), text, default, required, options | ({"metavar": metavar} if metavar else {}))


def switch(name: str, text: str) -> Flag:
    return flag(name, None, text, False, action="store_true")


def choice(name: str, choices: str, text: str, default: str | None = None) -> Flag:
    return flag(name, None, text, default, choices=choices.split())


def place(name: str, text: str) -> Flag:
    return flag(name, name.upper(), text, required=True, nargs="?")


def input_paths(metavar: str, text: str) -> Flag:
    return flag("inputs", metavar, text, required=True, nargs="*")


def out_flags(metavar: str, text: str) -> tuple[Flag, ...]:
    return flag("--out", metavar, text, required=True), switch("--overwrite", "replace an existing output")


def command(summary: str, run: Callable[[Namespace], Report], *flags: Flag) -> Command:
    general = (
        flag("--config", "FILE", "TOML with the same keys as the flags; flags win"),
        switch("--json", "print one JSON object on standard output, and nothing else"),
        switch("--quiet", "no progress, only warnings"),
        switch("--verbose", "show Spark's own logging, and tracebacks"),
    )
    return Command(summary, run, flags + general)


def number(kind: type, least: float, most: float = math.inf) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            if least <= (value := kind(text)) <= most and math.isfinite(value):
                return value
        except (ValueError, OverflowError):
            pass
        bounds = f"from {least:,} to {most:,}" if most < math.inf else f"of at least {least}"
        noun = "whole number" if kind is int else "number"
        raise ArgumentTypeError(f"{text!r} is not a {noun} {bounds}")

    return convert


def listing(text: str) -> tuple[str, ...]:
    items = tuple(item.strip() for item in text.split(","))
    if not all(items):
        raise ArgumentTypeError(f"{text!r} is not a list with commas between its items")
    return items


def distinct(text: str) -> tuple[str, ...]:
    if len(set(items := listing(text))) < len(items):
        raise ArgumentTypeError(f"{text!r} names something twice")
    return items


def per_language(name: str, metavar: str, text: str, required: bool = False) -> Flag:
    def convert(given: str) -> tuple[str, str]:
        lang, _, path = given.partition("=")
        if not lang or not path:
            raise ArgumentTypeError(f"{given!r} is not {metavar}")
        return lang, path

    return flag(name, metavar, text, (), required, type=convert, action="append")
