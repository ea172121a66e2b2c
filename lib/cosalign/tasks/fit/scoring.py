"""Fitting the scorer: measuring, on held-out pairs, what this model's matches are worth."""

from __future__ import annotations

from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.match.matches import MatchWords
from cosalign.core.match.negation import NEGATIONS, NegationTest, negation_direction
from cosalign.core.match.network import ScoringNetwork
from cosalign.core.match.word_odds import WordOdds, frequency_kinds
from cosalign.core.runtime.arrays import Floats, as_mask, owners_of
from cosalign.core.runtime.threads import thread_pool
from cosalign.core.text.folding import fold
from cosalign.core.text.pairs import Langs, Pairs, log_ratios, padded_lengths
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.vocabulary import MAX_WORDS
from cosalign.formats import languages
from cosalign.formats.store.blobs import Blob, prefixed
from cosalign.model.encoder import Encoder
from cosalign.model.match_scorer import MatchScorer, PairStatistics, SideStatistics
from cosalign.model.spec import ModelSpec
from cosalign.model.words.source import Stored
from cosalign.tasks.fit.sampling import TrainingSample

NETWORK_FILE = resources.files("cosalign") / "weights" / "scorer.json"
FEWEST_TO_MEASURE = 8
_NEGATION_PAIRS = 4000


def _negations(spec: ModelSpec) -> list[str]:
    return NEGATIONS.get(languages.choose(spec.pivot, list(NEGATIONS)) or "", "").split()


def _negation_direction(encoder: Encoder) -> Floats:
    analysis = encoder.analyse(pa.array([" ".join(_negations(encoder.spec))]), encoder.spec.pivot)
    return negation_direction(MatchWords.of(analysis.tokens, analysis.words, analysis.weights))


def _wrong_pairs(pairs: Pairs) -> Pairs:
    """Each left side with the right side of the pair that is next in length."""
    order = np.argsort(padded_lengths(pairs.right), kind="stable")
    return Pairs(pairs.left.take(order), pairs.right.take(np.roll(order, 1)))


def _plausible(scorer: MatchScorer, pairs: Pairs, langs: Langs) -> Pairs:
    """A held-out pair that looks no better than chance is most likely a fault of the corpus."""
    chance = np.quantile(scorer.read(_wrong_pairs(pairs), langs).cosines, 0.9)
    plausible = scorer.read(pairs, langs).cosines > chance
    return pairs.where(plausible) if plausible.sum() >= FEWEST_TO_MEASURE else pairs


def _negation_tests(scorer: MatchScorer, pairs: Pairs, langs: Langs) -> list[NegationTest]:
    spec = scorer.encoder.spec
    if langs[1] != spec.pivot:
        return [NegationTest(), NegationTest()]
    reading = scorer.read(pairs, langs)
    tokens = reading.right.words.tokens
    is_negation = as_mask(pc.is_in(fold(tokens.words()), pa.array(_negations(spec), pa.large_string())))
    is_negated = np.bincount(owners_of(tokens.offsets), is_negation, len(pairs)) > 0
    return [NegationTest.fit(scorer.negation_strengths(side), is_negated) for side in (reading.left, reading.right)]


def _short_enough(pairs: Pairs) -> Pairs:
    """All are read at once, so none may be a whole document."""
    return pairs.where(np.maximum(padded_lengths(pairs.left), padded_lengths(pairs.right)) < 2000)


def _has_sentences(pairs: Pairs, tokenizer: Tokenizer) -> bool:
    """What is measured on a list of words says nothing of sentences."""
    words = np.minimum(*(np.diff(tokenizer.scan(side).offsets) for side in pairs.sides))
    return bool((words >= 4).sum() >= max(FEWEST_TO_MEASURE, len(pairs) / 20))


def _measure(scorer: MatchScorer, held_out: Pairs, training: Pairs, langs: Langs) -> PairStatistics:
    pairs = _plausible(scorer, held_out, langs)
    right = scorer.read(pairs, langs)
    wrong = scorer.read(_wrong_pairs(pairs), langs)
    more = Pairs.join([pairs, training])
    left_negation, right_negation = _negation_tests(scorer, more, langs)
    chance = float(wrong.cosines.mean())
    return PairStatistics(
        SideStatistics(
            WordOdds.fit(right.left_best, wrong.left_best), left_negation, float(np.median(log_ratios(more)))
        ),
        SideStatistics(WordOdds.fit(right.right_best, wrong.right_best), right_negation, 0.0),
        cosine=max(chance + 0.05, float(np.median(right.cosines))),
        chance_cosine=chance,
    )


def fit_scorer(encoder: Encoder, sample: TrainingSample, start: Stored | None = None) -> MatchScorer | None:
    """None if too few pairs are held out. What `start` has measured already stays as it is."""
    settings = dict(start.settings) if start else {}
    blobs: dict[str, Blob] = {}
    for lang, vocabulary in sample.vocabularies.items():
        if lang in encoder.langs:
            keys, kinds = frequency_kinds(vocabulary.head(MAX_WORDS // 2))
            blobs |= prefixed(encoder.spec.group("kinds", lang), {"keys": Blob.of(keys), "kinds": Blob.of(kinds)})
    # Each model keeps a copy, so that its scores never change.
    network = ScoringNetwork.read(NETWORK_FILE, MatchScorer.features)
    blobs |= prefixed("network", {name: Blob.of(array) for name, array in vars(network).items()})
    blobs["negation"] = Blob.of(_negation_direction(encoder))
    blobs |= start.blobs if start else {}
    scorer = MatchScorer(encoder, Stored({}, dict(blobs)))
    # A transformer is slow, and its words need no more.
    most = 200 if encoder.cost > 1 else _NEGATION_PAIRS
    for langs, keyed in sample.held_out.items():
        held_out = _short_enough(keyed.pairs[:most])
        if _has_sentences(held_out, encoder.tokenizer):
            training = _short_enough(sample.pairs[langs].pairs[: max(0, most - len(held_out))])
            if not scorer.is_in_order(langs):
                langs = langs[1], langs[0]
                held_out = held_out.swapped()
                training = training.swapped()
            with thread_pool(1):
                measured = _measure(scorer, held_out, training, langs).stored()
            settings[scorer.pair_group(langs)] = measured.settings
            blobs |= prefixed(scorer.pair_group(langs), measured.blobs)
    return MatchScorer(encoder, Stored(settings, blobs)) if settings else None
