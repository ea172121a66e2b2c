"""A loader for each format version of a model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cosalign.core.text.tokens import TOKENIZER_VERSION, Tokenizer
from cosalign.errors import InputError
from cosalign.formats.store.blobs import Blob, Blobs, blobs_under, digests_of, load_blobs
from cosalign.formats.store.manifest import MANIFEST, read_manifest, signature_of
from cosalign.formats.store.storage import Location
from cosalign.model.encoder import Encoder
from cosalign.model.fitted import FittedModel, Lineage, StoredModel, checksum_of
from cosalign.model.margin_scorer import MarginScorer
from cosalign.model.match_scorer import MatchScorer
from cosalign.model.report import FitReport
from cosalign.model.scorer import Scorer
from cosalign.model.spec import ModelSpec
from cosalign.model.words.base import BaseWords
from cosalign.model.words.learned import LearnedWords
from cosalign.model.words.mapped import PretrainedWords, TransformerWords
from cosalign.model.words.source import Stored, WordSource

_WORD_SOURCES: dict[str, type[WordSource]] = {
    source.kind: source for source in (LearnedWords, BaseWords, PretrainedWords, TransformerWords)
}
_SCORERS: dict[int, type[Scorer]] = {scorer.version: scorer for scorer in (MarginScorer, MatchScorer)}


def _starting_with(prefixes: tuple[str, ...], blobs: Blobs) -> dict[str, Blob]:
    return {name: blob for name, blob in blobs.items() if name.startswith(prefixes)}


def _fitted(stored: StoredModel, encoder: Encoder, scorer: Scorer | None, lineage: Lineage | None) -> FittedModel:
    text = _starting_with(("vocabulary", "fingerprints"), stored.blobs)
    return FittedModel(encoder, scorer, text, FitReport.from_json(stored.manifest["fit"]), lineage, origin=stored)


def _open_format_1(stored: StoredModel) -> FittedModel | None:
    """One source of words, a scorer of version 1, and one signature over both."""
    settings = stored.manifest["settings"]
    if stored.manifest["signature"] != signature_of([settings, digests_of(stored.blobs)]):
        return None
    source_settings = {name: settings[name] for name in ("ngrams", "transformer") if name in settings}
    words = Stored(source_settings, _starting_with(("table", "length", "map", "transformer"), stored.blobs))
    tokenizer = Tokenizer(stored.blobs["tokenizer"].array)
    encoder = Encoder.of(_WORD_SOURCES[settings["words"]](ModelSpec.from_json(settings), tokenizer, words))
    scorer = None
    if "calibration.hidden" in stored.blobs:
        scorer = MarginScorer(encoder, Stored({}, _starting_with(("calibration", "reference"), stored.blobs)))
    return _fitted(stored, encoder, scorer, Lineage(stored.manifest["signature"]))


def _without(key: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name != key}


def _open_format_2(stored: StoredModel) -> FittedModel | None:
    """Each source of words, and the scorer, has settings and arrays of its own."""
    manifest = stored.manifest
    if manifest["checksum"] != checksum_of(manifest, digests_of(stored.blobs)):
        return None
    settings = manifest["settings"]
    spec = ModelSpec.from_json(settings)
    tokenizer = Tokenizer(stored.blobs["tokenizer"].array)
    sources = []
    for source in settings["sources"]:
        words = Stored(_without("kind", source), blobs_under(source["kind"], stored.blobs))
        sources.append(_WORD_SOURCES[source["kind"]](spec, tokenizer, words))
    encoder = Encoder(spec, tokenizer, tuple(sources), tuple(settings["weights"]))
    scorer = None
    if "scorer" in manifest:
        parts = Stored(_without("version", manifest["scorer"]), blobs_under("scorer", stored.blobs))
        scorer = _SCORERS[manifest["scorer"]["version"]](encoder, parts)
    return _fitted(stored, encoder, scorer, Lineage(**manifest["lineage"]) if "lineage" in manifest else None)


_LOADERS = {1: _open_format_1, 2: _open_format_2}


def open_model(stored: StoredModel, name: object = "the model") -> FittedModel:
    manifest = stored.manifest
    model = None
    with suppress(KeyError, TypeError, AttributeError):
        scorer_version = manifest.get("scorer", {}).get("version", 1)
        if manifest["settings"]["tokenizer"] > TOKENIZER_VERSION or scorer_version > max(_SCORERS):
            raise InputError(f"{name}: its tokeniser or scorer is newer than this cosalign's; upgrade it")
        model = _LOADERS[manifest["format_version"]](stored)
    if model is None:
        raise InputError(f"{name}: damaged or edited: it does not match its signature")
    return model


def load_model(path: str | os.PathLike[str] | Location, verify: bool = True) -> FittedModel:
    """`verify` reads every array once, to see that no byte of it has changed."""
    folder = Location.of(path)
    manifest = read_manifest(folder, "model")
    if not isinstance(manifest.get("arrays"), dict):
        raise InputError(f"{folder / MANIFEST}: damaged or edited: it lists no arrays")
    return open_model(StoredModel(manifest, load_blobs(folder, manifest, verify)), folder / MANIFEST)
