"""What speaks for and against a pair. Stored networks depend on these features: a change needs a new version."""

from __future__ import annotations

import math

import numpy as np

from cosalign.core.match.numbers import numbers_conflict
from cosalign.core.match.traits import (
    CAPITAL,
    COLONS,
    COMMAS,
    ENDING,
    FIRST_CASE,
    LOWER,
    NO_SIGN,
    QUESTIONS,
    QUOTES,
    SENTENCES,
)
from cosalign.core.match.word_odds import BINS, COMMON, FUNCTION, KNOWN, NAME, NEW_NAME, NUMBER, BestMatches, WordOdds
from cosalign.core.runtime.arrays import Array, Floats
from cosalign.core.runtime.jit import kernel

MATCHED_WORDS = 256  # of a side, that are matched; of a longer pair, the same share of both sides' starts

_OF_A_SIDE = (
    "words",
    "gain",  # the odds of the words that match, and were not just copied
    "loss",  # the odds of those that do not
    "coverage",  # all odds, over what a right pair would have
    "translated_coverage",  # the same, without the copied words
    "matched_share",  # of the content words that were not copied
    "worst_word",
    "worst_run",  # the stretch of words that falls furthest short: a clause that the other side lacks
    "missed_words",  # well-known ones
    "missed_new_names",
    "missed_names",
    "copied_share",
)
_OF_A_PAIR = (
    "cosine",
    "length_mismatch",
    "length_surprise",
    "shared_numbers",
    "lone_numbers",
    "lone_small_numbers",
    "conflicting_numbers",
    "negation_mismatch",
    "ending_mismatch",
    "question_mismatch",
    "sentences_mismatch",
    "signs_mismatch",
    "commas_mismatch",
    "quotes_mismatch",
    "capital_mismatch",
    "short_negation_mismatch",  # in a short pair, there is little else that could explain it
    "conflicting_names",
    "short_conflicting_names",
    "short_conflicting_words",
    "surplus_loss",  # how much worse the side fares that is too long: then it says more, and not just otherwise
    "surplus_coverage",
    "surplus_worst_run",
)
FEATURES = (*_OF_A_PAIR, *(f"{extreme}_{name}" for extreme in ("least", "most") for name in _OF_A_SIDE))
UNMATCHED_ODDS = -0.5  # a word with lower odds is shown as having no match


@kernel
def _side_features(offsets: Array, kinds: Array, cells: Array, odds: Array, expected: Array) -> Array:
    """(texts, _OF_A_SIDE). `cells` is each word's place in `odds`, a flat WordOdds table."""
    out = np.zeros((len(offsets) - 1, len(_OF_A_SIDE)), np.float32)
    for text in range(len(out)):
        gain = loss = copied_odds = hoped = copied_hoped = 0.0
        matched = content = copied = worst = run = worst_run = 0.0
        missed_words = missed_new_names = missed_names = 0.0
        for word in range(offsets[text], offsets[text + 1]):
            kind = kinds[word]
            value = odds[cells[word]]
            usual = expected[cells[word] // BINS]
            run = min(0.0, run + value - 0.4 * usual)
            worst_run = min(worst_run, run)
            if cells[word] % BINS == BINS - 1:
                copied += 1
                copied_odds += value
                copied_hoped += usual
                continue
            gain += max(value, 0)
            loss += max(-value, 0)
            hoped += usual
            worst = min(worst, value)
            doubt = 1 / (1 + math.exp(2 * value))
            if kind not in (FUNCTION, NUMBER):
                content += 1
                matched += 1 - doubt
            if kind == NEW_NAME:
                missed_new_names += doubt
            elif kind == NAME:
                missed_names += doubt
            elif kind in (KNOWN, COMMON):
                missed_words += doubt * doubt
        count = offsets[text + 1] - offsets[text]
        row = out[text]
        row[0] = math.log(1 + count)
        row[1] = math.log(1 + gain)
        row[2] = math.log(1 + loss)
        row[3] = (gain - loss + copied_odds) / (hoped + copied_hoped + 1)
        row[4] = (gain - loss) / (hoped + 1)
        row[5] = (matched + 0.5) / (content + 1)
        row[6] = worst
        row[7] = math.log(1 - worst_run)
        row[8] = math.log(1 + missed_words)
        row[9] = math.log(1 + missed_new_names)
        row[10] = math.log(1 + missed_names)
        row[11] = copied / max(1, count)
    return out


def side_features(best: BestMatches, odds: WordOdds) -> Floats:
    return _side_features(best.offsets, best.kinds, best.cells(odds.edges), odds.odds.ravel(), odds.expected.ravel())


def number_features(counts: Array) -> list[Array]:
    shared, lone_left, lone_right, small_left, small_right = counts.T
    small = small_left + small_right
    return [np.log1p(shared), np.log1p(lone_left + lone_right - small), np.log1p(small), numbers_conflict(counts)]


def punctuation_features(left: Array, right: Array) -> list[Array]:
    apart = np.abs(left - right)
    return [
        (left[:, ENDING] == NO_SIGN) != (right[:, ENDING] == NO_SIGN),
        apart[:, QUESTIONS],
        np.log1p(apart[:, SENTENCES]),
        np.log1p(apart[:, COLONS:COMMAS].sum(axis=1)),
        np.log1p(apart[:, COMMAS]),
        (left[:, QUOTES] > 0) != (right[:, QUOTES] > 0),
        left[:, FIRST_CASE] + right[:, FIRST_CASE] == LOWER + CAPITAL,
    ]


def near_miss_features(left: Floats, right: Floats, negation_mismatch: Array) -> list[Array]:
    """Where each side has a name, or a well-known word, that the other lacks, one has replaced the other."""
    words, missed_words, new_names, names = (
        np.expm1([left[:, at], right[:, at]])
        for at in map(_OF_A_SIDE.index, ("words", "missed_words", "missed_new_names", "missed_names"))
    )
    shortness = np.minimum(1, 10 / np.maximum(words.min(axis=0), 1))
    missed_names = new_names + names
    # German, and a title, give every noun a capital, so one side's name may be the other's word.
    name_conflict = np.minimum(missed_names, (missed_names + missed_words)[::-1]).max(axis=0).clip(0, 1) ** 2
    word_conflict = (missed_words + names).min(axis=0).clip(0, 1)
    return [negation_mismatch * shortness, name_conflict, name_conflict * shortness, word_conflict * shortness]


def surplus_features(left: Floats, right: Floats, left_surplus: Array) -> list[Array]:
    columns = map(_OF_A_SIDE.index, ("loss", "coverage", "worst_run"))
    return [(left[:, at] - right[:, at]) * np.tanh(4 * left_surplus) for at in columns]
