"""Fitting a model: a table learned from the pairs, or maps between given word vectors."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cosalign.core.embed import length
from cosalign.core.embed.pooling import Pooling
from cosalign.core.match.calibration import calibrate, damaged
from cosalign.core.runtime.arrays import Array, Strings
from cosalign.core.runtime.threads import team
from cosalign.core.search.neighbours import nearest
from cosalign.core.text.characters import class_runs
from cosalign.core.text.tokens import TOKENIZER_VERSION, Tokenizer
from cosalign.core.text.vocabulary import MAX_WORDS
from cosalign.core.train.training import Pairs, train
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.store.blobs import Blob, prefixed, word_blobs
from cosalign.formats.store.manifest import new_manifest
from cosalign.formats.vectors import transformer
from cosalign.formats.vectors.table import StoredTable
from cosalign.model import Encoder
from cosalign.tasks import progress
from cosalign.tasks.evaluate import retrieval
from cosalign.tasks.mapping import fit_maps
from cosalign.tasks.parts import Corpus
from cosalign.tasks.sampling import Keyed, Langs, Pairing, Survey, TrainingPairs, sample, survey

log = logging.getLogger(__name__)

DEFAULT_DIM = 512
DEFAULT_SAMPLE = 1_000_000
MAX_POOLED_WIDTH = 8192
REFERENCE_SENTENCES = 1024
FINGERPRINTS = 1 << 15
_ORDER_GAIN = 0.45  # of the coefficients after the first, in a learned model
_FEWEST_TO_CALIBRATE = 8


@dataclass(frozen=True)
class FitSettings:
    langs: tuple[str, ...] = ()  # in the order of the input's columns; empty if they vary by row
    tables: Mapping[str, StoredTable] = field(default_factory=dict)
    transformer: str | None = None
    layer: int | None = None
    pivot: str | None = None
    recipe: str = "default"
    pooling: str = "dct"
    coefficients: int | None = None
    dim: int | None = None
    seed: int = 0
    sample: int = DEFAULT_SAMPLE
    epochs: int | None = None
    threads: int | None = None
    word_chars: str = ""
    map_from: str = "sentences"
    dictionaries: Mapping[str, str] = field(default_factory=dict)
    max_rejected: float | None = None

    @property
    def words(self) -> str:
        return "transformer" if self.transformer else "pretrained" if self.tables else "learned"

    def check(self) -> None:
        learned = self.words == "learned"
        faults = {
            "--recipe is default or paper": self.recipe not in ("default", "paper"),
            "--pooling is dct or mean": self.pooling not in ("dct", "mean"),
            "--coefficients, --dim and --sample are at least 1": any(
                value is not None and value < 1 for value in (self.coefficients, self.dim, self.sample)
            ),
            "give --vectors or --transformer, not both": self.tables and self.transformer,
            "--recipe paper needs --vectors or --transformer": learned and self.recipe == "paper",
            "--layer needs --transformer": self.layer is not None and not self.transformer,
            "--epochs is for a learned table, not --vectors or --transformer": self.epochs and not learned,
            "--pooling mean has no --coefficients": self.pooling == "mean" and (self.coefficients or 1) > 1,
            f"--map-from {self.map_from} needs --vectors": self.map_from != "sentences" and not self.tables,
            "--map-from dictionary and --dictionary go together": (self.map_from == "dictionary")
            != bool(self.dictionaries),
        }
        for message, found in faults.items():
            if found:
                raise InputError(message)

    def choose_pivot(self) -> str:
        if self.pivot and self.langs and not languages.choose(self.pivot, self.langs):
            raise InputError(f"unknown language {self.pivot!r} for --pivot: the input has {', '.join(self.langs)}")
        return (
            languages.choose(self.pivot or "en", self.langs) or self.pivot or (*self.langs, "en")[-1 - bool(self.langs)]
        )

    def pooled_by(self) -> Pooling:
        if self.pooling == "mean":
            return Pooling(mean=True)
        count = self.coefficients or 2
        return Pooling((1.0, *[_ORDER_GAIN] * (count - 1))) if self.words == "learned" else Pooling.dct(count)


@dataclass(frozen=True)
class Drawn:
    """What was read from the corpus."""

    survey: Survey
    training: TrainingPairs
    held_out: dict[Langs, Keyed]
    sample: dict[Langs, Keyed]


def pairing_for(settings: FitSettings) -> Pairing:
    known = tuple(settings.tables) or settings.langs or None
    return Pairing(Tokenizer(class_runs(settings.word_chars)), settings.choose_pivot(), settings.seed, known)


def draw(corpus: Corpus, settings: FitSettings) -> Drawn:
    settings.check()
    pairing = pairing_for(settings)
    found = survey(corpus, pairing, settings.max_rejected)
    held_out = found.held_out()
    training = TrainingPairs.without(held_out, pairing)
    most = {"sentences": FINGERPRINTS, "dictionary": FINGERPRINTS, "alignments": 200_000}[settings.map_from]
    size = settings.sample if settings.words == "learned" else min(settings.sample, most * len(held_out))
    return Drawn(found, training, held_out, sample(corpus, training, found, size))


def start_model(drawn: Drawn, settings: FitSettings) -> Encoder:
    """A model with its words and vocabularies, and no maps yet."""
    present = list(dict.fromkeys(lang for pair in drawn.sample for lang in pair))
    if absent := [lang for lang in (*settings.langs, *settings.tables) if lang not in present]:
        raise InputError(
            f"unknown language {absent[0]!r}: the input has no usable pair in it, only in {', '.join(present)}"
        )
    langs = list(settings.langs) or present
    pivot = drawn.training.pairing.pivot
    pivot = pivot if pivot in present or settings.pivot else next(iter(drawn.sample))[1]
    pooling = settings.pooled_by()
    tokenizer = drawn.training.pairing.tokenizer
    stored: dict[str, Any] = {
        "langs": langs,
        "pivot": pivot,
        "words": settings.words,
        "recipe": settings.recipe,
        "pooling": settings.pooling,
        "gains": list(pooling.gains),
        "tokenizer": TOKENIZER_VERSION,
    }
    blobs = {"tokenizer": Blob.of(tokenizer.runs)}
    for number, lang in enumerate(langs):
        words = drawn.survey.words[lang]
        most = min(MAX_WORDS // 2, MAX_WORDS // len(langs))
        blobs |= prefixed(
            f"vocabulary{number}", word_blobs(words.words[:most]) | {"counts": Blob.of(words.counts[:most])}
        )
        blobs |= prefixed(f"table{number}", settings.tables[lang].blobs) if settings.tables else {}
    if settings.tables:
        stored["widths"] = [settings.tables[lang].manifest["width"] for lang in langs]
        stored["ngrams"] = [settings.tables[lang].manifest["ngrams"] for lang in langs]
    elif settings.transformer:
        stored["transformer"], files = transformer.pin(settings.transformer, settings.layer)
        stored["widths"] = [stored["transformer"]["width"]] * len(langs)
        blobs |= prefixed("transformer", files)
    else:
        width, rest = divmod(settings.dim or DEFAULT_DIM, pooling.coefficients)
        if not width or (rest and settings.dim):
            raise InputError(f"--dim must be a multiple of the {pooling.coefficients} coefficients of a learned model")
        stored["widths"] = [width if settings.dim else min(width, DEFAULT_DIM // 2)] * len(langs)
    if max(stored["widths"]) * pooling.coefficients > MAX_POOLED_WIDTH:
        raise InputError(f"coefficients times the words' width is over {MAX_POOLED_WIDTH:,}; take fewer --coefficients")
    if pivot not in present:
        raise InputError(f"unknown language {pivot!r} for --pivot: the input has {', '.join(present)}")
    return Encoder(new_manifest("model", settings=stored), blobs)


def _learn(encoder: Encoder, drawn: Drawn, settings: FitSettings) -> tuple[dict[str, Blob], dict[str, Any]]:
    groups, held_out = ([keyed.pairs for keyed in side.values()] for side in (drawn.sample, drawn.held_out))
    vocabularies = [encoder.vocabulary(lang) for lang in encoder.langs]
    width = encoder.settings["widths"][0]
    with team(settings.threads) as workers:
        trained = train(
            groups, held_out, vocabularies, encoder.tokenizer, encoder.pooling, width,
            settings.seed, workers, settings.epochs, progress.stage,
        )  # fmt: skip
    blobs = {"table.keys": Blob.of(trained.table.keys), "table.rows": Blob.of(trained.table.rows)}
    return blobs, {
        "epochs": trained.epochs,
        "pairs": {"-".join(langs): len(keyed) for langs, keyed in drawn.sample.items()},
    }


def _length_offsets(encoder: Encoder, drawn: Drawn) -> dict[str, Blob]:
    """How much longer than the pivot's each language's sentences are, as a logarithm."""
    offsets = {encoder.settings["pivot"]: 0.0}
    for langs, keyed in sorted(drawn.sample.items(), key=lambda item: item[0][1] not in offsets):
        sides = zip(langs, (keyed.pairs.left, keyed.pairs.right), strict=True)
        left, right = (encoder.embedder(lang).embed(texts[:REFERENCE_SENTENCES]).log_lengths() for lang, texts in sides)
        longer = float(np.median(left - right))
        offsets.setdefault(langs[1], offsets.get(langs[0], longer) - longer)
        offsets.setdefault(langs[0], offsets[langs[1]] + longer)
    return {
        f"length{encoder.langs.index(lang)}.offset": Blob.of(np.array([offset])) for lang, offset in offsets.items()
    }


def _references(encoder: Encoder, drawn: Drawn) -> Iterator[tuple[str, Blob]]:
    """Sentences that a pair's cosine is set against, and the keys by which the training corpus is known again."""
    sides: dict[str, Strings] = {}
    for langs, keyed in sorted(drawn.sample.items(), key=lambda item: len(item[1])):
        sides |= {langs[0]: keyed.pairs.left, langs[1]: keyed.pairs.right}
    for number, lang in enumerate(encoder.langs):
        yield f"reference{number}.vectors", Blob.of(encoder.encode(sides[lang][:REFERENCE_SENTENCES], lang))
    yield (
        "fingerprints",
        Blob.of(np.unique(np.concatenate([keyed.keys for keyed in drawn.sample.values()]))[:FINGERPRINTS]),
    )


