"""Judging a model by translation retrieval, in every direction."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from cosalign.core.embed.pooling import make_unit
from cosalign.core.runtime.arrays import Floats, Strings, chunks, join_strings
from cosalign.core.runtime.hashing import hash_strings
from cosalign.core.search.retrieval import Ranking, rank
from cosalign.core.text.pairs import Pairs
from cosalign.core.text.tokens import Tokenizer
from cosalign.engine.counts import Counts
from cosalign.engine.rows import Inputs
from cosalign.errors import InputError
from cosalign.formats.corpus.records import Batch, Source
from cosalign.formats.corpus.splits import Split
from cosalign.formats.store.guard import Guard
from cosalign.model.encoder import Encoder
from cosalign.model.fitted import FittedModel
from cosalign.model.report import Accuracy, FitReport, RetrievalFigures
from cosalign.model.spec import ModelSpec
from cosalign.model.words.source import WordSource
from cosalign.tasks.checks import asking_for, check_languages
from cosalign.tasks.row_languages import language_pairs, without_unknown_languages

MAX_PAIRS = 200_000


@dataclass(frozen=True)
class Direction:
    langs: tuple[str, str]
    queries: Strings
    candidates: Strings
    cosine: Ranking
    csls: Ranking
    zero_shot: bool = False

    def figures(self) -> RetrievalFigures:
        cosine = Accuracy.of(self.cosine.ranks)
        return RetrievalFigures(*self.langs, len(self.queries), self.zero_shot, cosine, Accuracy.of(self.csls.ranks))


def retrieval(encoder: Encoder, texts: Mapping[str, Strings], report: FitReport | None = None) -> list[Direction]:
    """Row `i` of every language's texts is the same sentence. `report` tells which were never fitted together."""
    vectors = {lang: encoder.encode(column, lang) for lang, column in texts.items()}
    directions = []
    for source, target in permutations(texts, 2):
        cosine = rank(vectors[source], vectors[target], hash_strings(texts[target]))
        csls = rank(vectors[source], vectors[target], hash_strings(texts[target]), csls=True)
        zero_shot = report is not None and not report.was_fitted_on((source, target))
        directions.append(Direction((source, target), texts[source], texts[target], cosine, csls, zero_shot))
    return directions


def _texts_by_language(batch: Batch, spec: ModelSpec) -> Iterator[dict[str, Strings]]:
    if all(text.lang for text in batch.texts):
        yield {spec.language(text.lang or ""): batch.text(text) for text in batch.texts}
        return
    pairs = Pairs(*map(batch.text, batch.texts[:2]))
    for langs, rows in language_pairs(batch, batch.texts, spec.langs):
        if langs[0] != langs[1]:
            yield dict(zip(langs, pairs.where(rows).sides, strict=True))


def _read_test_sets(spec: ModelSpec, sources: Sequence[Source], counts: Counts) -> list[dict[str, Strings]]:
    """Inputs in the same languages make one test set."""
    sets: dict[tuple[str, ...], list[dict[str, Strings]]] = {}
    for batch in (batch for source in sources for batch in Split(source).batches()):
        batch = without_unknown_languages(batch, spec.langs)
        counts.see(batch)
        if counts.kept > MAX_PAIRS:
            raise InputError(
                f"{sources[0]}: over {MAX_PAIRS:,} rows; each is compared with all others, so give a sample"
            )
        for texts in _texts_by_language(batch, spec):
            sets.setdefault(tuple(sorted(texts)), []).append(texts)
    if not counts.kept:
        raise InputError(f"{sources[0]}: has no usable pair")
    return [{lang: join_strings([texts[lang] for texts in parts]) for lang in parts[0]} for parts in sets.values()]


@dataclass(frozen=True)
class RetrievalResult:
    counts: Counts
    directions: Sequence[Direction]


def evaluate_retrieval(model: FittedModel, inputs: Inputs, guard: Guard) -> RetrievalResult:
    sources = asking_for(model, inputs, least=2).sources(guard)
    check_languages(model, sources)
    counts = Counts()
    test_sets = _read_test_sets(model.spec, sources, counts)
    counts.check(inputs.max_rejected)
    directions = [direction for texts in test_sets for direction in retrieval(model.encoder, texts, model.report)]
    return RetrievalResult(counts, directions)


def accuracy_by_length(tokenizer: Tokenizer, direction: Direction, bounds: Sequence[int]) -> list[float]:
    """P@1 of the queries between each two bounds on their tokens; NaN where there are too few."""
    bins = np.digitize(np.diff(tokenizer.scan(direction.queries).offsets), bounds[1:])
    right = direction.cosine.ranks == 1
    return [100 * right[bins == n].mean() if (bins == n).sum() >= 5 else np.nan for n in range(len(bounds))]


def accuracy_by_coefficients(source: WordSource, direction: Direction) -> list[float]:
    """P@1 of the pooled words alone, with all but the first so many coefficients set to zero."""
    pooling = source.spec.pooling

    def vectors(texts: Strings, lang: str, count: int) -> Floats:
        parts = []
        for span in chunks(texts):
            pooled = (
                source.embedder(lang).embed(texts[span], source.tokenizer.scan(texts[span])).pool(pooling, unit=True)
            )
            pooled[:, count * pooled.shape[1] // pooling.coefficients :] = 0
            parts.append(source.map(lang).apply(pooled))
            make_unit(parts[-1])
        return np.concatenate(parts)

    accuracies = []
    for count in range(1, pooling.coefficients + 1):
        queries = vectors(direction.queries, direction.langs[0], count)
        candidates = vectors(direction.candidates, direction.langs[1], count)
        accuracies.append(Accuracy.of(rank(queries, candidates, hash_strings(direction.candidates)).ranks).p1)
    return accuracies
