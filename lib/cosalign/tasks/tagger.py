"""A CRF tagger over words' atoms, which tags any language that is coded against the same ones."""

from __future__ import annotations

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pycrfsuite

from cosalign.core.embed.pooling import Pooling
from cosalign.core.embed.tables import LearnedTable
from cosalign.core.runtime.arrays import spans
from cosalign.core.text.characters import SIGN, fold
from cosalign.core.text.tokens import Tokenizer
from cosalign.errors import InputError
from cosalign.formats.corpus.conllu import Sentence
from cosalign.formats.store.blobs import Blob, load_blobs, scratch_file
from cosalign.formats.store.manifest import Manifest, new_manifest, read_manifest
from cosalign.formats.store.storage import Location
from cosalign.tasks import progress
from cosalign.tasks.codes import Codes

log = logging.getLogger(__name__)

Features = dict[str, float]
_CACHED_WORDS = 200_000
# Of the default recipe; chosen on English and Czech.
_BANDS = (30, 100, 300, 1000, 3000)
_ATOM_WEIGHT = 2.0
_NEIGHBOUR_WEIGHT = 0.3
_DECAY = 3.0


def _shape(form: str) -> list[str]:
    """What a word looks like, in terms that mean the same in most languages."""
    kinds = {unicodedata.category(char)[0] for char in form}
    if "L" not in kinds:
        return ["number"] if "N" in kinds else ["sign", "punctuation" if kinds == {"P"} else "symbol", f"is {form[:2]}"]
    case = "upper" if len(form) > 1 and form.isupper() else "title" if form[0].isupper() else "lower"
    return [case, *["digit"] * ("N" in kinds)]


class Featuriser:
    """Each distinct form is coded once."""

    def __init__(self, codes: Codes, lang: str, settings: Mapping[str, Any]) -> None:
        self._codes = codes
        self._lexicon = codes.lexicon(lang)
        self._kind = settings["features"]
        self._paper = settings["recipe"] == "paper"
        self._tokenizer = Tokenizer(codes.blobs["tokenizer"].array)
        self._cache: dict[str, tuple[Features, Features, Features]] = {}

    def _vectors(self, forms: list[str]) -> Any:
        words = pa.array(forms, pa.string())
        table = self._lexicon.table
        vectors = table.lookup(words)
        if isinstance(table, LearnedTable):
            # A treebank's word may be several of our tokens (l', e-mail), and the table knows only those.
            tokens = self._tokenizer.scan(words)
            pieces = np.vstack([vectors[:1] * 0, table.lookup(tokens.words())])
            is_sign = self._tokenizer.classes[tokens.data[tokens.starts]] == SIGN
            rows = np.where(is_sign & (tokens.data[tokens.starts] < 128), 0, np.arange(1, len(pieces))).astype(np.int32)
            pooled = Pooling(mean=True).apply(pieces, rows, tokens.offsets)
            several = (np.diff(tokens.offsets) > 1) & pooled.any(axis=1)
            vectors[several] = pooled[several]
        return self._lexicon.prepared(vectors)

    def _describe(self, forms: list[str]) -> list[Features]:
        if self._kind == "none":
            return [{} for _ in forms]
        vectors = self._vectors(forms)
        if self._kind == "dense":
            return [{str(n): value for n, value in enumerate(row) if value} for row in vectors.tolist()]
        coded = self._codes.code(vectors)
        described = []
        for start, stop in zip(coded.indptr, coded.indptr[1:], strict=False):
            weights = coded.data[start:stop]
            weights = np.ones(len(weights)) if self._paper else weights / np.linalg.norm(weights) * _ATOM_WEIGHT
            described.append(dict(zip(map(str, coded.indices[start:stop]), weights.tolist(), strict=True)))
        return described

    @cached_property
    def _rank_of(self) -> dict[str, int]:
        words = fold(self._lexicon.words[: _BANDS[-1]]).to_pylist()
        return {word: rank for rank, word in reversed(list(enumerate(words)))}

    def _ranks(self, forms: list[str]) -> list[int]:
        """The commonest words are function words in every language."""
        return [self._rank_of.get(word, _BANDS[-1]) for word in fold(pa.array(forms, pa.string())).to_pylist()]

    def learn(self, sentences: Sequence[Sentence]) -> None:
        if len(self._cache) > _CACHED_WORDS:
            self._cache.clear()
        forms = list({form: None for sentence in sentences for form in sentence.forms if form not in self._cache})
        for span in spans(len(forms), 8192):
            described = zip(forms[span], self._describe(forms[span]), self._ranks(forms[span]), strict=True)
            for form, own, rank in described:
                looks = _shape(form) + ["no atom"] * (not own)
                if looks[0] not in ("number", "sign"):
                    looks += [f"beyond {least}" for least in _BANDS if rank >= least]
                own = own if self._paper else own | dict.fromkeys(looks, 1.0)
                share = 1.0 if self._paper else _NEIGHBOUR_WEIGHT
                before, after = ({f"{side}{name}": value * share for name, value in own.items()} for side in "<>")
                self._cache[form] = before, own, after

    def __call__(self, forms: Sequence[str], spelled: bool) -> list[Features]:
        """`spelled` adds features that mean something only in the language of the training text."""
        items = [({}, {}, {}), *(self._cache[form] for form in forms), ({}, {}, {})]
        features = [items[n][0] | items[n + 1][1] | items[n + 2][2] for n in range(len(forms))]
        if not self._paper:
            # A capital says little at the start of a sentence.
            if "title" in features[0]:
                features[0]["first title"] = features[0].pop("title")
            features[0]["first"] = features[-1]["last"] = 1.0
            for own, form in zip(features, map(str.lower, forms) if spelled else (), strict=False):
                own |= {f"word {form}": 1.0, f"end {form[-2:]}": 1.0, f"end {form[-3:]}": 1.0}
        return features


