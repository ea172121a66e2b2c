"""What is wrong with a row, in words."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cosalign.core.text.pairs import Langs, Pairs
from cosalign.model.explanation import explain
from cosalign.model.folded import FoldedModel
from cosalign.model.word_differences import marked_spans
from cosalign.tasks.filter.columns import Spans

_MOST_QUOTED = 6  # passages of a side
_LONGEST_QUOTED = 60  # characters of a passage
_UNEVEN = 1.6  # times the usual ratio of lengths; one clean sentence in a hundred is further off


def _passages(text: str, spans: Spans) -> list[str]:
    """Marks with only white space between them are one passage."""
    joined: list[tuple[int, int]] = []
    for start, stop in spans:
        if joined and not text[joined[-1][1] : start].strip():
            start = joined.pop()[0]
        joined.append((start, stop))
    return [text[start:stop] for start, stop in joined]


def _only_in(lang: str, text: str, spans: Spans) -> Iterator[str]:
    passages = _passages(text, spans)
    quoted = [f"“{one[:_LONGEST_QUOTED]}{'…' * (len(one) > _LONGEST_QUOTED)}”" for one in passages[:_MOST_QUOTED]]
    if passages:
        more = f" and {len(passages) - len(quoted)} more" if len(passages) > len(quoted) else ""
        yield f"only in {lang}: {', '.join(quoted)}{more}"


def _differences(model: FoldedModel, pairs: Pairs, langs: Langs) -> list[list[str]]:
    phrases: list[list[str]] = [[] for _ in range(len(pairs))]
    for fitted, mask in model.by_fold_of(pairs, langs):
        features = explain(fitted.require_scorer(), pairs.where(mask), langs).evidence.to_pylist()
        for row, own in zip(np.flatnonzero(mask), features, strict=True):
            if own["negation_differs"]:
                phrases[row].append("only one side is negated")
            if own["numbers_differ"]:
                phrases[row].append("the numbers differ")
            lang, ratio = max(
                zip(langs, (own["length_ratio"], 1 / own["length_ratio"]), strict=True), key=lambda x: x[1]
            )
            if ratio > _UNEVEN:
                phrases[row].append(f"{lang} is {ratio:.1f} times as long as expected")
    return phrases


def findings(model: FoldedModel, pairs: Pairs, langs: Langs) -> list[str | None]:
    """What the model holds against each pair; None if nothing."""
    phrases = _differences(model, pairs, langs)
    marks = marked_spans(model, pairs, langs)
    for side, lang in enumerate(langs):
        for own, text, spans in zip(phrases, pairs.sides[side].to_pylist(), marks, strict=True):
            own += _only_in(lang, text, spans[side])
    return ["; ".join(own) or None for own in phrases]
