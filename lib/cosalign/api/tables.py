"""Tables in memory as corpora: pandas, Polars, Arrow and Hugging Face's."""

from __future__ import annotations

from collections.abc import Sequence

from cosalign.errors import InputError


def text_column_names(langs: Sequence[str], columns: Sequence[str] | None) -> Sequence[str]:
    if isinstance(langs, str) or len(set(langs)) != len(langs) or len(langs) < 2 or len(columns or langs) != len(langs):
        raise InputError("langs must list two or more different languages, and columns as many columns")
    return columns or langs