class _Trainer(pycrfsuite.Trainer):  # type: ignore[misc]
    def message(self, message: str) -> None:
        progress.advance(message.startswith("***** Iteration"))


def train(
    sentences: Sequence[Sentence], codes: Codes, lang: str, settings: dict[str, Any], iterations: int
) -> tuple[Manifest, Blob]:
    featuriser = Featuriser(codes, lang, settings)
    trainer = _Trainer()
    file = scratch_file()
    tagged = [sentence for sentence in sentences if "_" not in sentence.tags]
    if not tagged:
        raise InputError("no sentence has a UPOS tag on every word")
    if len(tagged) < len(sentences):
        log.warning("%d sentences have words without a tag, and are left out", len(sentences) - len(tagged))
    featuriser.learn(tagged)
    for sentence in tagged:
        # Once without the spelling too, or the tagger would lean on it and fail in other languages.
        for spelled in (False,) if settings["recipe"] == "paper" else (False, True):
            trainer.append(featuriser(sentence.forms, spelled), sentence.tags)
    trainer.set_params({"max_iterations": iterations} | ({} if settings["recipe"] == "paper" else {"c2": _DECAY}))
    with progress.stage("training", iterations):
        trainer.train(file.uri)
    tags = Counter(tag for sentence in tagged for tag in sentence.tags)
    counts = {"sentences": len(tagged), "words": tags.total(), "tags": dict(tags.most_common())}
    manifest = new_manifest("tagger", settings=settings | {"lang": lang}, signature=codes.atoms_signature, **counts)
    return manifest, Blob.of(np.fromfile(file.uri, np.uint8))


class Tagger:
    """CRFsuite's own tagger cannot be pickled, so this one travels as bytes and opens where it is used."""

    def __init__(self, manifest: Manifest, crf: Blob, codes: Codes, lang: str) -> None:
        self.manifest = manifest
        self._crf = crf
        self.codes = codes
        self.lang = lang

    def __reduce__(self) -> tuple[type[Tagger], tuple[Manifest, Blob, Codes, str]]:
        return Tagger, (self.manifest, self._crf, self.codes, self.lang)

    @classmethod
    def load(cls, path: str, codes_path: str | None, lang: str) -> Tagger:
        folder = Location.of(path)
        manifest = read_manifest(folder, "tagger")
        blobs = load_blobs(folder, manifest)
        crf = blobs.pop("crf")
        if Blob.of(crf.array).digest != crf.digest:  # CRFsuite trusts its file
            raise InputError(f"{folder / 'crf.npy'}: damaged")
        codes = Codes.load(codes_path) if codes_path else Codes(manifest["codes"], blobs)
        if codes.atoms_signature != manifest["signature"]:
            raise InputError(
                f"{codes_path}: has other atoms than the tagger was trained on; extend its codes by `sparse code`"
            )
        return cls(manifest, crf, codes, codes.language(lang))

    @cached_property
    def _opened(self) -> tuple[Any, Featuriser, bytes]:
        tagger = pycrfsuite.Tagger()
        content = self._crf.array.tobytes()
        tagger.open_inmemory(content)  # it keeps no reference of its own
        return tagger, Featuriser(self.codes, self.lang, self.manifest["settings"]), content

    def tag(self, sentences: Sequence[Sentence]) -> list[list[str]]:
        tagger, featuriser, _ = self._opened
        featuriser.learn(sentences)
        spelled = self.lang == self.manifest["settings"]["lang"]
        return [tagger.tag(featuriser(sentence.forms, spelled)) if sentence.forms else [] for sentence in sentences]


def evaluate(tagger: Tagger, sentences: Sequence[Sentence]) -> dict[str, Any]:
    given = (tag for sentence in sentences for tag in sentence.tags)
    guessed = (tag for span in spans(len(sentences), 2000) for tags in tagger.tag(sentences[span]) for tag in tags)
    pairs = [(gold, guess) for gold, guess in zip(given, guessed, strict=True) if gold != "_"]
    golds = Counter(gold for gold, _ in pairs)
    guesses = Counter(guess for _, guess in pairs)
    right = Counter(gold for gold, guess in pairs if gold == guess)
    known = tagger.manifest["tags"]
    if unknown := sorted(set(golds) - set(known)):
        hint = "; UD 1 has CONJ where UD 2 has CCONJ" * any(re.fullmatch("C?CONJ", tag) for tag in unknown)
        log.warning("the tag sets differ: the tagger never saw %s%s", ", ".join(unknown), hint)
    majority, count = golds.most_common(1)[0]
    return {
        "words": len(pairs),
        "accuracy": right.total() / len(pairs),
        "majority_tag": majority,
        "majority_accuracy": count / len(pairs),
        "tags": {
            tag: {
                "words": n,
                "precision": right[tag] / max(1, guesses[tag]),
                "recall": right[tag] / n,
                "f": 2 * right[tag] / (n + guesses[tag]),
            }
            for tag, n in golds.most_common()
        },
    }
