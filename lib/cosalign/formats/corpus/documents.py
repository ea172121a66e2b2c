"""Documents, split into sentences: from files of text or HTML, or from the rows of a table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.detect import refuse_other_forms
from cosalign.formats.corpus.files import InputFile
from cosalign.formats.corpus.names import name_without_language
from cosalign.formats.corpus.records import PLACE, REASON, Batch
from cosalign.formats.text.sentences import Sentence, given_sentences, html_paragraphs, split_sentences, text_paragraphs
from cosalign.formats.text.streams import HTML_START, Stream, as_text

# A row for each document. The lists have an item for each of its sentences.
DOCUMENTS = pa.schema(
    {
        "name": pa.string(),  # its path or id
        "key": pa.string(),  # what its name has in common with its translation's
        "source_file": pa.string(),
        "texts": pa.list_(pa.string()),
        "lines": pa.list_(pa.int64()),
        "ends_paragraph": pa.list_(pa.bool_()),
        "faults": pa.list_(pa.string()),  # why a sentence cannot be aligned; else null
    }
)
LONGEST_DOCUMENT = 512 << 20  # bytes
_HTML_NAME = re.compile(r"(?i)\.x?html?$")
_NO_TEXT_NAME = re.compile(r"(?i)\.(css|js|png|jpe?g|gif|webp|svg|ico|woff2?|ttf|pdf|docx?|odt|rtf|epub|mp[34])$")
_UNDECODED = re.compile("[\udc80-\udcff]+")


def is_no_text(name: str) -> bool:
    return bool(_NO_TEXT_NAME.search(name))


def _undecoded_as(text: str, stand_in: str) -> str:
    """Most text is printable, which is far quicker to see than the pattern."""
    return text if text.isprintable() else _UNDECODED.sub(stand_in, text)


def _fault(text: str) -> str | None:
    if not text.strip():
        return "empty"
    if "\0" in text:
        return "nul_byte"
    return "invalid_encoding" if not text.isprintable() and _UNDECODED.search(text) else None


@dataclass(frozen=True)
class DocumentReader:
    lang: str
    segmented: bool = False
    encoding: str | None = None

    def sentences(self, text: str, is_html: bool = False) -> list[Sentence]:
        is_html = is_html or bool(re.match(HTML_START, text[:1000].encode(errors="replace")))
        if self.segmented and not is_html:
            return given_sentences(text)
        # The libraries take only valid text, so a private character stands for undecoded bytes meanwhile.
        text = _undecoded_as(text, "\U0010fffd")
        paragraphs = html_paragraphs(text) if is_html else text_paragraphs(text)
        language = languages.recognise(self.lang)
        code = language.language if language and language.language else "en"
        sentences = (Sentence(*one) for one in paragraphs) if self.segmented else split_sentences(paragraphs, code)
        return [Sentence(one.line, one.text.replace("\U0010fffd", "\udcff"), one.ends_paragraph) for one in sentences]

    def document(
        self, name: str, key: str, file: str, sentences: Sequence[Sentence], fault: str | None = None
    ) -> dict[str, Any]:
        """With no sentence, it has one blank, so that it is counted and rejected."""
        sentences = sentences or [Sentence(1, "")]
        return {
            "name": name,
            "key": name_without_language(key, self.lang),
            "source_file": file,
            "texts": [_undecoded_as(sentence.text, "\ufffd") for sentence in sentences],
            "lines": [sentence.line for sentence in sentences],
            "ends_paragraph": [sentence.ends_paragraph for sentence in sentences],
            "faults": [fault or _fault(sentence.text) for sentence in sentences],
        }

    def _text(self, stream: Stream) -> str:
        blocks = []
        size = 0
        for block in stream.blocks():
            blocks.append(block)
            size += len(block)
            if size > LONGEST_DOCUMENT:
                raise InputError(f"{stream}: is over {LONGEST_DOCUMENT >> 20} MiB; split it into documents")
        text = b"".join(blocks).decode(errors="surrogateescape").replace("\n\ufeff", "\n")
        refuse_other_forms(stream, [line.rstrip() for line in text[:4096].split("\n") if line.strip()])
        return text

    def of_file(self, file: InputFile, root: str) -> Iterator[dict[str, Any]]:
        """`root` is the folder that its name counts from."""
        if is_no_text(file.label):
            yield self.document(file.label, "", file.label, [], "not_text")
            return
        for stream in file.streams():
            sentences: list[Sentence] = []
            if not is_no_text(stream.name):
                stream = as_text(stream, self.encoding, html=True)
                sentences = self.sentences(self._text(stream), bool(_HTML_NAME.search(stream.name)))
            key = stream.member or stream.label.removeprefix(root)
            yield self.document(
                stream.label, key, stream.label, sentences, "not_text" if is_no_text(stream.name) else None
            )

    def of_rows(self, batch: Batch, id_column: str | None) -> Iterator[dict[str, Any]]:
        rows = batch.whole()
        ids = rows[id_column].cast(pa.string()).to_pylist() if id_column else [None] * len(rows)
        columns = (rows[name].to_pylist() for name in (*PLACE.names, batch.texts[0].name, REASON))
        for given_id, file, line, text, reason in zip(ids, *columns, strict=True):
            split = [Sentence(line, text or "")] if reason else self.sentences(text)
            sentences = [Sentence(line, one.text, one.ends_paragraph) for one in split]
            yield self.document(given_id or f"{file}:{line}", given_id or str(line), file, sentences, reason)
