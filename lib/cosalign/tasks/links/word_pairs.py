"""The pairs of words that links join, and how often."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import Array, Strings, holds
from cosalign.core.text.characters import IDEOGRAPH
from cosalign.core.text.folding import normalise
from cosalign.core.text.tokens import Tokenizer, Tokens
from cosalign.model.word_linker import Links

WORD_PAIRS = pa.schema({"source": pa.large_string(), "target": pa.large_string(), "count": pa.int64()})


def summed(tables: Iterable[pa.Table]) -> pa.Table:
    table = pa.concat_tables([WORD_PAIRS.empty_table(), *tables])
    sums = table.group_by(["source", "target"], use_threads=False).aggregate([("count", "sum")])
    return pa.table([sums["source"], sums["target"], sums["count_sum"]], schema=WORD_PAIRS)


def _counted(source: Strings, target: Strings) -> pa.Table:
    return pa.table([source, target, np.ones(len(source), np.int64)], schema=WORD_PAIRS)


def linked_pieces(links: Links) -> pa.Table:
    """The tokens as they were given."""
    left, right = links.between_pieces()[1].T
    return _counted(links.left.pieces.take(left), links.right.pieces.take(right))


def _join_unspaced(tokens: Tokens, is_unspaced: Array, spans: Array, other_spans: Array) -> tuple[Array, Array]:
    """Characters side by side that are linked to one word are a word. A span is a first and a last token."""
    order = np.lexsort((spans[:, 0], other_spans[:, 1], other_spans[:, 0]))
    spans = spans[order]
    other_spans = other_spans[order]
    before = spans[:-1, 1]
    after = spans[1:, 0]
    is_first = np.ones(len(spans), np.bool_)
    is_first[1:] = (other_spans[1:] != other_spans[:-1]).any(axis=1) | (tokens.stops[before] != tokens.starts[after])
    is_first[1:] |= ~(is_unspaced[before] & is_unspaced[after])
    return np.column_stack([spans[is_first, 0], spans[np.roll(is_first, -1), 1]]), other_spans[is_first]


def linked_words(tokenizer: Tokenizer, links: Links) -> pa.Table:
    """Of links between our own tokens: in lower case, and without numbers and signs."""
    sides = [links.left.tokens.without_runs(), links.right.tokens.without_runs()]
    left, right = (np.column_stack([words, words]) for words in links.words.T)
    left, right = _join_unspaced(sides[0], tokenizer.classes_of(sides[0]) >= IDEOGRAPH, left, right)
    right, left = _join_unspaced(sides[1], tokenizer.classes_of(sides[1]) >= IDEOGRAPH, right, left)
    source, target = (
        pc.utf8_lower(normalise(tokens.between(*spans.T))) for tokens, spans in zip(sides, (left, right), strict=True)
    )
    return _counted(source, target).filter(holds(source, r"^\pL") & holds(target, r"^\pL"))