def _examples(encoder: Encoder, langs: Langs, pairs: Pairs, settings: FitSettings) -> tuple[Array, Array]:
    """The evidence of right pairs and of wrong ones."""
    left = encoder.encode(pairs.left, langs[0])
    right = encoder.encode(pairs.right, langs[1])
    # A held-out pair that looks no better than chance is most likely a fault of the corpus.
    cosines = left @ right.T
    plausible = np.flatnonzero(cosines.diagonal() > np.quantile(cosines[~np.eye(len(pairs), dtype=bool)], 0.98))
    if len(plausible) >= _FEWEST_TO_CALIBRATE:
        pairs = pairs.take(plausible)
        right = right[plausible]
    near = nearest(right, right, 3)
    # The very nearest may be a paraphrase, and so a true translation.
    similar = np.where(near.scores[:, 1] < 0.75, near.ids[:, 1], np.roll(np.arange(len(pairs)), 1))
    wrong = damaged(pairs, similar, np.random.default_rng(settings.seed))
    good, bad = (encoder.evidence(some.left, some.right, langs, settings.threads) for some in (pairs, wrong))
    return good[~np.isnan(good[:, 0])], bad[~np.isnan(bad[:, 0])]


def _calibrations(encoder: Encoder, drawn: Drawn, settings: FitSettings) -> dict[str, Blob]:
    """One for each language beside the pivot, and one over them all for pairs that were never seen together."""
    most = 200 if settings.transformer else None
    held = {langs: keyed.pairs.take(np.arange(len(keyed))[:most]) for langs, keyed in drawn.held_out.items()}
    examples = {
        langs: _examples(encoder, langs, pairs, settings)
        for langs, pairs in held.items()
        if len(pairs) >= _FEWEST_TO_CALIBRATE
    }
    examples = {langs: found for langs, found in examples.items() if min(map(len, found)) > 1}
    chosen = {}
    if len(examples) > 1:
        pivot = encoder.settings["pivot"]
        chosen = {f"calibration{encoder.langs.index(a)}": found for (a, b), found in examples.items() if b == pivot}
    if examples:
        good, bad = (np.concatenate(kind)[:: len(examples)] for kind in zip(*examples.values(), strict=True))
        chosen["calibration"] = good, bad
    with team(1):
        arrays = {name: calibrate(*found, settings.seed).arrays() for name, found in chosen.items()}
    return {f"{name}.{key}": Blob.of(array) for name, found in arrays.items() for key, array in found.items()}


