"""Models that were learned from the very text that they judge.

A table remembers its training pairs, the wrong ones too. So the sentences beside the pivot fall into folds by their
hash, and each is judged by the model that was trained without its fold. A given model is the case of one fold.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cosalign.core.embed.pooling import make_unit
from cosalign.core.runtime.arrays import Array, Floats, Strings
from cosalign.core.text.markup import bare_text
from cosalign.core.text.pairs import Langs, Pairs
from cosalign.core.text.tokens import Tokenizer
from cosalign.model.fitted import FittedModel
from cosalign.model.spec import ModelSpec


def folds_of(sentence_keys: Array, count: int) -> Array:
    return np.asarray(sentence_keys % np.uint64(count), np.int64)


@dataclass(frozen=True)
class FoldedModel:
    models: Sequence[FittedModel]

    @property
    def spec(self) -> ModelSpec:
        return self.models[0].spec

    @property
    def tokenizer(self) -> Tokenizer:
        return self.models[0].tokenizer

    @property
    def dim(self) -> int:
        return sum(model.encoder.dim for model in self.models)

    @property
    def cost(self) -> int:
        return self.models[0].encoder.cost

    def can_score(self, langs: Langs) -> bool:
        return all(model.scorer and all(map(model.scorer.knows, langs)) for model in self.models)

    def by_fold(self, texts: Strings) -> Iterator[tuple[FittedModel, Array]]:
        """Each model, with the mask of the texts that it never saw."""
        if len(self.models) == 1:
            yield self.models[0], np.ones(len(texts), np.bool_)
            return
        folds = folds_of(self.tokenizer.keys(bare_text(texts)), len(self.models))
        yield from ((model, folds == fold) for fold, model in enumerate(self.models))

    def by_fold_of(self, pairs: Pairs, langs: Langs) -> Iterator[tuple[FittedModel, Array]]:
        return self.by_fold(pairs.right if langs[0] == self.spec.pivot else pairs.left)

    def score(self, pairs: Pairs, langs: Langs) -> Floats:
        scores = np.zeros(len(pairs), np.float32)
        for model, rows in self.by_fold_of(pairs, langs):
            scores[rows] = model.require_scorer().score(pairs.where(rows), langs)
        return scores

    def joined(self, vectors: Sequence[Floats], texts: Strings, lang: str) -> Floats:
        """Each model's vectors side by side, so that one search compares every pair under the right model.

        The pivot's sentences keep them all; any other keeps only those of the model that never saw it.
        """
        if len(self.models) == 1:
            return vectors[0]
        if lang != self.spec.pivot:
            vectors = [
                one * is_unseen[:, None] for one, (_, is_unseen) in zip(vectors, self.by_fold(texts), strict=True)
            ]
        joined = np.hstack(vectors)
        make_unit(joined)
        return joined

    def encode(self, texts: Strings, lang: str) -> Floats:
        return self.joined([model.encoder.encode(texts, lang) for model in self.models], texts, lang)
