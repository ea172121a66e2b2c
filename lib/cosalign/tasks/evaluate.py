"""Judging a model by translation retrieval, in every direction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Strings
from cosalign.core.runtime.hashing import hash_strings
from cosalign.core.search.retrieval import Ranking, rank
from cosalign.errors import InputError
from cosalign.formats.corpus.records import Source
from cosalign.formats.corpus.splits import Split
from cosalign.model import Encoder
from cosalign.tasks.parts import Counts, language_pairs, without_unknown_languages

MAX_PAIRS = 200_000


@dataclass(frozen=True)
class Direction:
    langs: tuple[str, str]
    queries: Strings
    candidates: Strings
    cosine: Ranking
    csls: Ranking
    zero_shot: bool = False

    def summary(self) -> dict[str, Any]:
        return {
            "source": self.langs[0],
            "target": self.langs[1],
            "pairs": len(self.queries),
            "zero_shot": self.zero_shot,
            "cosine": self.cosine.summary(),
            "csls": self.csls.summary(),
        }


def retrieval(encoder: Encoder, texts: Mapping[str, Strings]) -> list[Direction]:
    """Row `i` of every language's texts is the same sentence."""
    vectors = {lang: encoder.encode(own, lang, threads=None) for lang, own in texts.items()}
    fitted = encoder.manifest.get("fit", {}).get("pairs")
    directions = []
    for a, b in permutations(texts, 2):
        cosine, csls = (rank(vectors[a], vectors[b], hash_strings(texts[b]), csls) for csls in (False, True))
        zero_shot = bool(fitted) and not {f"{a}-{b}", f"{b}-{a}"} & set(fitted)
        directions.append(Direction((a, b), texts[a], texts[b], cosine, csls, zero_shot))
    return directions


def read_test_sets(encoder: Encoder, sources: Sequence[Source]) -> tuple[list[dict[str, Strings]], Counts]:
    """Inputs in the same languages make one test set."""
    counts = Counts()
    sets = dict[tuple[str, ...], list[dict[str, Strings]]]()
    for batch in (batch for source in sources for batch in Split(source).batches()):
        batch = without_unknown_languages(batch, encoder.langs)
        counts.see(batch)
        if counts.kept > MAX_PAIRS:
            raise InputError(
                f"{sources[0]}: over {MAX_PAIRS:,} rows; each is compared with all others, so give a sample"
            )
        if all(text.lang for text in batch.texts):
            found = [{encoder.language(text.lang or ""): batch.text(text) for text in batch.texts}]
        else:
            first, second = map(batch.text, batch.texts[:2])
            groups = language_pairs(batch, batch.texts, encoder.langs)
            found = [{a: first.filter(rows), b: second.filter(rows)} for a, b, rows in groups if a != b]
        for texts in found:
            sets.setdefault(tuple(sorted(texts)), []).append(texts)
    if not counts.kept:
        raise InputError(f"{sources[0]}: has no usable pair")
    joined = [
        {lang: pa.concat_arrays([texts[lang] for texts in parts]) for lang in parts[0]} for parts in sets.values()
    ]
    return joined, counts


def mean_p1(directions: Sequence[Direction]) -> dict[str, float]:
    return {
        measure: round(float(np.mean([getattr(found, measure).summary()["p1"] for found in directions])), 2)
        for measure in ("cosine", "csls")
    }
