"""Aligning two documents' sentences under a model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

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
from cosalign.core.runtime.arrays import Array, Strings, join_strings, owners_of
from cosalign.core.runtime.threads import ONE_THREAD, ThreadPool
from cosalign.core.text.markup import bare_text
from cosalign.core.text.pairs import Langs
from cosalign.model.folded import FoldedModel

_MOST_TOKENS = 300  # of a sentence, that are matched


@dataclass(frozen=True)
class Sentences:
    """Of one document."""

    texts: Strings
    ends_paragraph: Array


SentencesPair = tuple[Sentences, Sentences]


@dataclass(frozen=True)
class _ReadDocument:
    side: DocumentSide
    words: Sequence[MatchWords]  # under each model
    is_unseen: Sequence[Array]  # by each model


def _read_side(model: FoldedModel, documents: Sequence[Sentences], lang: str) -> list[_ReadDocument]:
    """All at once, since a short document would spend most of its time on starting each step."""
    given = join_strings([document.texts for document in documents])
    texts = bare_text(given)
    analyses = [fitted.encoder.analyse(texts, lang) for fitted in model.models]
    tokens = analyses[0].tokens
    words = [MatchWords.of(tokens, analysis.words, analysis.weights) for analysis in analyses]
    is_early = np.arange(len(tokens.hashes)) - tokens.offsets[owners_of(tokens.offsets)] < _MOST_TOKENS
    is_matched = is_early & np.any([one.has_vector for one in words], axis=0)
    words = [one.where(is_matched) for one in words]
    vectors = model.joined([analysis.vectors for analysis in analyses], given, lang)
    lengths = pc.utf8_length(texts).to_numpy().astype(np.float64)
    endings = ending_kinds(texts)
    folds = [is_unseen for _, is_unseen in model.by_fold(given)]
    read = []
    stop = 0
    for document in documents:
        rows = slice(stop, stop + len(document.texts))
        stop = rows.stop
        side = DocumentSide(vectors[rows], lengths[rows], endings[rows], document.ends_paragraph)
        read.append(_ReadDocument(side, [one.of_texts(rows) for one in words], [fold[rows] for fold in folds]))
    return read


def _with_telling_paragraphs(pair: SentencesPair) -> SentencesPair:
    """Where the two were laid out differently, their paragraphs say nothing."""
    fewer, more = sorted(int(side.ends_paragraph.sum()) for side in pair)
    if more <= 1.5 * fewer and not any(side.ends_paragraph.all() for side in pair):
        return pair
    left, right = (Sentences(side.texts, np.zeros(len(side.texts), np.bool_)) for side in pair)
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
        if not pairs:
            return []
        if self.langs[0] == self.model.spec.pivot:
            swapped = self._swapped.align([(right, left) for left, right in pairs])
            return [replace(beads, path=beads.path[:, ::-1]) for beads in swapped]
        weights = FOR_SPELLINGS if self.by_spelling else FOR_VECTORS
        longest = max(len(left.texts) for left, _ in pairs)
        with self.model.models[0].encoder.pool(longest, None) as pool:
            read = self.read(list(map(_with_telling_paragraphs, pairs)), pool)
            return [align_sentences(documents, words, weights, pool) for documents, words in read]
