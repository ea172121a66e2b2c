"""Aligning two documents' sentences under a model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.align.band import block_sums, path_of_blocks
from cosalign.core.align.beads import (
    FOR_SPELLINGS,
    FOR_VECTORS,
    Beads,
    DocumentPair,
    DocumentSide,
    align_sentences,
    ending_kinds,
)
from cosalign.core.align.word_gains import DocumentWords
from cosalign.core.embed.length import length_by_script
from cosalign.core.match.matches import MatchWords
from cosalign.core.runtime.arrays import Array, Floats, Strings, join_strings, owners_of, spans
from cosalign.core.runtime.threads import ONE_THREAD, ThreadPool
from cosalign.core.text.breaks import Break, are_mostly_in_doubt
from cosalign.core.text.pairs import Langs, characters
from cosalign.core.text.plain import plain_text
from cosalign.model.folded import FoldedModel

_MOST_TOKENS = 300  # of a sentence, that are matched
# A long pair of documents is aligned section by section, since a sentence takes about 10 KB meanwhile.
_SECTION = 16_000  # sentences of both sides
_OVERLAP = 500  # sentences a side past a section's end, which keep that end from bending the path
_BLOCK = 64  # sentences, whose vectors are summed to find the sections
_STRETCH = 1000  # characters


def stretch_names(lengths: Array) -> Strings:
    """For texts that follow each other, the stretch of their document that each starts in.

    Pieces fall into folds by this, since they must share the fold of the sentence that they turn out to make.
    """
    return pa.array((np.cumsum(lengths + 1) - lengths) // _STRETCH).cast(pa.string())


@dataclass(frozen=True)
class Sentences:
    """Of one document."""

    texts: Strings
    ends_paragraph: Array
    breaks: Array | None = None  # the `Break` after each; without them, none is in doubt
    times: Array | None = None  # (sentences, 2), of subtitles

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def lengths(self) -> Array:
        """In characters."""
        return characters(self.texts)

    @property
    def fold_texts(self) -> Strings:
        """What decides each sentence's fold."""
        if self.breaks is not None and are_mostly_in_doubt(self.breaks):
            return stretch_names(self.lengths)
        return self.texts

    def take(self, rows: Array) -> Sentences:
        breaks, times = (None if values is None else values[rows] for values in (self.breaks, self.times))
        return Sentences(self.texts.take(rows), self.ends_paragraph[rows], breaks, times)


SentencesPair = tuple[Sentences, Sentences]


@dataclass(frozen=True)
class _ReadDocument:
    side: DocumentSide
    words: Sequence[MatchWords]  # under each model
    is_unseen: Sequence[Array]  # by each model


def _read_side(model: FoldedModel, documents: Sequence[Sentences], lang: str) -> list[_ReadDocument]:
    """All at once, since a short document would spend most of its time on starting each step."""
    given = join_strings([document.texts for document in documents])
    texts = plain_text(given)
    analyses = [fitted.encoder.analyse(texts, lang) for fitted in model.models]
    tokens = analyses[0].tokens
    words = [MatchWords.of(tokens, analysis.words, analysis.weights) for analysis in analyses]
    is_early = np.arange(len(tokens.hashes)) - tokens.offsets[owners_of(tokens.offsets)] < _MOST_TOKENS
    is_matched = is_early & np.any([one.has_vector for one in words], axis=0)
    words = [one.where(is_matched) for one in words]
    by_fold = join_strings([document.fold_texts for document in documents])
    vectors = model.joined([analysis.vectors for analysis in analyses], by_fold, lang)
    lengths = pc.utf8_length(texts).to_numpy().astype(np.float64)
    endings = ending_kinds(texts)
    folds = [is_unseen for _, is_unseen in model.by_fold(by_fold)]
    read = []
    stop = 0
    for document in documents:
        rows = slice(stop, stop + len(document.texts))
        stop = rows.stop
        breaks = np.full(len(document), Break.SENTENCE) if document.breaks is None else document.breaks
        side = DocumentSide(
            vectors[rows], lengths[rows], endings[rows], document.ends_paragraph, breaks, document.times
        )
        read.append(_ReadDocument(side, [one.of_texts(rows) for one in words], [fold[rows] for fold in folds]))
    return read


def _with_telling_paragraphs(pair: SentencesPair) -> SentencesPair:
    """Where the two were laid out differently, their paragraphs say nothing."""
    fewer, more = sorted(int(side.ends_paragraph.sum()) for side in pair)
    if more <= 1.5 * fewer and not any(side.ends_paragraph.all() for side in pair):
        return pair
    left, right = (replace(side, ends_paragraph=np.zeros(len(side), np.bool_)) for side in pair)
    return left, right


