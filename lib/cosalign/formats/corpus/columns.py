"""Which of a file's columns are text, and in which languages."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.parquet import holds_text
from cosalign.formats.corpus.records import PLACE, Source, TextColumn

_TEXT_NAME = re.compile(
    r"(?i)(source|target|src|tgt|trg|text|sentence|sent|segment|translation|original|reference)"
    r"([ _-]?(text|sentence|\d))?"
)
_OTHER_NAME = re.compile(
    r"(?i)(.*[ _-])?(id|url|uri|score|doc|index|idx|lang|language|label|split|date|domain|line|file)"
)


@dataclass(frozen=True)
class Request:
    """What the user said about the input, and what the command needs of it."""

    langs: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # "LANG=COLUMN" or "COLUMN"; a column is a name or a number from 1
    lang_columns: tuple[str, ...] = ()
    form: str | None = None
    encoding: str | None = None
    known: tuple[str, ...] = ()  # the languages of the model or tables, if there are any
    least: int = 1  # text columns

    def label(self, name: str) -> str | None:
        """The language asked for, or known, that a header or suffix names."""
        if self.langs:
            return next((lang for lang in self.langs if languages.matches(lang, [name])), None)
        return languages.choose(name, self.known)

    def is_header(self, cells: Sequence[str]) -> bool:
        """Whether a row names columns. A first row of data must not be taken for one, nor the reverse."""
        names = [cell.strip() for cell in cells if cell.strip()]
        if not names or any(len(name) > 60 for name in names):
            return False
        picked = [item.rpartition("=")[2] for item in (*self.columns, *self.lang_columns)]
        if named := [name.casefold() for name in picked if not name.isdigit()]:
            return any(name.casefold() in named for name in names)
        if any(re.search(r"[.!?。]$|://", name) for name in names):
            return False
        # Most three-letter words are the code of some language, so alone they prove nothing.
        found = [languages.recognise(name) for name in names]
        sure = [bool(self.label(name) or _TEXT_NAME.fullmatch(name) or _OTHER_NAME.fullmatch(name)) for name in names]
        common = [bool(language and len(language.language or "") == 2) for language in found]
        likely = [bool(is_sure or language) for is_sure, language in zip(sure, found, strict=True)]
        if (
            len({language.language for language in found if language}) == 1
            and all(found)
            and len(set(names)) < len(names)
        ):
            return False
        return sum(likely) >= min(2, len(names)) and (any(sure) or any(common) or not (self.langs or self.known))


def _position(source: Source, column: str) -> int:
    names = [name.strip() for name in source.fields]
    for form in (str.strip, str.casefold):
        if len(found := [i for i, name in enumerate(names) if form(name) == form(column)]) == 1:
            return found[0]
    if column.isdecimal() and 1 <= int(column) <= len(source.schema):
        return int(column) - 1
    raise InputError(f"{source}: no single column is {column!r}; {_listing(source)}")


def _listing(source: Source) -> str:
    if source.fields:
        return "its columns are " + ", ".join(repr(name) for name in source.fields)
    return f"it has {len(source.schema)} column{'s' * (len(source.schema) != 1)} and no header"


def _picked(source: Source, request: Request) -> dict[int, TextColumn]:
    chosen = {}
    for given, what in ((request.lang_columns, "--lang-columns"), (request.langs, "--langs")):
        if given and len(given) != len(request.columns) and not all("=" in item for item in request.columns):
            raise InputError(f"--columns names {len(request.columns)} columns but {what} names {len(given)}")
    for number, item in enumerate(request.columns):
        lang, _, column = item.rpartition("=")
        position = _position(source, column)
        if position in chosen:
            raise InputError(f"--columns names the column {column!r} twice")
        own = source.schema[position].name
        if request.lang_columns and not lang:
            by = request.lang_columns[number]
            chosen[position] = TextColumn(
                own, None, by if by in source.partitions else source.schema[_position(source, by)].name
            )
            continue
        if not lang and not request.langs and not (request.label(own) or languages.recognise(own)):
            by_order = request.known or ("src", "tgt")
            if len(by_order) != len(request.columns):
                raise InputError(
                    f"{source}: the language of column {column!r} is not known; say --columns LANG={column}"
                )
            lang = by_order[number]
        lang = lang or (
            request.langs[number] if request.langs else request.label(own) or languages.short_labels([own])[0]
        )
        chosen[position] = TextColumn(lang if column.isdecimal() else own, lang)
    return chosen


def _by_name(source: Source, request: Request, candidates: list[int]) -> dict[int, str]:
    names = [source.fields[i].strip() for i in candidates]
    if not request.langs and not request.known:
        found = [i for i, name in enumerate(names) if languages.recognise(name)]
        labels = languages.short_labels([names[i] for i in found])
        return {candidates[i]: label for i, label in zip(found, labels, strict=True)}
    chosen: dict[int, str] = {}
    for lang in request.langs or request.known:
        found = languages.matches(lang, names)
        if len(found) > 1:
            both = " and ".join(repr(names[i]) for i in found)
            raise InputError(f"{source}: the columns {both} both match {lang!r}; pick one with --columns {lang}=NAME")
        if found and candidates[found[0]] in chosen:
            if request.langs:
                raise InputError(f"{source}: the column {names[found[0]]!r} matches two of the languages asked for")
            lang = languages.choose(names[found[0]], request.known) or chosen[candidates[found[0]]]
        if found:
            chosen[candidates[found[0]]] = lang
    return chosen


def _pair_in_name(source: Source) -> list[str]:
    """`train.en-fr.tsv`."""
    for pair in re.findall(r"(?<![^._])([a-z]{2,3})-([a-z]{2,3})(?![^._])", source.streams[0].name):
        if pair[0] != pair[1] and all(len(code) == 2 and languages.recognise(code) for code in pair):
            return list(pair)
    return []


def _by_order(source: Source, request: Request, candidates: list[int]) -> dict[int, str]:
    if source.fields:
        names = {i: source.fields[i].strip() for i in candidates}
        if any(languages.recognise(name) for name in names.values()):
            wanted = ", ".join(request.langs or request.known)
            need = f"at least {request.least} of {wanted}" if wanted else f"{request.least} languages"
            raise InputError(f"{source}: needs columns for {need}, but {_listing(source)}")
        candidates = [i for i in candidates if _TEXT_NAME.fullmatch(names[i])] or [
            i for i in candidates if not _OTHER_NAME.fullmatch(names[i])
        ]
        sides = [names[i].lower()[:3] for i in candidates]
        if len(sides) == 2 and sides[0] in ("tar", "tgt", "trg") and sides[1] in ("sou", "src"):
            candidates.reverse()
    in_name = _pair_in_name(source) if len(candidates) == 2 else []
    in_name = [request.label(code) or code for code in in_name]
    # With no name for them anywhere, a pair still needs two labels.
    langs = request.langs or in_name or request.known or (("src", "tgt") if len(candidates) == 2 else ())
    if len(candidates) < request.least:
        raise InputError(f"{source}: needs {request.least} columns of text (or aligned files), but {_listing(source)}")
    if len(langs) != len(candidates):
        raise InputError(
            f"{source}: which column holds which language is ambiguous: {_listing(source)}; "
            "name the languages with --langs, or pick columns, as in --columns fr=3,en=4"
        )
    return dict(zip(candidates, langs, strict=True))


def choose_texts(source: Source, request: Request, ignore: Sequence[int] = ()) -> Source:
    """The source with its text columns decided and named. Columns in `ignore` are known not to be text."""
    if request.columns:
        chosen = _picked(source, request)
    elif request.lang_columns:
        raise InputError("--lang-columns needs --columns, to say which text each of them describes")
    else:
        candidates = [
            i for i, column in enumerate(source.schema) if holds_text(column.type) and column.name not in PLACE.names
        ]
        candidates = [i for i in candidates if i not in ignore]
        langs = _by_name(source, request, candidates) if source.fields else {}
        if len(langs) < request.least:
            langs = _by_order(source, request, candidates)
        chosen = {position: TextColumn(lang, lang) for position, lang in langs.items()}
    return with_texts(source, chosen, request)


def with_texts(source: Source, chosen: dict[int, TextColumn], request: Request) -> Source:
    columns = list(source.schema)
    for position, text in chosen.items():
        if not holds_text(columns[position].type):
            raise InputError(
                f"{source}: the column {columns[position].name!r} holds {columns[position].type}, not text"
            )
        columns[position] = pa.field(text.name, pa.string())
    # Spark and DuckDB do not tell names apart by case.
    names = [name.casefold() for name in (*(column.name for column in columns), *source.partitions)]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{source}: two columns would be named {twice[0]!r}; pick the text columns with --columns")
    if len(chosen) < request.least:
        raise InputError(f"{source}: needs {request.least} columns of text, but {len(chosen)} was picked")
    return replace(source, schema=pa.schema(columns), texts=tuple(chosen.values()))
