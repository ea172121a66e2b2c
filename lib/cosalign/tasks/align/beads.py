"""Aligning a task's documents."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array, spans
from cosalign.core.text.breaks import are_mostly_in_doubt
from cosalign.core.text.detector import language_shares
from cosalign.core.text.pairs import Langs
from cosalign.engine import progress
from cosalign.engine.stage import load_table_file
from cosalign.formats.documents.document import DOCUMENTS, Document
from cosalign.formats.documents.language import family_of
from cosalign.formats.store.storage import Location
from cosalign.model.moved import SURE_SCORE, Matches, match_sentences
from cosalign.model.sentence_aligner import SentenceAligner, Sentences, SentencesPair

# What two documents that were paired by their content must show, one of the three. Two reports of one event share
# names enough for many weak beads.
_SUPPORTED_SHARE = 0.85
_SURE_SHARE = 0.5
_SURE_BEADS = 30
_BATCH_SENTENCES = 2000
_FEWEST_COMMON = 3  # pages, on which a sentence stands if it is a menu or a stock phrase
_LONGEST_NAME = 3  # words, that may well be the same in both languages
_COPIED_SHARE = 0.7  # of a bead's words, above which its languages are looked at
_WORD = re.compile(r"[^\W\d_]+")
_SAYS_SOMETHING = re.compile(r"[^\W_]")  # a number may stand for a word

_Sides = tuple[Document | None, Document | None]


@dataclass(frozen=True, slots=True)
class Bead:
    """With no sentence on one side, it leaves out one on the other."""

    numbers: tuple[Sequence[int], Sequence[int]]
    texts: tuple[str, str]
    score: float
    fault: str | None = None  # why it is no pair, although it has both sides
    is_common: bool = False  # whether many pages of its site have its sentences

    @property
    def has_both_sides(self) -> bool:
        return all(self.numbers)

    @property
    def is_pair(self) -> bool:
        return self.has_both_sides and not self.fault


@dataclass(frozen=True)
class AlignedDocuments:
    """Two that translate each other, or one alone."""

    documents: _Sides
    beads: Sequence[Bead] = ()  # in the order of the first side
    were_in_pieces: Sequence[bool] = (False, False)  # whether most of each side's breaks were in doubt

    @property
    def names(self) -> list[str | None]:
        return [document.name if document else None for document in self.documents]


@dataclass(frozen=True)
class _Read:
    document: Document
    sentences: Sentences  # those that are usable
    copies: Array  # of each of those: how many documents have it
    in_doubt: bool

    @classmethod
    def of(cls, row: dict[str, object], share: float) -> _Read:
        """Only the first `share` of it is to be aligned."""
        document = Document(**{name: row[name] for name in DOCUMENTS.names})  # type: ignore[arg-type]
        if row["is_copy"]:
            document = replace(document, faults=[fault or "duplicate" for fault in document.faults])
        usable = document.usable[: int(np.ceil(share * len(document.usable)))]
        times = np.array([document.times[number] for number in usable]) if document.times else None
        texts = pa.array([document.texts[number] for number in usable.tolist()], pa.string())
        sentences = Sentences(texts, document.ends_paragraph[usable], np.array(document.breaks)[usable], times)
        return cls(document, sentences, np.array(row["copies"])[: len(usable)], bool(row["in_doubt"]))

    def alone(self) -> Document:
        return self.document.settled(np.zeros(len(self.document.texts), np.int64))[0]


def _are_translations(matches: Matches, sides: Sequence[_Read]) -> bool:
    """Any two pages of a site share its menus, so a sentence counts for less the more documents have it.

    Any two on one subject have some sentences alike, so beads out of order do not count.
    """
    is_supported = matches.is_supported((sides[0].sentences, sides[1].sentences)) & ~matches.is_moved
    is_sure = is_supported & (matches.scores > SURE_SCORE)
    weights = [one.sentences.lengths / one.copies for one in sides]
    supported, sure = (
        max(matches.sums(side, own)[mask].sum() / own.sum() for side, own in enumerate(weights))
        for mask in (is_supported, is_sure)
    )
    sure_beads = (1 / sides[0].copies[matches.starts[is_sure, 0]]).sum()
    return bool(supported >= _SUPPORTED_SHARE or sure >= _SURE_SHARE or sure_beads >= _SURE_BEADS)


def _bead_fault(texts: Sequence[str], langs: Langs, is_page: bool) -> str | None:
    if not any(map(_WORD.search, texts)) or not all(map(_SAYS_SOMETHING.search, texts)):
        return "no_words"
    left = _WORD.findall(texts[0].lower())
    left_words = set(left)
    right_text = texts[1].lower()
    # Looking for words in the other text is quicker than splitting it, and clears nearly every bead.
    if sum(word in right_text for word in left_words) <= _COPIED_SHARE * len(left_words):
        return None
    right = _WORD.findall(right_text)
    if left == right:
        return "untranslated" if is_page or len(left) > _LONGEST_NAME else None
    right_words = set(right)
    if len(left_words & right_words) > max(_LONGEST_NAME, _COPIED_SHARE * max(len(left_words), len(right_words))):
        first, second = (max(shares, key=shares.__getitem__, default=None) for shares in map(language_shares, texts))
        if first and first == second and family_of(langs[0]) != family_of(langs[1]):
            return "untranslated"
    return None


def _aligned(matches: Matches, sides: Sequence[_Read], langs: Langs) -> AlignedDocuments:
    documents = []
    numbers: list[tuple[list[int], list[int]]] = [([], []) for _ in matches.scores]
    placed: list[tuple[tuple[int, int], Bead]] = []
    for side, read in enumerate(sides):
        owners = np.full(len(read.document.texts), -1)
        owners[read.document.usable[: len(read.sentences)]] = matches.owners(side, len(read.sentences))
        document, owners = read.document.settled(owners)
        documents.append(document)
        place = -1  # of the last bead so far, on the first side
        for number, owner in zip(document.usable.tolist(), owners[document.usable].tolist(), strict=True):
            if owner >= 0:
                numbers[owner][side].append(number)
                place = numbers[owner][0][0]
            elif side:
                placed.append(((place, 1), Bead(((), [number]), ("", document.texts[number]), 0)))
            else:
                placed.append(((number, 0), Bead(([number], ()), (document.texts[number], ""), 0)))
    is_page = all(document.form == "page" for document in documents)
    is_common = is_page & (matches.sums(0, sides[0].copies < _FEWEST_COMMON) == 0)
    for both, score, common in zip(numbers, matches.scores.tolist(), is_common.tolist(), strict=True):
        texts = documents[0].joined(both[0]), documents[1].joined(both[1])
        placed.append(((both[0][0], 0), Bead(both, texts, score, _bead_fault(texts, langs, is_page), common)))
    placed.sort(key=lambda one: one[0])
    were_in_pieces = [are_mostly_in_doubt(np.array(read.document.breaks)[read.document.usable]) for read in sides]
    return AlignedDocuments((documents[0], documents[1]), [bead for _, bead in placed], were_in_pieces)


def _batches(documents: pa.Table, most: int | None) -> Iterator[list[dict[int, _Read]]]:
    """A pair's two documents are in neighbouring rows."""
    rows = (row for span in spans(len(documents), 64) for row in documents[span].to_pylist())
    batch: list[dict[int, _Read]] = []
    sentences = 0
    for _, group in itertools.groupby(rows, lambda row: row["pair"]):
        pair = list(group)
        size = sum(len(row["texts"]) for row in pair)
        batch.append({row["side"]: _Read.of(row, min(1, (most or size) / size)) for row in pair})
        sentences += size
        if sentences >= _BATCH_SENTENCES:
            yield batch
            batch = []
            sentences = 0
    yield batch


def align_task(aligner: SentenceAligner, file: Location, to_learn: int | None = None) -> Iterator[AlignedDocuments]:
    """If it is in doubt whether two documents translate each other, and they do not seem to, each stands alone.

    For learning, only so many sentences of a pair are aligned, and no moved passage is looked for.
    """
    for batch in _batches(load_table_file(file), to_learn):
        pairs: list[SentencesPair] = [(sides[0].sentences, sides[1].sentences) for sides in batch if len(sides) == 2]
        alignments = iter(match_sentences(aligner, pairs, finds_moved=to_learn is None))
        for sides in batch:
            if len(sides) == 2:
                both, matches = (sides[0], sides[1]), next(alignments)
                if not both[0].in_doubt or _are_translations(matches, both):
                    yield _aligned(matches, both, aligner.langs)
                    continue
            for side, read in sides.items():
                yield AlignedDocuments((None, read.alone()) if side else (read.alone(), None))
        progress.advance(sum(len(read.sentences) for sides in batch for read in sides.values()))
