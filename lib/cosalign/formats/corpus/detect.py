"""The one place that decides a file's format, header and columns, and says what it decided."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus import jsonl
from cosalign.formats.corpus.columns import Request, choose_texts, with_texts
from cosalign.formats.corpus.delimited import csv_records
from cosalign.formats.corpus.parquet import flatten, open_parquet, plain_type
from cosalign.formats.corpus.records import PLACE, Source, TextColumn
from cosalign.formats.corpus.tmx import read_units
from cosalign.formats.text.cells import is_spreadsheet_quoted
from cosalign.formats.text.lines import decode_lines, read_lines
from cosalign.formats.text.streams import Stream, as_text

FORMS = ("text", "tsv", "csv", "pipes", "jsonl", "parquet", "tmx")
_SAMPLE_LINES = 200
_TITLE_ROWS = 10

Rows = list[tuple[int, list[str]]]  # (lines above it, cells)


class EmptyInput(InputError):
    """A file with no rows, which among other files is no fault."""


def suffix_language(stream: Stream, request: Request) -> tuple[str, str] | None:
    """(stem, language) of a name such as `train.en-fr.fr`, `corpus.fr.txt` or `corpus.fr.tok`."""
    name = re.sub(r"(?i)(\.(txt|tok|lc|tc|raw|bpe|spm))+$", "", stream.name)
    stem, _, suffix = name.rpartition(".")
    lang = request.label(suffix)
    # `corpus.en-fr.txt` names a pair, although it would also parse as English of France.
    if re.fullmatch(r"[a-z]{2,3}-[a-z]{2,3}", suffix) and suffix not in (*request.langs, *request.known):
        return None
    if not lang and (stem or len(suffix) == 2) and languages.recognise(suffix, names=False):
        lang = suffix
    return (f"{stream.label.rpartition('/')[0]}/{stem}", lang) if lang else None


class Sample:
    """The start of a text file."""

    def __init__(self, stream: Stream, encoding: str | None) -> None:
        self.stream = as_text(stream, encoding)
        blocks = read_lines(self.stream, size=1 << 18)
        self.raw = next(blocks, pa.array([], pa.binary()))
        following = next(blocks, None)
        if following is not None:
            self.raw = pa.concat_arrays([self.raw, following])
        self.whole = following is None or next(blocks, None) is None
        text, invalid, nul = decode_lines(self.raw)
        self.all_lines: list[str] = text.to_pylist()
        self.lines = [line for line in self.all_lines if line.strip()][:_SAMPLE_LINES]
        if not self.lines:
            if self.whole:
                raise EmptyInput(f"{stream}: is empty")
            self.lines = list(islice(self._later_lines(), _SAMPLE_LINES))
        beyond_ascii = sum(not line.isascii() for line in self.all_lines)
        if invalid.sum() > max(beyond_ascii / 2, len(self.all_lines) / 20, min(10, len(self.lines) / 2)):
            raise InputError(
                f"{stream}:{invalid.argmax() + 1}: not {self.stream.encoding.upper()} text; "
                "name its encoding, as in --encoding cp1252"
            )
        if nul.sum() > len(self.lines) / 2:
            raise InputError(
                f"{stream}:{nul.argmax() + 1}: not text, or UTF-16 with no mark (then say --encoding utf-16-le)"
            )

    def _later_lines(self) -> filter[str]:
        return filter(
            str.strip, (line for lines in read_lines(self.stream) for line in decode_lines(lines)[0].to_pylist())
        )

    def mostly(self, pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in self.lines) * 2 >= max(1, len(self.lines))

    def rows(self, form: str, delimiter: str) -> Rows:
        if form == "csv":
            records = csv_records((line.encode() for line in self.all_lines), delimiter)
            rows = ((number, cells) for number, cells, _ in records if cells)
        else:
            rows = ((number, line.split(delimiter)) for number, line in enumerate(self.all_lines))
        return list(islice((row for row in rows if "".join(row[1]).strip()), _SAMPLE_LINES))

    def has_ids(self) -> bool:
        return self.mostly(r"^[^\s]*\d[^\s]*\t[^\t]*$")


def _header(rows: Rows, request: Request) -> tuple[int, list[str]] | None:
    """The header, below any title: rows with fewer filled cells than the data."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    for (number, cells), count in zip(rows[:_TITLE_ROWS], filled, strict=False):
        is_title = count == 1 < max(filled) or cells[0].startswith(("#", "sep="))
        if request.is_header(cells) and not (count == 1 < sorted(filled)[len(filled) // 2]):
            return number, cells
        if not is_title:
            break
    return None


def _csv_delimiter(sample: Sample, request: Request) -> tuple[str, bool]:
    """The delimiter, and whether it reveals a header."""

    def merit(delimiter: str) -> tuple[bool, int]:
        rows = sample.rows("csv", delimiter)
        header = _header(rows, request)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        return bool(header and len(header[1]) > 1), max(widths.values(), default=0)

    best = max(",;\t|", key=merit)
    return best, merit(best)[0]


def _text_form(sample: Sample, request: Request) -> str:
    suffix = sample.stream.name.lower().rpartition(".")[2]
    if re.match(r"\s*<(\?xml|tmx|!DOCTYPE tmx|!--)", sample.lines[0]) or suffix == "tmx":
        return "tmx"
    if sum(jsonl.parse_object(line) is not None for line in sample.lines) * 2 >= len(sample.lines):
        return "jsonl"
    if suffix in ("json", "jsonl", "ndjson"):
        raise InputError(
            f"{sample.stream}: not JSON Lines, which has one object on each line; `jq -c '.[]'` converts a list"
        )
    if suffix_language(sample.stream, request):
        return "tsv" if sample.has_ids() else "text"
    if suffix == "csv":
        return "csv"
    if sample.mostly("\t") or ((header := _header(sample.rows("tsv", "\t"), request)) and len(header[1]) > 1):
        header = _header([(n, [cell.strip('"') for cell in cells]) for n, cells in sample.rows("tsv", "\t")], request)
        # Quotes are text in TSV, but a program that quoted the header has quoted the rest too.
        quoted = is_spreadsheet_quoted(cell for line in sample.all_lines for cell in line.split("\t"))
        return "csv" if quoted or (header and '"' in sample.all_lines[header[0]]) else "tsv"
    if sample.mostly(r"\|\|\|"):
        return "pipes"
    if _csv_delimiter(sample, request)[1]:
        return "csv"
    return "tsv" if suffix == "tsv" else "text"


def _names(fields: Sequence[str]) -> list[str]:
    names: list[str] = []
    for number, name in enumerate(fields, 1):
        name = name.strip() or f"column_{number}"
        names.append(f"{name}_{number}" if name.casefold() in map(str.casefold, names) else name)
    return names


def _table(sample: Sample, form: str, request: Request, partitions: dict[str, str | None]) -> Source:
    delimiter = _csv_delimiter(sample, request)[0] if form == "csv" else {"tsv": "\t", "pipes": "|||"}[form]
    rows = sample.rows(form, delimiter)
    if not rows and sample.whole:
        raise EmptyInput(f"{sample.stream}: has no readable rows")
    header = _header(rows, request)
    if header and len(rows) == 1 + rows.index(header) and sample.whole and not any(sample.all_lines[header[0] + 1 :]):
        raise EmptyInput(f"{sample.stream}: has a header and no rows")
    widths = Counter(len(cells) for _, cells in rows or [(0, line.split(delimiter)) for line in sample.lines])
    if not header and len(request.langs) > 1 and widths[len(request.langs)] == max(widths.values(), default=0):
        widths[len(request.langs)] += 1
    fields = header[1] if header else [""] * max(widths, key=lambda width: widths[width], default=1)
    # These two names are ours, and here they would hold text.
    names = [f"input_{name}" if name in PLACE.names else name for name in _names(fields)]
    ignore = [i for i in range(len(fields)) if rows and not any(cells[i:] and cells[i].strip() for _, cells in rows)]
    if not header and len(fields) == 2 and request.least == 1 and len(request.langs) < 2 and sample.has_ids():
        names[0] = "id"
        ignore = [0]
        if not request.langs and (named := suffix_language(sample.stream, request)):
            request = replace(request, langs=(named[1],))
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    skip = header[0] + 1 if header else 0
    source = Source(form, (sample.stream,), tuple(fields) if header else (), schema, (), skip, delimiter, partitions)
    return choose_texts(source, request, ignore)


def _tmx(stream: Stream, request: Request, partitions: dict[str, str | None]) -> Source:
    units = [unit for block in islice(read_units(stream, 1 << 18), 4) for unit in block]
    if not units:
        raise EmptyInput(f"{stream}: has no translation units")
    codes = [code for code in dict.fromkeys(code for unit in units for code in unit.segments) if code]
    listing = f"its languages are {', '.join(codes) or 'not named'}"
    if request.columns:
        pairs = [item.rpartition("=") for item in request.columns]
        asked = {lang or code: code for lang, _, code in pairs}
    elif request.langs or request.known:
        asked = {lang: lang for lang in request.langs or request.known}
    else:
        # Regions are kept only where one unit has two of the same language.
        labels = [label for unit in units for label in languages.short_labels([code for code in unit.segments if code])]
        asked = {label: label for label in labels if not any(other.startswith(f"{label}-") for other in labels)}
    asked = {lang: code for lang, code in asked.items() if languages.matches(code, codes)}
    if len(asked) < request.least:
        raise InputError(f"{stream}: needs {request.least} of the languages asked for, but {listing}")
    for lang, code in asked.items():
        counts = [len(languages.matches(code, list(unit.segments))) for unit in units]
        if sum(count > 1 for count in counts) > counts.count(1):
            raise InputError(f"{stream}: {lang!r} is ambiguous: {listing}; pick one, as in --langs en-US")
    schema = pa.schema(dict.fromkeys(asked, pa.string()))
    source = Source("tmx", (stream,), tuple(asked.values()), schema, partitions=partitions)
    return with_texts(source, {i: TextColumn(lang, lang) for i, lang in enumerate(asked)}, request)


def _parquet(stream: Stream, request: Request, partitions: dict[str, str | None]) -> Source:
    with open_parquet(stream) as file:
        schema = flatten(file.schema_arrow.empty_table()).schema
        if not file.metadata.num_rows:
            raise EmptyInput(f"{stream}: has no rows")
    ours = all(column in [field.with_nullable(True).remove_metadata() for field in schema] for column in PLACE)
    names = [f"input_{name}" if name in PLACE.names and not ours else name for name in _names(schema.names)]
    columns = pa.schema(zip(names, map(plain_type, schema.types), strict=True))
    partitions = {name: value for name, value in partitions.items() if name not in names}
    return choose_texts(Source("parquet", (stream,), tuple(schema.names), columns, partitions=partitions), request)


def plain_text(streams: Sequence[Stream], langs: Sequence[str], partitions: dict[str, str | None]) -> Source:
    if len(set(langs)) != len(langs):
        raise InputError(f"{' and '.join(map(str, streams))}: two aligned files are in the same language")
    schema = pa.schema(dict.fromkeys(langs, pa.string()))
    texts = tuple(TextColumn(lang, lang) for lang in langs)
    return Source("text", tuple(streams), (), schema, texts, partitions=partitions)


def detect(stream: Stream, request: Request, partitions: dict[str, str | None]) -> Source | Stream:
    """How to read one file. Plain text comes back as a stream, since its meaning depends on the files beside it."""
    if request.form == "parquet" or (not request.form and re.match(rb"PAR1[\x15\x19]", stream.head(5))):
        return _parquet(stream, request, partitions)
    text = as_text(stream, request.encoding)
    # A translation memory may be one very long line.
    start = next(text.blocks(size=4096), b"")
    if request.form == "tmx" or (not request.form and re.match(rb"\s*<(\?xml|tmx|!DOCTYPE tmx)", start)):
        return _tmx(text, request, partitions)
    sample = Sample(stream, request.encoding)
    if not sample.lines:
        raise EmptyInput(f"{stream}: is empty")
    form = request.form or _text_form(sample, request)
    if form == "text":
        return sample.stream
    if form == "tmx":
        return _tmx(text, request, partitions)
    if form == "jsonl":
        schema = jsonl.infer_schema(filter(None, map(jsonl.parse_object, sample.all_lines)), sample.whole)
        names = [f"input_{name}" if name in PLACE.names else name for name in _names(schema.names)]
        columns = pa.schema(zip(names, schema.types, strict=True))
        source = Source(form, (sample.stream,), tuple(schema.names), columns, partitions=partitions)
        return choose_texts(source, request, [] if sample.whole else [len(names) - 1])
    return _table(sample, form, request, partitions)


def describe(source: Source) -> str:
    stream = source.streams[0]
    facts = ["aligned files" if len(source.streams) > 1 else {"pipes": "|||"}.get(source.form, source.form)]
    if source.form == "csv":
        facts[0] += f" split at {source.delimiter!r}"
    facts += [stream.compression] if stream.compression else []
    facts += [stream.encoding] if source.form != "parquet" else []
    facts += ["CR line ends"] if stream.cr_lines else []
    if source.form in ("tsv", "csv", "pipes"):
        facts.append(f"header on line {source.skip}" if source.fields else "no header")
    places = []
    for text in source.texts:
        position = source.schema.names.index(text.name)
        where = source.streams[position].name if source.form == "text" else f"column {position + 1}"
        where = repr(source.fields[position]) if source.fields else where
        places.append(f"{text.lang or f'the language in {text.lang_column!r}'} from {where}")
    return f"{', '.join(facts)}; {', '.join(places)}"
