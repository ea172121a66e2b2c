"""What the pages of `--report` show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cosalign.core.embed.pooling import make_unit
from cosalign.core.runtime.hashing import hash_strings
from cosalign.core.search.retrieval import rank
from cosalign.formats import languages
from cosalign.formats.page import Page
from cosalign.model import Encoder
from cosalign.tasks.evaluate import Direction

_LENGTHS = (1, 6, 11, 16, 21, 31, 41)
_PLOTTED = 10
_MISSES = 8


def _name(direction: Direction) -> str:
    return " → ".join(direction.langs)


def _by_length(encoder: Encoder, direction: Direction) -> list[float]:
    bins = np.digitize(np.diff(encoder.tokenizer.scan(direction.queries).offsets), _LENGTHS[1:])
    right = direction.cosine.ranks == 1
    return [100 * right[bins == n].mean() if (bins == n).sum() >= 5 else np.nan for n in range(len(_LENGTHS))]


def _by_coefficients(encoder: Encoder, direction: Direction) -> list[float]:
    sides = zip((direction.queries, direction.candidates), direction.langs, strict=True)
    pooled = [(encoder.pool(texts, lang), encoder.map(lang)) for texts, lang in sides]
    accuracies = []
    for count in range(1, encoder.pooling.coefficients + 1):
        vectors = []
        for rows, own in pooled:
            rows = rows * (np.arange(rows.shape[1]) < count * rows.shape[1] // encoder.pooling.coefficients)
            vectors.append(own.apply(rows))
            make_unit(vectors[-1])
        accuracies.append(rank(vectors[0], vectors[1], hash_strings(direction.candidates)).summary()["p1"])
    return accuracies


def retrieval_page(encoder: Encoder, directions: Sequence[Direction]) -> Page:
    page = Page("Translation retrieval")
    plotted = directions[:_PLOTTED]
    page.text(
        f"Model {encoder.signature}: {encoder.settings['words']} word vectors, {encoder.pooling}, {encoder.dim} wide."
    )
    rows = [
        [
            _name(found) + " (zero-shot)" * found.zero_shot,
            len(found.queries),
            *found.cosine.summary().values(),
            *found.csls.summary().values(),
        ]
        for found in directions
    ]
    page.table(["direction", "pairs", "cosine P@1", "P@5", "MRR", "CSLS P@1", "P@5", "MRR"], rows)
    page.heading("Accuracy by sentence length")
    ticks = [*(f"{low}–{high - 1}" for low, high in pairwise(_LENGTHS)), f"{_LENGTHS[-1]}+"]
    page.lines(
        "tokens in the query", "P@1 by cosine", ticks, {_name(found): _by_length(encoder, found) for found in plotted}
    )
    if encoder.pooling.coefficients > 1:
        page.heading("Accuracy by coefficients")
        page.text("This model's pooled words alone, with the later coefficients set to zero.")
        ticks = ["c[0]", *(f"c[0:{k}]" for k in range(1, encoder.pooling.coefficients))]
        page.lines(
            "coefficients",
            "P@1 by cosine",
            ticks,
            {_name(found): _by_coefficients(encoder, found) for found in plotted},
        )
    for found in directions:
        ranks = found.cosine.ranks
        worst = [row for row in np.argsort(-ranks, kind="stable")[:_MISSES] if ranks[row] > 1]
        if worst:
            page.heading(f"Worst misses, {_name(found)}")
            instead = found.candidates.take(found.cosine.retrieved)
            rows = [[f"{ranks[row]:.0f}", found.queries[row], found.candidates[row], instead[row]] for row in worst]
            page.table(["rank", "query", "its translation", "retrieved instead"], rows)
    return page


def probing_page(results: Sequence[Mapping[str, Any]], skipped: Sequence[Mapping[str, str]]) -> Page:
    page = Page("Probing")
    langs, tasks = (list(dict.fromkeys(found[key] for found in results)) for key in ("lang", "task"))
    poolings = list(results[0]["accuracy"])
    scores = {
        (found["lang"], found["task"], pooling): found["accuracy"][pooling] for found in results for pooling in poolings
    }
    base = languages.choose("en", langs) or langs[0]
    if len(langs) > 1:
        page.heading(f"Points of accuracy relative to {base}")
        differences = {
            f"{lang} {pooling}": [
                scores.get((lang, task, pooling), np.nan) - scores.get((base, task, pooling), np.nan) for task in tasks
            ]
            for lang in langs
            for pooling in poolings
            if lang != base
        }
        page.heat_map("task", "language and pooling", tasks, differences)
    for task in tasks:
        own = [found for found in results if found["task"] == task]
        page.heading(task)
        page.lines("pooling", "accuracy", poolings, {found["lang"]: list(found["accuracy"].values()) for found in own})
        rows = [
            [found["lang"], found["train"], found["test"], found["majority"], *found["accuracy"].values()]
            for found in own
        ]
        page.table(["language", "training rows", "test rows", "majority", *poolings], rows)
        misses = [[found["lang"], *miss.values()] for found in own for miss in found["misses"]]
        page.table(["language", "most confident mistakes", "label", "predicted"], misses)
    if skipped:
        page.heading("Not scored")
        page.table(["language", "task", "why"], [list(found.values()) for found in skipped])
    return page


def filter_page(
    summary: Mapping[str, Any], histogram: Sequence[int], samples: Mapping[str, Sequence[Sequence[object]]]
) -> Page:
    page = Page("Filtering")
    page.text(f"{summary['rows_kept']:,} of {summary['rows_in']:,} rows kept; threshold {summary['threshold']:.3f}.")
    counts = {"kept": summary["rows_kept"], **summary["rejected"]}
    page.table(
        ["verdict", "rows", "share"],
        [[name, count, f"{count / max(1, summary['rows_in']):.1%}"] for name, count in counts.items()],
    )
    page.heading("Scores of the pairs that passed the rules")
    page.histogram("score", "pairs", histogram, summary["threshold"])
    for title, rows in samples.items():
        page.heading(title)
        page.table(["score", "line", "one side", "the other"], rows)
    return page
