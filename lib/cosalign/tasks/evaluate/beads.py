"""Beads against gold ones, counted as Vecalign's scorer counts them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from cosalign.core.runtime.arrays import Array
from cosalign.errors import InputError
from cosalign.formats.corpus.files import find_texts
from cosalign.formats.corpus.names import name_without_language
from cosalign.formats.text.lines import each_line
from cosalign.formats.text.streams import Stream
from cosalign.tasks.evaluate.outputs import Agreement, Row, kept_and_rejected

Bead = tuple[tuple[int, ...], tuple[int, ...]]


def _numbers(listed: str | Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(map(int, re.findall(r"\d+", listed)) if isinstance(listed, str) else listed))


def read_gold_beads(stream: Stream) -> set[Bead]:
    """`0,1<TAB>0`, or Vecalign's `[0, 1]:[0]`."""
    beads = set()
    for number, line in each_line(stream):
        if line.strip():
            sides = re.fullmatch(r"([\d, ]*)\t([\d, ]*)|\[([\d, ]*)\]:\[([\d, ]*)\](:.*)?", line)
            if not sides:
                raise InputError(f"{stream}:{number}: not a bead, which is written as in 0,1<TAB>0")
            beads.add((_numbers(sides[1] or sides[3] or ""), _numbers(sides[2] or sides[4] or "")))
    if not beads:
        raise InputError(f"{stream}: is empty")
    return beads


def _hits(beads: Collection[Bead], others: Collection[Bead]) -> Array:
    """How many are among the others; and how many are, or share a sentence on each side with one of them."""
    partners: dict[int, set[int]] = defaultdict(set)
    for left, right in others:
        for number in left:
            partners[number].update(right)
    overlapping = sum(
        (left, right) in others or any(partners[number] & set(right) for number in left) for left, right in beads
    )
    return np.array([sum(bead in others for bead in beads), overlapping, len(beads)])


@dataclass(frozen=True)
class BeadFigures:
    documents: int
    beads: int  # given, those with an empty side too
    gold: int  # with both sides
    strict: Agreement
    lax: Agreement

    @classmethod
    def of(cls, documents: Sequence[tuple[set[Bead], set[Bead]]]) -> BeadFigures:
        """Each is the beads given, and the gold ones."""
        right = np.sum([_hits(given, gold) for given, gold in documents], axis=0)
        found = np.sum([_hits(set(filter(all, gold)), set(filter(all, given))) for given, gold in documents], axis=0)
        strict, lax = (
            Agreement.of(float(right[n] / max(1, right[2])), float(found[n] / max(1, found[2]))) for n in range(2)
        )
        return cls(len(documents), int(right[2]), int(found[2]), strict, lax)


def _beads_by_name(kept: Sequence[Row], rejected: Sequence[Row]) -> dict[str, set[Bead]]:
    """By what the two documents' names have in common."""
    langs = [name.removesuffix("_sentences") for name in kept[0] if name.endswith("_sentences")]
    beads: dict[str, set[Bead]] = defaultdict(set)
    partners = {}
    for row in kept:
        first, second = (row[f"{lang}_document"] for lang in langs)
        partners[second] = first
        beads[first].add((_numbers(row[f"{langs[0]}_sentences"]), _numbers(row[f"{langs[1]}_sentences"])))
    for row in (row for row in rejected if row["reason"] == "no_partner"):
        alone = (int(row["sentence"]),)
        if row["lang"] == langs[0]:
            beads[row["document"]].add((alone, ()))
        elif row["document"] in partners:
            beads[partners[row["document"]]].add(((), alone))
    return {name_without_language(name.rpartition("/")[2], langs[0]): some for name, some in beads.items()}


def evaluate_beads(path: str, gold_path: str, encoding: str | None) -> BeadFigures:
    """`gold_path` is one file, or a folder or glob with a NAME.gold for each document."""
    kept, rejected = kept_and_rejected(path)
    if not kept:
        raise InputError(f"{path}: has no bead")
    given = _beads_by_name(kept, rejected)
    streams = find_texts([gold_path], encoding)
    streams = [stream for stream in streams if stream.name.endswith(".gold")] or streams
    if len(streams) == len(given) == 1:
        return BeadFigures.of([(given.popitem()[1], read_gold_beads(streams[0]))])
    lang = next(name.removesuffix("_sentences") for name in kept[0] if name.endswith("_sentences"))
    gold = {name_without_language(stream.name.removesuffix(".gold"), lang): stream for stream in streams}
    if not gold.keys() & given.keys():
        raise InputError(f"{gold_path}: no NAME.gold in it has the name of an aligned document, such as {min(given)!r}")
    return BeadFigures.of([(given[name], read_gold_beads(gold[name])) for name in sorted(gold.keys() & given.keys())])
