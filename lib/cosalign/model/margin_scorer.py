"""The scorer of version 1, which models of format 1 have. It is read, and no longer fitted."""

from __future__ import annotations

import numpy as np

from cosalign.core.embed.pooling import empty_rows
from cosalign.core.match.margin_evidence import FEATURES, MarginSide, margin_evidence
from cosalign.core.runtime.arrays import Floats, Strings
from cosalign.core.text.pairs import Langs, Pairs
from cosalign.formats.store.blobs import Blob
from cosalign.model.encoder import Encoder
from cosalign.model.scorer import Scorer


class MarginScorer(Scorer):
    version = 1
    features = FEATURES
    threshold = 0.3

    def _side(self, texts: Strings, lang: str) -> MarginSide:
        analysis = self.encoder.analyse(texts, lang)
        reference = self.stored.blobs[f"{self.encoder.spec.group('reference', lang)}.vectors"].array
        return MarginSide(analysis.tokens, analysis.words[0], analysis.vectors, reference)

    def _evidence(self, pairs: Pairs, langs: Langs) -> Floats:
        first, second = map(self._side, pairs.sides, langs)
        evidence = margin_evidence(first, second, self.encoder.tokenizer.classes)
        evidence[empty_rows(first.vectors) | empty_rows(second.vectors)] = np.nan
        return evidence

    def evidence(self, pairs: Pairs, langs: Langs, threads: int | None = None) -> Floats:
        import scipy.linalg  # noqa: F401 - the kernels' BLAS, which must be loaded before its threads can be limited

        return super().evidence(pairs, langs, threads)

    def probabilities(self, evidence: Floats, langs: Langs) -> Floats:
        return self._calibration(langs).probability(evidence)


def reference_blobs(encoder: Encoder, lang: str, texts: Strings) -> dict[str, Blob]:
    """The sentences that a pair's cosine is set against, for a language that is added to such a model."""
    return {f"{encoder.spec.group('reference', lang)}.vectors": Blob.of(encoder.encode(texts[:1024], lang))}