def _coverage(encoder: Encoder) -> dict[str, float]:
    """The percentage of each language's tokens that its table lists."""
    shares = {}
    for lang in encoder.langs if encoder.settings["words"] != "transformer" else ():
        vocabulary = encoder.vocabulary(lang)
        listed = encoder.table(lang).lists(vocabulary.words)
        shares[lang] = round(100 * float(vocabulary.counts[listed].sum() / max(1, vocabulary.counts.sum())), 2)
    return shares


def fit_drawn(corpus: Corpus, drawn: Drawn, settings: FitSettings) -> Encoder:
    encoder = start_model(drawn, settings)
    if settings.words == "learned":
        blobs, facts = _learn(encoder, drawn, settings)
    else:
        dim = settings.dim or (DEFAULT_DIM if settings.recipe == "default" else None)
        blobs, facts = fit_maps(
            encoder, corpus, drawn.training, drawn.sample, settings.map_from, settings.dictionaries, dim
        )
    encoder = encoder.extended(blobs)
    if settings.words == "learned" and encoder.dim >= 8 * length.VALUES:
        encoder = encoder.extended(_length_offsets(encoder, drawn))
    encoder = encoder.extended(dict(_references(encoder, drawn)))
    held_out = [
        direction
        for langs, keyed in drawn.held_out.items()
        for direction in retrieval(encoder, dict(zip(langs, (keyed.pairs.left, keyed.pairs.right), strict=True)))
        if len(keyed) > 1
    ]
    report = drawn.survey.counts.summary() | facts | {"seed": settings.seed, "coverage": _coverage(encoder)}
    report["held_out"] = [direction.summary() for direction in held_out]
    return encoder.extended(_calibrations(encoder, drawn, settings), fit=report)


