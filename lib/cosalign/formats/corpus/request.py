"""What the user said about the input, and what the command needs of it."""

from __future__ import annotations

from dataclasses import dataclass

from cosalign.formats import languages


@dataclass(frozen=True)
class Request:
    langs: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # "LANG=COLUMN" or "COLUMN"; a column is a name or a number from 1
    lang_columns: tuple[str, ...] = ()
    form: str | None = None
    encoding: str | None = None
    no_header: bool = False
    backslashes: bool = False  # CSV as Spark writes it
    known: tuple[str, ...] = ()  # the languages of the model or tables, if there are any
    least: int = 1  # text columns
    keeps_order: bool = False  # without `langs`, the texts are in the order of the file, and not of `known`
    unaligned: bool = False  # files of plain text are read each by itself
    every_column: bool = False  # any column that holds text is text, in no particular language

    @property
    def expected(self) -> tuple[str, ...]:
        return self.langs or self.known

    def label(self, name: str) -> str | None:
        """The language asked for, or known, that a header or a file's name stands for."""
        if self.langs:
            return next((lang for lang in self.langs if languages.matches(lang, [name])), None)
        return languages.choose(name, self.known)
