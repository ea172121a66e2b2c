"""Drawing pairs from a corpus by their hashes, so that the draw is the same at any partition count."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from cosalign.core.runtime.arrays import Array
from cosalign.core.runtime.hashing import combine
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.vocabulary import Tally, Vocabulary
from cosalign.core.train.training import Pairs
from cosalign.errors import InputError
from cosalign.formats.corpus.records import Batch
from cosalign.tasks.parts import Corpus, Counts, language_pairs, without_unknown_languages

K = TypeVar("K")
V = TypeVar("V")
Langs = tuple[str, str]

MOST_HELD_OUT = 2000
_SKETCH = 4096
_ALL = 2**64 - 1


def pair_keys(first: Array, second: Array) -> Array:
    """The same for a pair either way round."""
    return combine(np.minimum(first, second), np.maximum(first, second))


@dataclass(frozen=True)
class Keyed:
    """Pairs with a key of each pair, and a draw that depends on the right-hand sentence alone."""

    pairs: Pairs
    keys: Array
    draws: Array

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Array) -> Keyed:
        return Keyed(self.pairs.take(rows), self.keys[rows], self.draws[rows])

    def where(self, mask: Array) -> Keyed:
        return self if mask.all() else self.take(np.flatnonzero(mask))

    @classmethod
    def least(cls, parts: Sequence[Keyed], most: int, by_draw: bool = False) -> Keyed:
        """The distinct pairs with the least keys; or one pair for each of the least draws."""
        keys, draws = (np.concatenate([getattr(part, name) for part in parts]) for name in ("keys", "draws"))
        sides = [[side.cast(pa.large_string()) for side in (part.pairs.left, part.pairs.right)] for part in parts]
        pairs = Pairs(*map(pa.concat_arrays, zip(*sides, strict=True)))
        # Which spelling of a repeated pair stays must not depend on the order of the parts.
        order = np.lexsort((pairs.hashes(), keys, draws) if by_draw else (pairs.hashes(), keys))
        firsts = np.unique((draws if by_draw else keys)[order], return_index=True)[1]
        return cls(pairs, keys, draws).take(order[firsts[:most]])


@dataclass(frozen=True)
class Pairing:
    """How rows become pairs: each text beside the pivot's, or else beside the row's last."""

    tokenizer: Tokenizer
    pivot: str
    seed: int
    known: tuple[str, ...] | None = None

    def __call__(self, batch: Batch) -> Iterator[tuple[Langs, Keyed]]:
        last = next((text for text in batch.texts if text.lang == self.pivot), batch.texts[-1])
        for text in batch.texts:
            for first, second, rows in language_pairs(batch, (text, last), self.known) if text != last else ():
                sides = [
                    batch.text(column) if rows.all() else batch.text(column).filter(rows) for column in (text, last)
                ]
                if first == self.pivot:
                    first, second, sides = second, first, sides[::-1]
                left, right = map(self.tokenizer.keys, sides)
                yield (first, second), Keyed(Pairs(*sides), pair_keys(left, right), combine(right, self.seed))


def merged(first: Mapping[K, V], second: Mapping[K, V], merge: Callable[[V, V], V]) -> dict[K, V]:
    return {**first, **second, **{key: merge(first[key], second[key]) for key in first if key in second}}


@dataclass
class Survey:
    """What a first reading tells: counts, the candidates for holding out, and each language's words."""

    counts: Counts = field(default_factory=Counts)
    rows: Counter[Langs] = field(default_factory=Counter)
    sketches: dict[Langs, Array] = field(default_factory=dict)
    candidates: dict[Langs, Keyed] = field(default_factory=dict)
    words: dict[str, Vocabulary] = field(default_factory=dict)

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.counts + other.counts,
            self.rows + other.rows,
            merged(self.sketches, other.sketches, lambda a, b: np.union1d(a, b)[:_SKETCH]),
            merged(self.candidates, other.candidates, lambda a, b: Keyed.least([a, b], MOST_HELD_OUT, by_draw=True)),
            merged(self.words, other.words, lambda a, b: Vocabulary.merge([a, b])),
        )

    def distinct(self, langs: Langs) -> int:
        """Exact for a small corpus; else estimated from how small the least keys are."""
        sketch = self.sketches[langs]
        return len(sketch) if len(sketch) < _SKETCH else min(self.rows[langs], round(_SKETCH * _ALL / int(sketch[-1])))

    def held_out(self) -> dict[Langs, Keyed]:
        """3% of each language's pairs, and more of a small corpus, whose figures would otherwise be noise."""
        held = {}
        for langs, candidates in sorted(self.candidates.items()):
            pairs = self.distinct(langs) if len(candidates) == MOST_HELD_OUT else len(candidates)
            held[langs] = candidates.take(np.arange(min(len(candidates), max(pairs * 3 // 100, min(300, pairs // 8)))))
        return held


def _survey(pairing: Pairing, batches: Iterator[Batch]) -> Survey:
    total = Survey()
    tallies = dict[str, Tally]()
    for batch in batches:
        batch = without_unknown_languages(batch, pairing.known)
        total.counts.see(batch)
        for langs, keyed in pairing(batch):
            for lang, texts in zip(langs, (keyed.pairs.left, keyed.pairs.right), strict=True):
                tallies.setdefault(lang, Tally()).add(Vocabulary.count(pairing.tokenizer, texts))
            so_far = total.candidates.get(langs)
            fresh = keyed.where(keyed.draws <= so_far.draws[-1]) if so_far and len(so_far) == MOST_HELD_OUT else keyed
            found = {langs: Keyed.least([fresh], MOST_HELD_OUT, by_draw=True)}
            total += Survey(Counts(), Counter({langs: len(keyed)}), {langs: np.unique(keyed.keys)[:_SKETCH]}, found)
    total.words = {lang: tally.total() for lang, tally in tallies.items()}
    return total


def survey(corpus: Corpus, pairing: Pairing, max_rejected: float | None) -> Survey:
    found = corpus.scan("reading", partial(_survey, pairing), Survey.__add__)
    found.counts.check(max_rejected)
    if not found.rows:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in found.counts.rejected.most_common())
        place = next(iter(found.counts.examples.values()), "the input")
        raise InputError(f"{place}: no pair to fit on" + f" (rejected: {reasons})" * bool(reasons))
    return found


@dataclass(frozen=True)
class TrainingPairs:
    """Pairs that share no sentence, in any language, with one that is held out."""

    pairing: Pairing
    held: Array

    @classmethod
    def without(cls, held_out: Mapping[Langs, Keyed], pairing: Pairing) -> TrainingPairs:
        sides = [side for keyed in held_out.values() for side in (keyed.pairs.left, keyed.pairs.right)]
        return cls(pairing, np.unique(np.concatenate([pairing.tokenizer.keys(side) for side in sides])))

    def __call__(self, batches: Iterator[Batch]) -> Iterator[tuple[Langs, Keyed]]:
        keys = self.pairing.tokenizer.keys
        for langs, keyed in (found for batch in batches for found in self.pairing(batch)):
            yield (
                langs,
                keyed.where(~np.isin(keys(keyed.pairs.left), self.held) & ~np.isin(keys(keyed.pairs.right), self.held)),
            )


def _quotas(sizes: Mapping[Langs, int], total: int) -> dict[Langs, int]:
    """Equal shares; what a small language cannot use goes to the larger ones."""
    quotas = {}
    for done, (langs, size) in enumerate(sorted(sizes.items(), key=lambda item: item[::-1])):
        quotas[langs] = max(1, total // (len(sizes) - done))
        total -= min(size, quotas[langs])
    return quotas


def sample(corpus: Corpus, training: TrainingPairs, found: Survey, size: int) -> dict[Langs, Keyed]:
    """At most `size` distinct pairs in all. Workers send only those whose keys are small enough to be among them."""
    sizes = {langs: found.distinct(langs) for langs in found.rows}
    quotas = _quotas(sizes, size)
    limits = {langs: np.uint64(min(_ALL, int(_ALL * 1.1 * quotas[langs] / sizes[langs]))) for langs in sizes}

    def draw(batches: Iterator[Batch]) -> dict[Langs, list[Keyed]]:
        drawn: dict[Langs, list[Keyed]] = {}
        for langs, keyed in training(batches):
            drawn = join(drawn, {langs: [keyed.take(np.flatnonzero(keyed.keys <= limits[langs]))]})
        return drawn

    def join(first: dict[Langs, list[Keyed]], second: dict[Langs, list[Keyed]]) -> dict[Langs, list[Keyed]]:
        joined = merged(first, second, list.__add__)
        return {
            langs: [Keyed.least(parts, quotas[langs])] if sum(map(len, parts)) > 1.5 * quotas[langs] else parts
            for langs, parts in joined.items()
        }

    drawn = corpus.scan("sampling", draw, join)
    chosen = {langs: Keyed.least(drawn.pop(langs), quotas[langs]) for langs in sorted(drawn)}
    for langs, keyed in chosen.items():
        if not len(keyed):
            raise InputError(f"{'-'.join(langs)}: too few distinct pairs to fit on")
    return chosen
