"""The page of `evaluate`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple
from itertools import pairwise

import numpy as np

from cosalign.cli.pages.page import Page
from cosalign.model.fitted import FittedModel
from cosalign.tasks.evaluate.retrieval import Direction, accuracy_by_coefficients, accuracy_by_length

_LENGTHS = (1, 6, 11, 16, 21, 31, 41)
_PLOTTED = 10
_MISSES = 8


def _name(direction: Direction) -> str:
    return " → ".join(direction.langs)


def _worst_misses(page: Page, direction: Direction) -> None:
    ranks = direction.cosine.ranks
    worst = [row for row in np.argsort(-ranks, kind="stable")[:_MISSES] if ranks[row] > 1]
    if worst:
        page.heading(f"Worst misses, {_name(direction)}")
        instead = direction.candidates.take(direction.cosine.retrieved)
        rows = [[f"{ranks[row]:.0f}", direction.queries[row], direction.candidates[row], instead[row]] for row in worst]
        page.table(["rank", "query", "its translation", "retrieved instead"], rows)


def retrieval_page(model: FittedModel, directions: Sequence[Direction]) -> Page:
    encoder = model.encoder
    pooling = model.spec.pooling
    page = Page("Translation retrieval")
    page.text(f"Model {model.signature}: {encoder.kind} word vectors, {pooling}, {encoder.dim} wide.")
    rows = []
    for direction in directions:
        figures = direction.figures()
        name = f"{_name(direction)} (zero-shot)" if figures.zero_shot else _name(direction)
        rows.append([name, figures.pairs, *astuple(figures.cosine), *astuple(figures.csls)])
    page.table(["direction", "pairs", "cosine P@1", "P@5", "MRR", "CSLS P@1", "P@5", "MRR"], rows)

    plotted = {_name(direction): direction for direction in directions[:_PLOTTED]}
    page.heading("Accuracy by sentence length")
    ticks = [*(f"{low}–{high - 1}" for low, high in pairwise(_LENGTHS)), f"{_LENGTHS[-1]}+"]
    by_length = {name: accuracy_by_length(model.tokenizer, direction, _LENGTHS) for name, direction in plotted.items()}
    page.lines("tokens in the query", "P@1 by cosine", ticks, by_length)
    if pooling.coefficients > 1:
        page.heading("Accuracy by coefficients")
        page.text(f"The pooled {encoder.sources[0].kind} words alone, with the later coefficients set to zero.")
        ticks = ["c[0]", *(f"c[0:{k}]" for k in range(1, pooling.coefficients))]
        by_count = {
            name: accuracy_by_coefficients(encoder.sources[0], direction) for name, direction in plotted.items()
        }
        page.lines("coefficients", "P@1 by cosine", ticks, by_count)
    for direction in directions:
        _worst_misses(page, direction)
    return page
