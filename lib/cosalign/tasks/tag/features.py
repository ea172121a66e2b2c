"""What a tagger sees of a word and of its neighbours."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cosalign.core.embed.pooling import Pooling
from cosalign.core.embed.pretrained_table import PretrainedTable
from cosalign.core.runtime.arrays import Floats, spans
from cosalign.core.text.characters import SIGN
from cosalign.core.text.folding import fold
from cosalign.tasks.sparse.codes import Codes

Features = dict[str, float]

PROJECTED = "projected"  # the recipe of a tagger of one language, taught through word links
_CACHED_WORDS = 200_000
# Of the default recipe; chosen on English and Czech.
_BANDS = (30, 100, 300, 1000, 3000)
_ATOM_WEIGHT = 2.0
_NEIGHBOUR_WEIGHT = 0.3


@dataclass(frozen=True)
class TaggerSettings:
    lang: str  # of the text that it was trained on
    recipe: str = "default"
    features: str = "sparse"
    clitics: Sequence[str] = ()  # of a projected tagger, which cuts text into words as it cut its training text


class Roles(NamedTuple):
    """A word's features, as the word before, as the word itself, and as the word after."""

    before: Features
    itself: Features
    after: Features


_NO_WORD = Roles({}, {}, {})


def word_shape(form: str) -> list[str]:
    """What a word looks like, in terms that mean the same in most languages."""
    kinds = {unicodedata.category(char)[0] for char in form}
    if "L" not in kinds:
        return ["number"] if "N" in kinds else ["sign", "punctuation" if kinds == {"P"} else "symbol", f"is {form[:2]}"]
    case = "title" if form[0].isupper() else "lower"
    if len(form) > 1 and form.isupper():
        case = "upper"
    return [case, "digit"] if "N" in kinds else [case]


class Featuriser:
    """Each distinct form is coded once."""

    def __init__(self, codes: Codes, lang: str, settings: TaggerSettings) -> None:
        self._codes = codes
        self._words = codes.word_list(lang)
        self._kind = settings.features
        self._is_paper = settings.recipe == "paper"
        self._cache: dict[str, Roles] = {}

    def _vectors(self, forms: list[str]) -> Floats:
        words = pa.array(forms, pa.string())
        table = self._words.table
        vectors = table.lookup(words)
        if not isinstance(table, PretrainedTable):
            # A treebank's word may be several of our tokens (l', e-mail), and the table knows only those.
            tokenizer = self._codes.tokenizer
            tokens = tokenizer.scan(words)
            pieces = np.vstack([np.zeros((1, table.width), np.float32), table.lookup(tokens.words())])
            first_bytes = tokens.data[tokens.starts]
            is_sign = (tokenizer.classes[first_bytes] == SIGN) & (first_bytes < 128)
            rows = np.where(is_sign, 0, np.arange(1, len(pieces))).astype(np.int32)
            pooled = Pooling(mean=True).apply(pieces, rows, tokens.offsets)
            several = (np.diff(tokens.offsets) > 1) & pooled.any(axis=1)
            vectors[several] = pooled[several]
        return self._words.prepared(vectors)

    def _vector_features(self, forms: list[str]) -> list[Features]:
        if self._kind == "none":
            return [{} for _ in forms]
        vectors = self._vectors(forms)
        if self._kind == "dense":
            return [{str(n): value for n, value in enumerate(row) if value} for row in vectors.tolist()]
        coded = self._codes.code(vectors)
        features = []
        for start, stop in pairwise(coded.indptr):
            weights = coded.data[start:stop]
            weights = np.ones(len(weights)) if self._is_paper else weights / np.linalg.norm(weights) * _ATOM_WEIGHT
            features.append(dict(zip(map(str, coded.indices[start:stop]), weights.tolist(), strict=True)))
        return features

    @cached_property
    def _rank_of(self) -> dict[str, int]:
        words = fold(self._words.words[: _BANDS[-1]]).to_pylist()
        return {word: rank for rank, word in reversed(list(enumerate(words)))}

    def _ranks(self, forms: list[str]) -> list[int]:
        """The commonest words are function words in every language."""
        return [self._rank_of.get(word, _BANDS[-1]) for word in fold(pa.array(forms, pa.string())).to_pylist()]

    def _roles(self, form: str, features: Features, rank: int) -> Roles:
        share = 1.0
        if not self._is_paper:
            looks = word_shape(form)
            if not features:
                looks.append("no atom")
            if looks[0] not in ("number", "sign"):
                looks += [f"beyond {least}" for least in _BANDS if rank >= least]
            features = features | dict.fromkeys(looks, 1.0)
            share = _NEIGHBOUR_WEIGHT
        before = {f"<{name}": value * share for name, value in features.items()}
        after = {f">{name}": value * share for name, value in features.items()}
        return Roles(before, features, after)

    def learn(self, sentences: Sequence[Sequence[str]]) -> None:
        """Code the forms that are new, all at once."""
        if len(self._cache) > _CACHED_WORDS:
            self._cache.clear()
        new_forms = list(dict.fromkeys(form for forms in sentences for form in forms if form not in self._cache))
        for span in spans(len(new_forms), 8192):
            forms = new_forms[span]
            self._cache.update(
                zip(forms, map(self._roles, forms, self._vector_features(forms), self._ranks(forms)), strict=True)
            )

    def __call__(self, forms: Sequence[str], spelled: bool) -> list[Features]:
        """`spelled` adds features that mean something only in the language of the training text."""
        roles = [_NO_WORD, *(self._cache[form] for form in forms), _NO_WORD]
        features = [roles[n].before | roles[n + 1].itself | roles[n + 2].after for n in range(len(forms))]
        if self._is_paper:
            return features
        # A capital says little at the start of a sentence.
        if "title" in features[0]:
            features[0]["first title"] = features[0].pop("title")
        features[0]["first"] = 1.0
        features[-1]["last"] = 1.0
        if spelled:
            for word_features, form in zip(features, map(str.lower, forms), strict=True):
                word_features |= {f"word {form}": 1.0, f"end {form[-2:]}": 1.0, f"end {form[-3:]}": 1.0}
        return features
