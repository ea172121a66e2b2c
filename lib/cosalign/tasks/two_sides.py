"""Reading two inputs that are each in one language, as `mine` and `align` take them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from cosalign.core.text.pairs import Langs
from cosalign.errors import InputError
from cosalign.formats.corpus.records import Source, text_columns
from cosalign.formats.corpus.request import Request
from cosalign.model.fitted import FittedModel


def side_requests(request: Request, known: Sequence[str]) -> list[Request]:
    if len(request.langs) not in (0, 2) or len(request.columns) > 2:
        raise InputError("--langs names two languages, and --columns one column for both sides or one for each")
    columns = request.columns * 2 if len(request.columns) == 1 else request.columns
    request = replace(request, known=tuple(known), least=1)
    return [replace(request, langs=request.langs[n : n + 1], columns=columns[n : n + 1]) for n in range(2)]


def unnamed_side(path: str) -> InputError:
    return InputError(f"{path}: its name does not give its language; name both with --langs, as in --langs de,en")


def side_language(path: str, labels: Iterable[str], model: FittedModel | None) -> str:
    langs = {model.spec.language(label) if model else label for label in labels}
    if len(langs) > 1:
        raise InputError(f"{path}: has text in {' and '.join(sorted(langs))}; say which two are meant with --langs")
    return langs.pop()


def check_two_languages(langs: Sequence[str]) -> Langs:
    if langs[0] == langs[1]:
        raise InputError(f"both sides are read as {langs[0]}; name their two languages with --langs")
    return langs[0], langs[1]


def check_columns(sources: Sequence[Source], *columns: str | None) -> None:
    for source in sources:
        for column in filter(None, columns):
            if column not in source.columns.names:
                raise InputError(
                    f"{source}: has no column {column!r}; its columns are {', '.join(source.schema.names)}"
                )


def own_id_column(sources: Sequence[Source]) -> str | None:
    """That of `id<TAB>text`, if all the sources have one."""
    names = {source.schema.names[0] if source.form == "tsv" and not source.fields else None for source in sources}
    name = names.pop() if len(names) == 1 else None
    return name if name in ("id", "input_id") and all(text.name != name for text in text_columns(sources)) else None
