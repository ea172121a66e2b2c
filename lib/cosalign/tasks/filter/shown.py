"""Rows as a person is shown them, in the report and in the review sheet."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from cosalign.core.text.pairs import Langs, Pairs
from cosalign.formats import languages
from cosalign.formats.corpus.records import LINE, REASON, TextColumn
from cosalign.tasks.filter.columns import CUTS, EXPLANATION, MATCHED, REVIEWER, STOCK_PHRASES, Spans
from cosalign.tasks.filter.pair_filter import PairFilter

_NAMES_A_ROW = re.compile(r"(?i)(.*[ _-])?(id|tuid|msgctxt|context|key|resname)")


@dataclass(frozen=True)
class ShownPair:
    file: str
    line: int
    ids: Mapping[str, str]  # by their columns
    left: str
    right: str
    langs: Langs
    score: float | None
    reason: str | None
    explanation: str | None
    marks: tuple[Spans, Spans] = ((), ())  # on each side, the words that the other does not say

    @property
    def file_name(self) -> str:
        return self.file.rpartition("/")[2]


def shown_pairs(rows: pa.Table, texts: Sequence[TextColumn], score_column: str) -> list[ShownPair]:
    """`rows` have their reasons, as `Batch.whole` gives them."""
    text_names = [text.name for text in texts]
    id_names = [name for name in rows.column_names if _NAMES_A_ROW.fullmatch(name) and name not in text_names]
    shown = []
    for row in rows.to_pylist():
        left, right = (row[name] or "" for name in text_names)
        first, second = (text.lang or str(row.get(text.lang_column)) for text in texts)
        pair = ShownPair(
            file=str(row["source_file"]),
            line=row["source_line"],
            ids={name: str(row[name]) for name in id_names if row[name] is not None},
            left=left if left or right else row[LINE] or "",
            right=right,
            langs=(first, second),
            score=row[score_column],
            reason=row[REASON],
            explanation=row.get(MATCHED.names[1]) or row.get(EXPLANATION.name),
        )
        shown.append(pair)
    return shown


def _annotated(shown: Sequence[ShownPair], langs: Langs, pair_filter: PairFilter) -> list[ShownPair]:
    from cosalign.model.word_differences import marked_spans  # which brings all of `diff` and `align`

    pairs = Pairs.of([(pair.left, pair.right) for pair in shown])
    reasons = np.array([pair.reason for pair in shown], object)
    is_by_score = np.array([pair.reason in (None, REVIEWER, *CUTS) for pair in shown])
    phrases = pair_filter.explanations(pairs, langs, reasons, is_by_score)
    marks = marked_spans(pair_filter.model, pairs, langs) if pair_filter.model else [((), ())] * len(shown)
    return [
        replace(pair, marks=own, explanation=phrase or pair.explanation or STOCK_PHRASES.get(pair.reason or ""))
        for pair, own, phrase in zip(shown, marks, phrases, strict=True)
    ]


def annotated(shown: Sequence[ShownPair], pair_filter: PairFilter) -> list[ShownPair]:
    """With their marks and explanations."""
    by_langs: dict[Langs, list[int]] = {}
    for number, pair in enumerate(shown):
        first, second = (languages.choose(lang, pair_filter.known or pair.langs) for lang in pair.langs)
        if first and second and pair.left.strip() and pair.right.strip():
            by_langs.setdefault((first, second), []).append(number)
    done = dict(enumerate(shown))
    for langs, numbers in by_langs.items():
        done |= zip(numbers, _annotated([shown[number] for number in numbers], langs, pair_filter), strict=True)
    return list(done.values())
