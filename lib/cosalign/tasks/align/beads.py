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
from cosalign.core.runtime.arrays import offsets_of, spans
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

    def sentences(self) -> Sentences:
        texts = pa.array([self.texts[number] for number in self.usable], pa.string())
        return Sentences(texts, np.array(self.ends_paragraph)[self.usable])

    def joined(self, numbers: Sequence[int]) -> str:
        texts = [self.texts[number].strip() if len(numbers) > 1 else self.texts[number] for number in numbers]
        return "".join(text if _UNSPACED_END.search(text[-2:]) else f"{text} " for text in texts[:-1]) + "".join(
            texts[-1:]
        )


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

    documents: tuple[Document | None, Document | None]
    beads: Sequence[Bead] = ()

    @property
    def names(self) -> list[str | None]:
        return [document.name if document else None for document in self.documents]


def _are_translations(beads: Beads, sides: Sequence[Sentences]) -> bool:
    sizes = [
        np.diff(offsets_of(characters(side.texts))[corners]) for side, corners in zip(sides, beads.path.T, strict=True)
    ]
    is_supported = beads.word_gains > _GAIN_A_CHARACTER * np.maximum(*sizes)
    is_sure = is_supported & (beads.scores > SURE_SCORE)
    supported, sure = (max(size[mask].sum() / max(1, size.sum()) for size in sizes) for mask in (is_supported, is_sure))
    return bool(supported >= _SUPPORTED_SHARE or sure >= _SURE_SHARE or is_sure.sum() >= _SURE_BEADS)


def align_pair(aligner: SentenceAligner, left: Document, right: Document, is_in_doubt: bool = False) -> list[Bead]:
    """Nothing, if it is in doubt whether they translate each other, and they do not seem to."""
    sides = left.sentences(), right.sentences()
    aligned = aligner.align(*sides)
    if is_in_doubt and not aligner.by_spelling and not _are_translations(aligned, sides):
        return []
    beads = []
    for (start, stop), score in zip(pairwise(aligned.path.tolist()), aligned.scores.tolist(), strict=True):
        numbers = left.usable[start[0] : stop[0]], right.usable[start[1] : stop[1]]
        beads.append(Bead(numbers, (left.joined(numbers[0]), right.joined(numbers[1])), score))
    return beads


def _rows(documents: pa.Table) -> Iterator[dict[str, Any]]:
    for span in spans(len(documents), 64):
        yield from documents[span].to_pylist()


def align_task(aligner: SentenceAligner, file: Location, is_in_doubt: bool) -> Iterator[AlignedDocuments]:
    for _, rows in itertools.groupby(_rows(load_table_file(file)), lambda row: row["pair"]):
        sides = {row["side"]: Document(*(row[column.name] for column in fields(Document))) for row in rows}
        left = sides.get(0)
        right = sides.get(1)
        if left and right and (beads := align_pair(aligner, left, right, is_in_doubt)):
            yield AlignedDocuments((left, right), beads)
        else:
            yield from (AlignedDocuments(alone) for alone in ((left, None), (None, right)) if any(alone))
        progress.advance(sum(len(document.usable) for document in sides.values()))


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
