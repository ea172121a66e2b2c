"""The page of `probe`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import astuple

from cosalign.cli.pages.page import Page
from cosalign.formats import languages
from cosalign.tasks.evaluate.probe import ProbeFigures, ProbeResult


def _differences(page: Page, results: Sequence[ProbeFigures], tasks: Sequence[str]) -> None:
    langs = list(dict.fromkeys(figures.lang for figures in results))
    if len(langs) < 2:
        return
    baseline = languages.choose("en", langs) or langs[0]
    accuracy = {(figures.lang, figures.task): figures.accuracy for figures in results}

    def difference(lang: str, task: str, pooling: str) -> float:
        if (lang, task) not in accuracy or (baseline, task) not in accuracy:
            return math.nan
        return accuracy[lang, task][pooling] - accuracy[baseline, task][pooling]

    rows = {
        f"{lang} {pooling}": [difference(lang, task, pooling) for task in tasks]
        for lang in langs
        for pooling in results[0].accuracy
        if lang != baseline
    }
    page.heading(f"Points of accuracy relative to {baseline}")
    page.heat_map("task", "language and pooling", tasks, rows)


def probing_page(result: ProbeResult) -> Page:
    page = Page("Probing")
    tasks = list(dict.fromkeys(figures.task for figures in result.results))
    poolings = list(result.results[0].accuracy)
    _differences(page, result.results, tasks)
    for task in tasks:
        of_task = [figures for figures in result.results if figures.task == task]
        page.heading(task)
        page.lines(
            "pooling", "accuracy", poolings, {figures.lang: list(figures.accuracy.values()) for figures in of_task}
        )
        rows = [[one.lang, one.train, one.test, one.majority, *one.accuracy.values()] for one in of_task]
        page.table(["language", "training rows", "test rows", "majority", *poolings], rows)
        misses = [[figures.lang, *astuple(miss)] for figures in of_task for miss in figures.misses]
        page.table(["language", "most confident mistakes", "label", "predicted"], misses)
    if result.skipped:
        page.heading("Not scored")
        page.table(["language", "task", "why"], [astuple(skipped) for skipped in result.skipped])
    return page
