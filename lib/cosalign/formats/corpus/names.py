"""What a file's name says of its languages."""

from __future__ import annotations

import re
from dataclasses import dataclass

from cosalign.formats import languages
from cosalign.formats.corpus.request import Request
from cosalign.formats.text.streams import Stream

_PLAIN_SUFFIXES = re.compile(r"(?i)(\.(txt|tok|lc|tc|raw|bpe|spm|sgm|sgml))+$")
_TABLE_SUFFIX = re.compile(r"(?i)\.(tsv|csv|jsonl?|ndjson|parquet|tmx|xlf|xliff|xml|arrow|xlsx|ods)$")
_PAIR = re.compile(r"[a-z]{2,3}-[a-z]{2,3}")


@dataclass(frozen=True)
class NamedLanguage:
    stem: str  # the path without the language: equal for files that are aligned
    lang: str
    is_suffix: bool  # as in `corpus.fr`, which leaves no doubt that the file is plain text


def _inner_language(part: str, request: Request) -> str | None:
    """Most short words are the code of some language, so only a well-known code counts away from the end."""
    if label := request.label(part):
        return label
    language = languages.recognise(part, names=False)
    return part if language and (language.script or len(language.language or "") == 2) else None


def named_language(stream: Stream, request: Request) -> NamedLanguage | None:
    """Of a name such as `train.en-fr.fr`, `corpus.fr.txt`, `eng_Latn.devtest` or `train_fr.txt`."""
    name = _PLAIN_SUFFIXES.sub("", stream.name)
    if stream.segments:
        name = re.sub(r"-(src|ref)(?=\.|$)", "", name)
    folder = stream.label.rpartition("/")[0]
    stem, _, suffix = name.rpartition(".")
    # `corpus.en-fr.txt` names a pair, although it would also parse as English of France.
    if _PAIR.fullmatch(suffix) and suffix not in (*request.langs, *request.known):
        return None
    lang = request.label(suffix)
    if not lang and (stem or len(suffix) == 2) and languages.recognise(suffix, names=False):
        lang = suffix
    if lang:
        return NamedLanguage(f"{folder}/{stem}", lang, is_suffix=True)
    if _TABLE_SUFFIX.search(name) or stream.sheet is not None:
        return None
    name = re.sub(r"(?<![^._])[a-z]{2}-[a-z]{2}(?![^._])", "", name)
    for pattern in (r"[^.]+", r"[^._ -]+"):
        parts = [(part, lang) for part in re.finditer(pattern, name) if (lang := _inner_language(part[0], request))]
        parts = [(part, lang) for part, lang in parts if request.label(lang)] or parts
        if len(parts) == 1:
            part, lang = parts[0]
            return NamedLanguage(f"{folder}/{name[: part.start()]}*{name[part.end() :]}", lang, is_suffix=False)
    return None


def named_pair(stream: Stream, request: Request) -> list[str]:
    """The two languages of a name such as `train.en-fr.tsv`; else none."""
    for pair in re.findall(r"(?<![^._])([a-z]{2})-([a-z]{2})(?![^._])", stream.name):
        if pair[0] != pair[1] and all(map(languages.recognise, pair)):
            return [request.label(code) or code for code in pair]
    return []


def is_table_name(name: str) -> bool:
    return bool(_TABLE_SUFFIX.search(name))


def name_without_language(path: str, lang: str) -> str:
    """What a document's path has in common with its translation's: no suffix, and no part that names its language."""
    path = re.sub(r"(?i)(\.(txt|md|html?|xhtml|srt|vtt|tsv|csv|jsonl|parquet|gz|bz2|xz|zst))+$", "", path)
    parts = re.split(r"[./ ?&=]", path)
    # `en_US` is one label; `report_en` is two parts.
    pieces = [piece for part in parts if not languages.matches(lang, [part]) for piece in re.split(r"[_-]", part)]
    return " ".join(piece.casefold() for piece in pieces if piece and not languages.matches(lang, [piece]))
