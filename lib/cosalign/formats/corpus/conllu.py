"""CoNLL-U, kept line for line so that tagging changes the UPOS column and no other byte."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cosalign.errors import InputError
from cosalign.formats.text.lines import MAX_LINE_BYTES, long_line
from cosalign.formats.text.streams import Stream

MAX_SENTENCE_WORDS = 10_000  # in a sentence
_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL")
_ROW = re.compile(r"\ufeff?\d+([-.]\d+)?\t")


@dataclass
class Sentence:
    lines: list[str] = field(default_factory=list)  # with their ends; comments and the blank line too
    places: list[int] = field(default_factory=list)  # of the words among the lines
    forms: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)

    def column(self, name: str) -> list[str]:
        """A value for each word."""
        number = _COLUMNS.index(name)
        return [self.lines[place].split("\t")[number] for place in self.places]

    def tagged(self, tags: Sequence[str]) -> str:
        lines = list(self.lines)
        for place, tag in zip(self.places, tags, strict=True):
            cells = lines[place].split("\t", 4)
            lines[place] = "\t".join([*cells[:3], tag, cells[4]])
        return "".join(lines)

    @classmethod
    def of_text(cls, number: int, text: str, forms: Sequence[str]) -> Sentence:
        rows = [f"{n}\t{form}\t_\t_\t_\t_\t_\t_\t_\t_\n" for n, form in enumerate(forms, 1)]
        lines = [f"# sent_id = {number}\n", f"# text = {' '.join(text.split())}\n", *rows, "\n"]
        return cls(lines, list(range(2, 2 + len(rows))), list(forms))


def ended_lines(stream: Stream) -> Iterator[bytes]:
    """Each line with its ending, and the first with its byte-order mark if that is UTF-8's."""
    rest = codecs.BOM_UTF8 if stream.mark == len(codecs.BOM_UTF8) else b""
    count = 0
    for block in stream.blocks():
        *lines, rest = (rest + block).split(b"\n")
        count += len(lines)
        if len(rest) > MAX_LINE_BYTES:
            raise long_line(stream, count + 1)
        yield from (line + b"\n" for line in lines)
    if rest:
        yield rest


def is_conllu(stream: Stream) -> bool:
    if stream.name.lower().endswith((".conllu", ".conll")):
        return True
    lines = next(stream.blocks(), b"").decode(errors="replace").split("\n")
    return any(_ROW.match(line) and line.count("\t") == 9 for line in lines[:200])


def parse(lines: Iterable[bytes], name: object, first: int = 0) -> Iterator[Sentence]:
    sentence = Sentence()
    for number, raw in enumerate(lines, first + 1):
        try:
            line = raw.decode()
        except UnicodeDecodeError:
            raise InputError(f"{name}:{number}: not UTF-8; name the encoding with --encoding") from None
        bare = line.lstrip("\ufeff")
        cells = bare.split("\t")
        # Files joined with `cat` may lack the blank line between them.
        if sentence.forms and (cells[0] == "1" or bare.startswith("#")):
            yield sentence
            sentence = Sentence()
        sentence.lines.append(line)
        if len(sentence.lines) > MAX_SENTENCE_WORDS:
            raise InputError(f"{name}:{number}: a sentence of over {MAX_SENTENCE_WORDS:,} lines")
        if not bare.strip():
            yield sentence
            sentence = Sentence()
        elif not bare.startswith("#"):
            if len(cells) < 10 or "".join(cells[10:]).strip() or not _ROW.match(bare) or "\0" in bare:
                raise InputError(f"{name}:{number}: not CoNLL-U, whose rows are an ID and nine more fields, with tabs")
            if cells[0].isdecimal():
                sentence.places.append(len(sentence.lines) - 1)
                sentence.forms.append(cells[1])
                sentence.tags.append(cells[3])
    if sentence.lines:
        yield sentence


def read_treebank(streams: Sequence[Stream]) -> list[Sentence]:
    sentences = []
    for stream in streams:
        treebank = [sentence for sentence in parse(ended_lines(stream), stream) if sentence.forms]
        if all(tag == "_" for sentence in treebank for tag in sentence.tags):
            raise InputError(f"{stream}: has no word with a UPOS tag")
        sentences += treebank
    return sentences