def warn_of_faults(encoder: Encoder, tables: Sequence[str]) -> None:
    report = encoder.manifest["fit"]
    for lang in tables:
        vocabulary = encoder.vocabulary(lang)
        common = vocabulary.words[:2000]
        shares = {other: float(encoder.table(other).lists(common).mean()) for other in tables}
        better = max(shares, key=lambda other: shares[other])
        if shares[lang] < 0.4 or shares[better] > shares[lang] + 0.15:
            cause = "is it another language's" if better == lang else f"are the tables of {lang} and {better} swapped"
            log.warning("the table for %s has only %.0f%% of its common words: %s?", lang, 100 * shares[lang], cause)
    if not report["held_out"]:
        log.warning("too few pairs to hold any out: the model's accuracy is unknown")
    for found in report["held_out"][::2]:
        if found["cosine"]["p1"] < max(3, min(50, 400 / found["pairs"])):
            log.warning(
                "held-out accuracy from %s to %s is near chance (%.1f%%): are the sides translations, line by line?",
                *(found["source"], found["target"], found["cosine"]["p1"]),
            )


def fit(corpus: Corpus, settings: FitSettings) -> Encoder:
    if settings.tables:
        chosen = {languages.choose(lang, settings.langs) or lang: table for lang, table in settings.tables.items()}
        if absent := [lang for lang in settings.langs if lang not in chosen]:
            raise InputError(f"no --vectors for {absent[0]!r}; they were given for {', '.join(chosen)}")
        settings = replace(settings, tables=chosen)
    encoder = fit_drawn(corpus, draw(corpus, settings), settings)
    warn_of_faults(encoder, list(settings.tables))
    return encoder
