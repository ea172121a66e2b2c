"""Fitting each language's map into the pivot's space: on sentences, on a word list, or on word alignments."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cosalign.core.embed.maps import Map, Moments, procrustes_maps, whitened_maps
from cosalign.core.embed.pooling import make_unit
from cosalign.core.match.alignment import align
from cosalign.core.runtime.arrays import Array, Strings, spans
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.records import Batch
from cosalign.formats.store.blobs import Blob
from cosalign.formats.vectors.wordlist import read_word_pairs
from cosalign.model import Encoder, chunks
from cosalign.tasks.parts import Corpus
from cosalign.tasks.sampling import Keyed, Langs, TrainingPairs, merged

log = logging.getLogger(__name__)


def _add(sums: dict[str, Moments], lang: str, x: Array, y: Array, weights: Array | None = None) -> None:
    usable = x.any(axis=1) & y.any(axis=1)
    if weights is not None:
        x = x * np.sqrt(weights)[:, None]
        y = y * np.sqrt(weights)[:, None]
    found = Moments.of(x[usable], y[usable])
    sums[lang] = sums[lang] + found if lang in sums else found


def _sentence_moments(encoder: Encoder, corpus: Corpus, training: TrainingPairs) -> dict[str, Moments]:
    shared = corpus.share(encoder)

    def total(batches: Iterator[Batch]) -> dict[str, Moments]:
        own = shared()
        sums = dict[str, Moments]()
        unit = own.settings["recipe"] == "default"
        for langs, keyed in training(batches):
            sides = keyed.pairs.left, keyed.pairs.right
            for span in chunks(*sides):
                x, y = (
                    own.embedder(lang).embed(side[span]).pool(own.pooling, unit=unit)
                    for lang, side in zip(langs, sides, strict=True)
                )
                _add(sums, langs[0], x, y)
        return sums

    return corpus.scan("summing", total, lambda first, second: merged(first, second, Moments.__add__))


def _word_moments(
    encoder: Encoder, langs: Langs, left: Strings, right: Strings, weights: Array | None = None
) -> Moments:
    sums: dict[str, Moments] = {}
    tables = [encoder.table(lang) for lang in langs]
    for span in spans(max(1, len(left)), 8192):
        x, y = (table.lookup(words[span]) for table, words in zip(tables, (left, right), strict=True))
        if encoder.settings["recipe"] == "default":
            make_unit(x)
            make_unit(y)
        _add(sums, langs[0], x, y, None if weights is None else weights[span])
    return sums[langs[0]]


def _aligned_moments(encoder: Encoder, langs: Langs, keyed: Keyed) -> Moments:
    left = encoder.tokenizer.number(keyed.pairs.left)
    right = encoder.tokenizer.number(keyed.pairs.right)
    left_ids, right_ids, counts = align(left, right)
    return _word_moments(encoder, langs, left.words.take(left_ids), right.words.take(right_ids), np.log1p(counts))


def _listed_moments(encoder: Encoder, langs: Langs, dictionaries: Mapping[str, str], given: Counter[str]) -> Moments:
    label = languages.choose(langs[0], list(dictionaries))
    if label is None:
        raise InputError(f"no --dictionary for {langs[0]!r}")
    pairs = read_word_pairs(dictionaries[label], langs, [encoder.table(lang).lists for lang in langs])
    given[langs[0]] = len(pairs)
    return _word_moments(encoder, langs, pairs.left, pairs.right)


def fit_maps(
    encoder: Encoder,
    corpus: Corpus,
    training: TrainingPairs,
    sample: Mapping[Langs, Keyed],
    map_from: str,
    dictionaries: Mapping[str, str],
    dim: int | None,
) -> tuple[dict[str, Blob], dict[str, Any]]:
    pivot = encoder.settings["pivot"]
    coefficients = encoder.pooling.coefficients
    given = Counter[str]()
    for first, second in sample:
        if second != pivot or first == pivot:
            raise InputError(
                f"some rows pair {first} with {second}; maps need every language beside the pivot, {pivot}"
            )
    if map_from == "sentences":
        moments = _sentence_moments(encoder, corpus, training)
    elif map_from == "alignments":
        moments = {langs[0]: _aligned_moments(encoder, langs, keyed) for langs, keyed in sample.items()}
    else:
        moments = {langs[0]: _listed_moments(encoder, langs, dictionaries, given) for langs in sample}
    for lang, _ in sample:
        if lang not in moments or not moments[lang].count:
            raise InputError(f"no {lang}-{pivot} pair has a word of each table; are these the right --vectors?")
        if moments[lang].count < (width := max(moments[lang].xy.shape)):
            log.warning(
                "%s: only %d pairs for a map of %d dimensions; it will be poor", lang, moments[lang].count, width
            )
    if map_from != "sentences":
        # The DCT is linear, so a map of words acts on each coefficient alike.
        by_word = procrustes_maps(moments, pivot, dim and max(1, dim // coefficients))
        eye = np.eye(coefficients, dtype=np.float32)
        maps = {lang: own if own.matrix is None else Map(np.kron(eye, own.matrix)) for lang, own in by_word.items()}
    elif encoder.settings["recipe"] == "paper" or dim is None:
        maps = procrustes_maps(moments, pivot, dim)
    else:
        maps = whitened_maps(moments, pivot, dim)
    blobs = {
        f"map{encoder.langs.index(lang)}.{name}": Blob.of(array)
        for lang, own in maps.items()
        for name, array in vars(own).items()
        if array is not None
    }
    facts = {
        "map_from": map_from,
        "pairs": {f"{lang}-{pivot}": int(sums.count) for lang, sums in sorted(moments.items())},
    }
    return blobs, facts | ({"pairs_given": dict(given)} if given else {})
