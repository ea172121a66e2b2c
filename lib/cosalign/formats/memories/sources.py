"""Which format a memory or a bilingual document has, and which of its languages and properties become columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.columns import with_texts
from cosalign.formats.corpus.jsonl import EXTRA
from cosalign.formats.corpus.names import named_language
from cosalign.formats.corpus.records import Batch, Source, TextColumn
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.sample import EmptyInput
from cosalign.formats.memories.po import read_po
from cosalign.formats.memories.tmx import read_tmx
from cosalign.formats.memories.units import UNNAMED, Units, unit_batch, unit_columns
from cosalign.formats.memories.wmt import read_wmt
from cosalign.formats.memories.xliff import read_xliff
from cosalign.formats.memories.xml_trees import TreeReader, local_name
from cosalign.formats.text.streams import Stream

_READERS = {"tmx": read_tmx, "xliff": read_xliff, "po": read_po, "wmt": read_wmt}
_FORM_BY_ROOT = {"tmx": "tmx", "xliff": "xliff", "dataset": "wmt"}
UNIT_FORMS = tuple(_READERS)
_MOST_PROPERTY_COLUMNS = 50
_ALIGNERS_SCORES = ("margin", "score_aligner", "score_bicleaner")

_TagSets = Sequence[tuple[str, ...]]  # the distinct lists of tags that units have


def xml_form(stream: Stream) -> str:
    root = local_name(TreeReader(stream, ()).root_name())
    if root not in _FORM_BY_ROOT:
        raise InputError(f"{stream}: is XML, but not TMX, XLIFF or a WMT test set: it starts with <{root}>")
    return _FORM_BY_ROOT[root]


def read_units(source: Source) -> Iterator[Batch]:
    return (unit_batch(source, units) for units in _READERS[source.form](source.streams[0]))


def _is_crawled(source: Source) -> bool:
    """By the properties that `align`, `mine` and Bitextor, which made ParaCrawl, give to a unit."""
    documents = {f"{text.name}_{name}" for text in source.texts for name in ("document", "source_document")}
    return any(name in documents or name.startswith(_ALIGNERS_SCORES) for name in source.schema.names)


def are_translators_files(sources: Iterable[Source]) -> bool:
    """In these, a tag on one side only is a fault and a middling score is none. In a crawl it is the reverse."""
    return all(source.form in ("tmx", "xliff", "po") and not _is_crawled(source) for source in sources)


def _tags(tag_sets: _TagSets) -> list[str]:
    """Each once, in its first spelling."""
    spellings: dict[str, str] = {}
    for tags in tag_sets:
        for tag in tags:
            spellings.setdefault(tag.casefold(), tag)
    return list(spellings.values())


def _own_labels(tag_sets: _TagSets) -> list[str]:
    """Regions are kept only where one unit has two of the same language, and so is `no` beside `nb`."""
    named = [list(dict.fromkeys(tag.lower() for tag in tags if tag != UNNAMED)) for tags in tag_sets]
    label_sets = list(map(languages.short_labels, named))
    found = dict.fromkeys(label for labels in label_sets for label in labels)
    labels: list[str] = []
    for label in found:
        is_vague = any(other.startswith(f"{label}-") for other in found)
        twins = {labels[position] for position in languages.matches(label, labels)}
        if not is_vague and (not twins or any(label in others and twins & set(others) for others in label_sets)):
            labels.append(label)
    return labels


def _asked(stream: Stream, request: Request, tag_sets: _TagSets) -> dict[str, str]:
    """The tag to look for, by language."""
    tags = _tags(tag_sets)
    if request.columns:
        items = [item.rpartition("=") for item in request.columns]
        wanted = {lang or tag: tag for lang, _, tag in items}
    else:
        wanted = {lang: lang for lang in request.expected or _own_labels(tag_sets)}
    absent = [lang for lang, tag in wanted.items() if not languages.matches(tag, tags)]
    if UNNAMED in tags and len(tags) == 2:
        # The file leaves one of its languages to --langs, or to its own name.
        named = named_language(replace(stream, label=stream.label.rpartition(".")[0]), request)
        if request.langs and len(absent) == 1:
            wanted[absent[0]] = UNNAMED
        elif named and not request.columns and not languages.matches(named.lang, tags):
            wanted[named.lang] = UNNAMED
    return {lang: tag for lang, tag in wanted.items() if languages.matches(tag, tags)}


def _check_languages(stream: Stream, request: Request, asked: Mapping[str, str], tag_sets: _TagSets) -> None:
    tags = _tags(tag_sets)
    listing = f"its languages are {', '.join('one that it does not name' if tag == UNNAMED else tag for tag in tags)}"
    if len(asked) < (least := max(request.least, min(2, len(request.langs)))):
        cure = "; name both with --langs" if UNNAMED in tags else ""
        raise InputError(f"{stream}: needs {least} of the languages asked for, but {listing}{cure}")
    for lang, tag in asked.items():
        if all(len(languages.matches(tag, tags)) != 1 for tags in tag_sets):
            example = tags[languages.matches(tag, tags)[0]]
            raise InputError(f"{stream}: {lang!r} is ambiguous: {listing}; pick one, as in --langs {example}")
    has_full_unit = any(all(languages.matches(tag, tags) for tag in asked.values()) for tags in tag_sets)
    if not has_full_unit and not request.every_column:
        raise InputError(f"{stream}: no unit has all of {', '.join(asked)}: {listing}; name a pair with --langs")


def units_source(form: str, stream: Stream, request: Request, partitions: Mapping[str, str | None]) -> Source:
    """Decided from the file's start, and from as much more as it takes to find the languages."""
    blocks = _READERS[form](stream)
    sample: list[Units] = list(islice(blocks, 2))
    if not sample:
        raise EmptyInput(f"{stream}: has no translation units")
    is_whole = len(sample) == 1
    tag_sets = list(dict.fromkeys(tags for units in sample for tags in units.tag_sets()))
    needed = len(request.columns or request.langs) or min(2, len(request.known) or 2)
    while len(asked := _asked(stream, request, tag_sets)) < needed and (units := next(blocks, None)):
        tag_sets = list(dict.fromkeys([*tag_sets, *units.tag_sets()]))
        sample[2:] = [units]
    _check_languages(stream, request, asked, tag_sets)
    found = dict.fromkeys(name for units in sample for name in unit_columns(units, asked)[0] if name not in asked)
    properties = [name for name in found if name not in partitions][:_MOST_PROPERTY_COLUMNS]
    if form != "wmt" and (not is_whole or len(properties) < len(found)):
        properties.append(EXTRA)
    schema = pa.schema(dict.fromkeys([*asked, *properties], pa.string()))
    source = Source(form, (stream,), tuple(asked.values()), schema, partitions=partitions)
    return with_texts(source, {i: TextColumn(lang, lang) for i, lang in enumerate(asked)}, request)
