"""Seeing negation in any language: a word negates if its vector lies near those of the pivot's negations."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.embed.pooling import make_unit
from cosalign.core.match.matches import MatchWords
from cosalign.core.runtime.arrays import Array, Floats, Strings, as_mask, frozen, owners_of
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.tokens import NumberedTexts

# Tokens as the tokeniser cuts them: "t" is what is left of n't.
NEGATIONS = {
    "en": "not t no never",
    "de": "nicht kein keine nie",
    "fr": "ne n pas jamais",
    "es": "no nunca ni",
    "pt": "não nunca nem",
    "it": "non mai nessun",
    "nl": "niet geen nooit",
    "ru": "не нет никогда",
    "zh": "不 没 未",
}
# Other spellings, and other words that negate a sentence. Their vectors may lie anywhere.
_MORE_NEGATIONS = {
    "en": "cannot nothing nobody none nowhere neither nor noone aint arent cant couldnt didnt doesnt dont hadnt hasnt "
    "havent isnt mustnt neednt shouldnt wasnt werent wont wouldnt",
    "de": "nichts niemals niemand niemandem niemanden nirgends nirgendwo keinem keinen keiner keines keins keinerlei "
    "keineswegs keinesfalls weder",
    "fr": "rien aucun aucune ni nullement",
    "es": "nada nadie jamás ningún ninguna ninguno tampoco",
    "pt": "nada ninguém jamais nenhum nenhuma tampouco",
    "it": "niente nulla nessuno nessuna né neanche nemmeno",
    "nl": "niets niks niemand nergens noch",
    "ru": "ни нельзя ничего никто нигде",
    "zh": "沒",
}
# Words that are no negations, but may well be translated by one.
_HINTS = {"en": "without unable fail fails failed failure lack lacks hardly unless impossible invalid unknown non"}
# Of a word's sentences, with one more that is not, the share whose translations are negated.
_SURE_SHARE = 0.8
_HINT_SHARE = 0.4
_HIGHEST_THRESHOLD = 0.7  # so that a known negation, whose strength is 1, is well over it
UNDECIDED_STRENGTH = 0.6  # whose verdict, under that threshold, is about 0


def negating_words(lang: str) -> Strings:
    return pa.array(f"{NEGATIONS.get(lang, '')} {_MORE_NEGATIONS.get(lang, '')}".split(), pa.large_string())


def hinting_words(lang: str) -> Strings:
    return pa.array(_HINTS.get(lang, "").split(), pa.large_string())


def have_any(texts: NumberedTexts, words: Strings) -> Array:
    is_listed = as_mask(pc.is_in(texts.words, words))[texts.ids]
    return np.bincount(owners_of(texts.offsets), is_listed, len(texts.offsets) - 1) > 0


def _word_counts(texts: NumberedTexts, is_counted: Array) -> Array:
    return np.bincount(texts.ids, is_counted[owners_of(texts.offsets)], len(texts.words))


def learn_negating_words(texts: NumberedTexts, is_negated: Array) -> Strings:
    """The words that hardly occur unless the translation is negated."""
    counts = _word_counts(texts, np.ones_like(is_negated))
    is_sure = _word_counts(texts, is_negated) >= _SURE_SHARE * (counts + 1)
    # Where half of all sentences are negated, a word's four may well be so by chance.
    by_chance = counts * np.log(max(float(is_negated.sum()), 1) / max(len(is_negated), 1))
    return texts.words.filter(is_sure & (by_chance < -np.log(len(texts.words) + 1)))


def learn_hinting_words(texts: NumberedTexts, negations: Strings, is_negated: Array) -> Strings:
    """The words, such as "invalid", that often stand in a text with no negation whose translation has one."""
    is_plain = ~have_any(texts, negations)
    negated = _word_counts(texts, is_plain & is_negated)
    return texts.words.filter((negated >= 2) & (negated >= _HINT_SHARE * (_word_counts(texts, is_plain) + 1)))


def negation_direction(words: MatchWords) -> Floats:
    """The mean direction of the pivot's negations, the first of which is the usual one. Zero if none has a vector."""
    vectors = words.vectors[0][words.rows[0]] * words.scales[0][:, None]
    direction = (vectors[:1].sum(axis=0) + vectors.sum(axis=0))[None].astype(np.float32)
    make_unit(direction)
    return np.asarray(direction[0])


@kernel
def _strongest(vectors: Array, rows: Array, scales: Array, offsets: Array, direction: Array, products: Array) -> Array:
    """`products` keeps each row's product with the direction."""
    out = np.empty(len(offsets) - 1, np.float32)
    for text in range(len(out)):
        strongest = np.float32(0)
        for token in range(offsets[text], offsets[text + 1]):
            row = np.uint32(rows[token])
            if math.isnan(products[row]):
                total = np.float32(0)
                for j in range(len(direction)):
                    total += np.float32(vectors[row, j]) * direction[j]
                products[row] = total
            strongest = max(strongest, products[row] * scales[token])
        out[text] = strongest
    return out


def negation_strengths(words: MatchWords, direction: Floats) -> Floats:
    """For each text, the highest cosine of one of its words with the direction."""
    products = words.notes[0].get(direction.tobytes())
    offsets = words.tokens.offsets
    return _strongest(words.vectors[0], words.rows[0], words.scales[0], offsets, frozen(direction), products)


@dataclass(frozen=True)
class NegationTest:
    """Where a language's negated texts begin, and how well that agrees with the pivot's own negations."""

    threshold: float = 0.0
    spread: float = 1.0
    reliability: float = 0.0

    @classmethod
    def fit(cls, strengths: Floats, is_negated: Array) -> NegationTest:
        if min(is_negated.sum(), (~is_negated).sum()) < 10:
            return cls()
        order = np.argsort(-strengths, kind="stable")
        f1 = 2 * np.cumsum(is_negated[order]) / (np.arange(1, len(order) + 1) + is_negated.sum())
        spread = max(0.02, float(np.median(strengths[is_negated]) - np.median(strengths[~is_negated])) / 3)
        threshold = min(float(strengths[order[f1.argmax()]]) - 1e-4, _HIGHEST_THRESHOLD)
        return cls(threshold, spread, max(0.0, 2 * float(f1.max()) - 1))

    def verdicts(self, strengths: Floats) -> Floats:
        """From -1, surely not negated, to 1."""
        return _verdicts(strengths, float(self.threshold), float(self.spread), float(self.reliability))


@kernel
def _verdicts(strengths: Array, threshold: float, spread: float, reliability: float) -> Array:
    out = np.empty(len(strengths), np.float32)
    for text in range(len(out)):
        out[text] = reliability * math.tanh((strengths[text] - threshold) / spread + 0.3)
    return out
