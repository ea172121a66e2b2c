"""Probing: how well a small classifier reads a sentence's properties from its vector."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.core.embed.embedding import Embedder
from cosalign.core.embed.pooling import Pooling
from cosalign.core.runtime.threads import team
from cosalign.core.train.classifier import classify
from cosalign.model import chunks

log = logging.getLogger(__name__)

Rows = list[tuple[str, str]]
_MOST_CONTRADICTED = 0.02
_MANY_LABELS = 100  # as in word content, for which SentEval takes logistic regression


class Unusable(Exception):
    """A task on which a score would mean nothing."""


@dataclass(frozen=True)
class Task:
    train: Rows
    development: Rows
    test: Rows
    dropped: dict[str, int]


def _carve(rows: Rows, share: float) -> tuple[Rows, Rows]:
    """The rest, and that share of each label's rows."""
    seen = Counter[str]()
    rest = Rows()
    taken = Rows()
    for row in rows:
        seen[row[1]] += 1
        (taken if int(seen[row[1]] * share + 0.5) > int((seen[row[1]] - 1) * share + 0.5) else rest).append(row)
    return rest, taken


def make_task(rows: Iterable[tuple[str, str, str]], seed: int) -> Task:
    """No sentence occurs twice, in one split or across them. A missing split is carved from another."""
    listed = list(rows)
    labels = dict[str, set[str]]()
    for _, text, label in listed:
        labels.setdefault(text, set()).add(label)
    contradicted = {text for text, own in labels.items() if len(own) > 1}
    if len(contradicted) > _MOST_CONTRADICTED * len(labels):
        raise Unusable(f"contradictory labels: {len(contradicted):,} of {len(labels):,} sentences have more than one")
    splits = {name: Rows() for name in ("te", "va", "tr")}
    seen = set(contradicted)
    for name, own in splits.items():
        for split, text, label in listed:
            if split == name and text not in seen:
                seen.add(text)
                own.append((text, label))
        np.random.default_rng(seed).shuffle(own)
    test, development, train = splits.values()
    if not train:
        train = development
        development = []
    if not train:
        train = test
        test = []
    if not test:
        train, test = _carve(train, 0.2)
    if not development:
        train, development = _carve(train, 0.1)
    if len({label for _, label in train}) < 2 or not development or not test:
        raise Unusable("too few rows or labels")
    wrong = sum(text in contradicted for _, text, _ in listed)
    return Task(
        train, development, test, {"contradictory": wrong, "duplicate": len(listed) - wrong - len(seen - contradicted)}
    )


def probe(
    task: Task, embedder: Embedder, poolings: Sequence[Pooling], seed: int, shuffle: bool = False
) -> dict[str, Any]:
    """Vectors are not normalised: their length carries the sentence's."""
    texts, labels = zip(*task.train, *task.development, *task.test, strict=True)
    names, numbers = np.unique(labels, return_inverse=True)
    first = len(task.train)
    second = len(task.train) + len(task.development)
    if shuffle:
        np.random.default_rng(seed).shuffle(numbers[:second])
    strings = pa.array(texts, pa.large_string())
    embedded = [embedder.embed(strings[span]) for span in chunks(strings)]

    def predict(pooling: Pooling) -> Any:
        x = np.concatenate([words.pool(pooling) for words in embedded])
        return classify(
            (x[:first], numbers[:first]),
            (x[first:second], numbers[first:second]),
            x[second:],
            len(names) > _MANY_LABELS,
            seed,
        )

    with team() as workers:
        predicted = workers.map(predict, poolings)
    truth = numbers[second:]
    (guesses, confidence) = predicted[-1]
    worst = [row for row in np.argsort(-confidence, kind="stable") if guesses[row] != truth[row]][:3]
    return {
        "train": len(task.train),
        "development": len(task.development),
        "test": len(task.test),
        "dropped": task.dropped,
        "majority": round(100 * float(np.bincount(truth).max() / len(truth)), 2),
        "accuracy": {
            str(pooling): round(100 * float(np.mean(own[0] == truth)), 2)
            for pooling, own in zip(poolings, predicted, strict=True)
        },
        "misses": [
            {"text": texts[second + row], "label": str(names[truth[row]]), "predicted": str(names[guesses[row]])}
            for row in worst
        ],
    }