def _usual_ratio(model: FoldedModel, langs: Langs) -> float:
    fitted = model.models[0]
    if fitted.scorer and model.can_score(langs) and (measured := fitted.scorer.usual_ratio(langs)) is not None:
        return math.exp(-measured)
    first, second = (length_by_script(fitted.vocabulary(lang)) for lang in langs)
    return math.exp(second - first)


@dataclass(frozen=True)
class SentenceAligner:
    model: FoldedModel
    langs: Langs
    by_spelling: bool = False  # whether the model knows nothing but shared spellings

    @cached_property
    def _ratio(self) -> float:
        return _usual_ratio(self.model, self.langs)

    def read(
        self, pairs: Sequence[SentencesPair], pool: ThreadPool = ONE_THREAD
    ) -> Iterator[tuple[DocumentPair, list[DocumentWords]]]:
        def read_side(side: int) -> list[_ReadDocument]:
            return _read_side(self.model, [pair[side] for pair in pairs], self.langs[side])

        lefts, rights = pool.map(read_side, (0, 1))
        for left, right in zip(lefts, rights, strict=True):
            words = [
                DocumentWords(left_words, right_words, np.flatnonzero(is_unseen))
                for left_words, right_words, is_unseen in zip(left.words, right.words, left.is_unseen, strict=True)
            ]
            yield DocumentPair(left.side, right.side, self._ratio), words

    @cached_property
    def _swapped(self) -> SentenceAligner:
        return replace(self, langs=(self.langs[1], self.langs[0]))

    def align(self, pairs: Sequence[SentencesPair]) -> list[Beads]:
        """No document is empty."""
        is_long = [sum(map(len, pair)) > _SECTION for pair in pairs]
        short = iter(self._align_whole([pair for pair, long in zip(pairs, is_long, strict=True) if not long]))
        return [self._align_sections(pair) if long else next(short) for pair, long in zip(pairs, is_long, strict=True)]

    def vectors(self, texts: Strings, side: int) -> Floats:
        return self.model.encode(texts, self.langs[side])

    def _section_ends(self, pair: SentencesPair) -> Array:
        """(sections, 2): corners that lie near the path."""
        sums = [
            np.concatenate([block_sums(self.vectors(one.texts[span], side), _BLOCK) for span in spans(len(one), 4096)])
            for side, one in enumerate(pair)
        ]
        corners = np.minimum(path_of_blocks(*sums) * _BLOCK, list(map(len, pair)))
        is_last = np.diff(corners.sum(axis=1) // _SECTION, append=-1) != 0
        return np.asarray(corners[is_last])

    def _align_sections(self, pair: SentencesPair) -> Beads:
        sizes = np.array(list(map(len, pair)))
        paths, scores, gains = [np.zeros((1, 2), np.int64)], [], []
        for end in self._section_ends(pair):
            start = paths[-1][-1]
            if (start == sizes).any():
                break
            stop = np.minimum(np.maximum(start, end) + _OVERLAP, sizes)
            left, right = (side.take(np.arange(*rows)) for side, *rows in zip(pair, start, stop, strict=True))
            [beads] = self._align_whole([(left, right)])
            path = start + beads.path[1:]
            steps = max(1, np.searchsorted(path.sum(axis=1), end.sum(), side="right"))
            paths.append(path[:steps])
            scores.append(beads.scores[:steps])
            gains.append(beads.word_gains[:steps])
        # Where one side has run out, the rest of the other has no partner.
        rest = np.repeat(np.eye(2, dtype=np.int64), sizes - paths[-1][-1], axis=0)
        paths.append(paths[-1][-1] + np.cumsum(rest, axis=0))
        scores.append(np.ones(len(rest), np.float32))
        gains.append(np.zeros(len(rest), np.float32))
        return Beads(np.concatenate(paths), np.concatenate(scores), np.concatenate(gains))

    def _align_whole(self, pairs: Sequence[SentencesPair]) -> list[Beads]:
        if not pairs:
            return []
        if self.langs[0] == self.model.spec.pivot:
            swapped = self._swapped._align_whole([(right, left) for left, right in pairs])
            return [replace(beads, path=beads.path[:, ::-1]) for beads in swapped]
        weights = FOR_SPELLINGS if self.by_spelling else FOR_VECTORS
        longest = max(len(left.texts) for left, _ in pairs)
        with self.model.models[0].encoder.pool(longest, None) as pool:
            read = self.read(list(map(_with_telling_paragraphs, pairs)), pool)
            return [align_sentences(documents, words, weights, pool) for documents, words in read]
