"""Aligning two documents' sentences under a model."""

from __future__ import annotations

import math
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
from cosalign.core.runtime.arrays import Array, Strings, owners_of
from cosalign.core.text.markup import bare_text
from cosalign.core.text.pairs import Langs
from cosalign.model.folded import FoldedModel

_MOST_TOKENS = 300  # of a sentence, that are matched


@dataclass(frozen=True)
class Sentences:
    """Of one document."""

    texts: Strings
    ends_paragraph: Array


def _read_side(model: FoldedModel, sentences: Sentences, lang: str) -> tuple[DocumentSide, list[MatchWords]]:
    texts = bare_text(sentences.texts)
    analyses = [fitted.encoder.analyse(texts, lang) for fitted in model.models]
    tokens = analyses[0].tokens
    words = [MatchWords.of(tokens, analysis.words, analysis.weights) for analysis in analyses]
    is_early = np.arange(len(tokens.hashes)) - tokens.offsets[owners_of(tokens.offsets)] < _MOST_TOKENS
    is_matched = is_early & np.any([one.has_vector for one in words], axis=0)
    vectors = model.joined([analysis.vectors for analysis in analyses], sentences.texts, lang)
    lengths = pc.utf8_length(texts).to_numpy().astype(np.float64)
    side = DocumentSide(vectors, lengths, ending_kinds(texts), sentences.ends_paragraph)
    return side, [one.where(is_matched) for one in words]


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

    def read(self, left: Sentences, right: Sentences) -> tuple[DocumentPair, list[DocumentWords]]:
        left_side, left_words = _read_side(self.model, left, self.langs[0])
        right_side, right_words = _read_side(self.model, right, self.langs[1])
        rows = [np.flatnonzero(is_unseen) for _, is_unseen in self.model.by_fold(left.texts)]
        return DocumentPair(left_side, right_side, self._ratio), list(map(DocumentWords, left_words, right_words, rows))

    @cached_property
    def _swapped(self) -> SentenceAligner:
        return replace(self, langs=(self.langs[1], self.langs[0]))

    def align(self, left: Sentences, right: Sentences) -> Beads:
        """Neither is empty."""
        paragraphs = sorted(int(side.ends_paragraph.sum()) for side in (left, right))
        if paragraphs[1] > 1.5 * paragraphs[0] or left.ends_paragraph.all() or right.ends_paragraph.all():
            # The two were laid out differently, so their paragraphs say nothing.
            left, right = (Sentences(side.texts, np.zeros(len(side.texts), np.bool_)) for side in (left, right))
        if self.langs[0] == self.model.spec.pivot:
            beads = self._swapped.align(right, left)
            return replace(beads, path=beads.path[:, ::-1])
        return align_sentences(*self.read(left, right), FOR_SPELLINGS if self.by_spelling else FOR_VECTORS)
