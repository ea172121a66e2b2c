"""Aligning a task's documents, and the rows that come of it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.core.align.beads import Beads
from cosalign.core.runtime.arrays import lengths_of, offsets_of, spans
from cosalign.core.text.pairs import Langs, characters
from cosalign.engine import progress
from cosalign.engine.stage import load_table_file
from cosalign.formats.store.storage import Location
from cosalign.model.sentence_aligner import SentenceAligner, Sentences

# What two documents that were paired by their content must show, one of the three. Two reports of one event share
# names enough for many weak beads.
_SUPPORTED_SHARE = 0.85
_SURE_SHARE = 0.5
_SURE_BEADS = 30
_GAIN_A_CHARACTER = 0.05  # at which a bead's words support it
SURE_SCORE = 0.8
_BATCH_SENTENCES = 2000
_UNSPACED_END = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef][”’]?$")


@dataclass(frozen=True)
class Document:
    name: str
    source_file: str
    texts: Sequence[str]
    lines: Sequence[int]
    ends_paragraph: Sequence[bool]
    faults: Sequence[str | None]

    @cached_property
    def usable(self) -> list[int]:
        return [number for number, fault in enumerate(self.faults) if not fault]

    @cached_property
    def sentences(self) -> Sentences:
        texts = pa.array([self.texts[number] for number in self.usable], pa.string())
        return Sentences(texts, np.array(self.ends_paragraph)[self.usable])

    def joined(self, numbers: Sequence[int]) -> str:
        if len(numbers) == 1:
            return self.texts[numbers[0]]
        texts = [self.texts[number].strip() for number in numbers]
        return "".join(text if _UNSPACED_END.search(text[-2:]) else f"{text} " for text in texts[:-1]) + "".join(
            texts[-1:]
        )


_Sides = tuple[Document | None, Document | None]


@dataclass(frozen=True)
class Bead:
    """With no sentence on one side, it leaves out one on the other."""

    numbers: tuple[Sequence[int], Sequence[int]]
    texts: tuple[str, str]
    score: float

    @property
    def has_both_sides(self) -> bool:
        return all(self.numbers)


@dataclass(frozen=True)
class AlignedDocuments:
    """Two that translate each other, or one alone."""

    documents: _Sides
    beads: Sequence[Bead] = ()

    @property
    def names(self) -> list[str | None]:
        return [document.name if document else None for document in self.documents]


def _are_translations(beads: Beads, documents: Sequence[Document]) -> bool:
    bounds = (offsets_of(characters(document.sentences.texts)) for document in documents)
    sizes = [lengths_of(side[corners]) for side, corners in zip(bounds, beads.path.T, strict=True)]
    is_supported = beads.word_gains > _GAIN_A_CHARACTER * np.maximum(*sizes)
    is_sure = is_supported & (beads.scores > SURE_SCORE)
    supported, sure = (max(size[mask].sum() / max(1, size.sum()) for size in sizes) for mask in (is_supported, is_sure))
    return bool(supported >= _SUPPORTED_SHARE or sure >= _SURE_SHARE or is_sure.sum() >= _SURE_BEADS)


def _beads_of(aligned: Beads, left: Document, right: Document) -> list[Bead]:
    beads = []
    for (start, stop), score in zip(pairwise(aligned.path.tolist()), aligned.scores.tolist(), strict=True):
        numbers = left.usable[start[0] : stop[0]], right.usable[start[1] : stop[1]]
        beads.append(Bead(numbers, (left.joined(numbers[0]), right.joined(numbers[1])), score))
    return beads


def _batches(documents: pa.Table) -> Iterator[list[_Sides]]:
    """A pair's two documents are in neighbouring rows."""
    rows = (row for span in spans(len(documents), 64) for row in documents[span].to_pylist())
    batch: list[_Sides] = []
    sentences = 0
    for _, pair in itertools.groupby(rows, lambda row: row["pair"]):
        sides = {row["side"]: Document(*(row[column.name] for column in fields(Document))) for row in pair}
        batch.append((sides.get(0), sides.get(1)))
        sentences += sum(len(document.texts) for document in sides.values())
        if sentences >= _BATCH_SENTENCES:
            yield batch
            batch = []
            sentences = 0
    yield batch


def align_task(aligner: SentenceAligner, file: Location, is_in_doubt: bool) -> Iterator[AlignedDocuments]:
    """If it is in doubt whether two documents translate each other, and they do not seem to, each stands alone."""
    is_checked = is_in_doubt and not aligner.by_spelling
    for batch in _batches(load_table_file(file)):
        pairs = [(left.sentences, right.sentences) for left, right in batch if left and right]
        alignments = iter(aligner.align(pairs))
        for left, right in batch:
            if not (left and right):
                yield AlignedDocuments((left, right))
                continue
            aligned = next(alignments)
            if is_checked and not _are_translations(aligned, (left, right)):
                yield AlignedDocuments((left, None))
                yield AlignedDocuments((None, right))
            else:
                yield AlignedDocuments((left, right), _beads_of(aligned, left, right))
        progress.advance(sum(len(document.usable) for sides in batch for document in sides if document))


def bead_rows(aligned: AlignedDocuments) -> Iterator[tuple[Any, ...]]:
    """In the order of `bead_columns`."""
    names = aligned.names
    return ((*bead.texts, *names, *bead.numbers, bead.score) for bead in aligned.beads if bead.has_both_sides)


def rejected_sentences(aligned: AlignedDocuments, langs: Langs) -> Iterator[tuple[Any, ...]]:
    """In the order of REJECTED_COLUMNS."""
    for side, document in enumerate(aligned.documents):
        if document:
            kept = {number for bead in aligned.beads if bead.has_both_sides for number in bead.numbers[side]}
            for number in (number for number in range(len(document.texts)) if number not in kept):
                place = document.source_file, document.lines[number]
                reason = document.faults[number] or "no_partner"
                yield *place, reason, document.texts[number], langs[side], document.name, number


def table_of(rows: Iterable[tuple[Any, ...]], schema: pa.Schema) -> pa.Table:
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()
