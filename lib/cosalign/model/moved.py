"""A second search among what a path through two documents left over, for passages that changed their places."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cosalign.core.align.band import centred
from cosalign.core.align.beads import Beads
from cosalign.core.runtime.arrays import Array, Floats, join_strings, offsets_of, owners_of
from cosalign.core.search.neighbours import nearest
from cosalign.core.text.breaks import Break
from cosalign.model.sentence_aligner import SentenceAligner, Sentences, SentencesPair

SURE_SCORE = 0.8
_SUPPORT = 0.05  # nats a character, at which a bead's words support it
# A moved passage has no neighbours to vouch for it, and is the best of many candidates, so its words must say more.
# These were chosen on the development texts, which are in order, and on Finnish and Korean news with moved paragraphs.
_MOVED_SUPPORT = 0.1
_MOVED_MARGIN = 3.0  # nats, and as many again each time that the candidates become e times more
_IN_ORDER = 25.0  # nats, for its place on the path, that a sure bead has beside its words
_ROUNDS = 2
_MOST_LEFT_OVER = 20_000  # sentences a side, that are searched in a round


@dataclass(frozen=True)
class Matches:
    """Beads with sentences on both sides, in any order."""

    starts: Array  # (beads, 2)
    stops: Array
    scores: Floats
    word_gains: Floats
    is_moved: Array

    @classmethod
    def of(cls, beads: Beads, is_moved: bool = False) -> Matches:
        flags = np.full(len(beads.scores), is_moved)
        return cls(beads.path[:-1], beads.path[1:], beads.scores, beads.word_gains, flags).where(beads.has_both_sides)

    def where(self, mask: Array) -> Matches:
        return Matches(*(values[mask] for values in vars(self).values()))

    def __add__(self, other: Matches) -> Matches:
        return Matches(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def owners(self, side: int, count: int) -> Array:
        """The bead that each of a side's sentences is in, or -1."""
        offsets = offsets_of(self.stops[:, side] - self.starts[:, side])
        beads = owners_of(offsets)
        owners = np.full(count, -1)
        owners[self.starts[beads, side] + np.arange(len(beads)) - offsets[beads]] = beads
        return owners

    def sums(self, side: int, values: Array) -> Array:
        """For each bead, of its sentences' values."""
        before = np.append(0, np.cumsum(values))
        return np.asarray(before[self.stops[:, side]] - before[self.starts[:, side]])

    def sizes(self, pair: SentencesPair) -> Array:
        """In characters, of each bead's longer side."""
        return np.asarray(np.maximum(*(self.sums(side, one.lengths) for side, one in enumerate(pair))))

    def is_supported(self, pair: SentencesPair) -> Array:
        return np.asarray(self.word_gains > _SUPPORT * self.sizes(pair))


@dataclass(frozen=True)
class _LeftOver:
    pair: SentencesPair
    matches: Matches
    owners: Sequence[Array]  # of each side's sentences
    rows: Sequence[Array]  # those in no bead, or in a weak one
    may_part: Array  # of each bead: whether it joins paragraphs on both sides, as two that were swapped would make it

    @classmethod
    def of(cls, pair: SentencesPair, matches: Matches) -> _LeftOver:
        joins_paragraphs = [
            matches.sums(side, one.ends_paragraph) > one.ends_paragraph[matches.stops[:, side] - 1]
            for side, one in enumerate(pair)
        ]
        is_weak = ~matches.is_supported(pair) | (matches.scores < SURE_SCORE) | np.any(joins_paragraphs, axis=0)
        owners = [matches.owners(side, len(one)) for side, one in enumerate(pair)]
        # The owner -1, of a sentence in no bead, finds what is appended here.
        rows = [np.flatnonzero(np.append(is_weak, True)[some])[:_MOST_LEFT_OVER] for some in owners]
        return cls(pair, matches, owners, rows, np.append(np.all(joins_paragraphs, axis=0), True))

    def _share_a_bead(self, left: Array, right: Array) -> Array:
        return np.asarray((self.owners[0][left] == self.owners[1][right]) & ~self.may_part[self.owners[0][left]])

    def reordered(self, left: Floats, right: Floats) -> _LeftOver | None:
        """With the right sentences in the order of their nearest on the left; None if none seems to have moved."""
        forward, backward = (nearest(*vectors, 1).ids[:, 0] for vectors in ((left, right), (right, left)))
        places = np.arange(len(right))
        is_anchor = forward[backward] == places
        if self._share_a_bead(self.rows[0][backward], self.rows[1])[is_anchor].all():
            return None
        # Any other goes with the anchor before it, unless only the anchor after it is in its paragraph.
        rows = self.rows[1]
        paragraphs = np.cumsum(np.append(0, (np.diff(rows) > 1) | self.pair[1].ends_paragraph[rows[:-1]]))
        anchors = np.flatnonzero(is_anchor)
        before = anchors[np.maximum(np.searchsorted(anchors, places, side="right") - 1, 0)]
        after = anchors[np.minimum(np.searchsorted(anchors, places), len(anchors) - 1)]
        leaders = np.where((paragraphs[after] == paragraphs) & (paragraphs[before] != paragraphs), after, before)
        return replace(self, rows=[self.rows[0], rows[np.argsort(backward[leaders], kind="stable")]])

    def _sentences(self, side: int) -> Sentences:
        taken = self.pair[side].take(self.rows[side])
        breaks = np.full(len(taken), Break.SENTENCE) if taken.breaks is None else taken.breaks
        return replace(taken, breaks=np.where(np.diff(self.rows[side], append=-1) == 1, breaks, Break.SEAM))

    @property
    def sentences(self) -> SentencesPair:
        return self._sentences(0), self._sentences(1)

    def _margin(self, run_surplus: Array) -> float:
        """The more of what was left over has plainly moved, as in a sorted list, the less the rest need prove."""
        left, right = map(len, self.rows)
        log_candidates = np.log(left * right)
        has_plainly_moved = run_surplus > _MOVED_MARGIN * (1 + log_candidates)
        moved_share = has_plainly_moved.sum() / min(left, right)
        return float(_MOVED_MARGIN * (1 + log_candidates * (1 - moved_share)))

    def improved(self, beads: Beads) -> Matches:
        """With each run of the new beads whose words say more than those of the weak beads that it displaces."""
        new = Matches.of(beads, is_moved=True)
        starts, lasts = (
            np.column_stack([rows[corners[:, side]] for side, rows in enumerate(self.rows)])
            for corners in (new.starts, new.stops - 1)
        )
        is_whole = (lasts + 1 - starts == new.stops - new.starts).all(axis=1)
        is_new = ~self._share_a_bead(*starts.T) & ~self._share_a_bead(*lasts.T)
        new = replace(new, starts=starts, stops=lasts + 1).where(is_whole & is_new & (new.scores > 0.5))
        if not len(new.scores):
            return self.matches
        old = self.matches
        # A bead's gain is shared out evenly between its sides, and on each between its sentences.
        gains = np.maximum(old.word_gains, 0) + _IN_ORDER * old.scores
        shares = gains[:, None] / (2 * (old.stops - old.starts))
        displaced = sum(new.sums(side, np.append(shares[:, side], 0)[some]) for side, some in enumerate(self.owners))
        runs = np.cumsum(np.append(0, (new.starts[1:] != new.stops[:-1]).any(axis=1)))
        surplus = new.word_gains - np.maximum(displaced, _MOVED_SUPPORT * new.sizes(self.pair))
        run_surplus = np.bincount(runs, surplus)[runs]
        new = new.where((run_surplus > self._margin(run_surplus)) & (new.word_gains > 0))
        taken = sum(old.sums(side, new.owners(side, len(one)) >= 0) for side, one in enumerate(self.pair))
        return old.where(np.equal(taken, 0)) + new


def _left_over_vectors(aligner: SentenceAligner, left_overs: Sequence[_LeftOver], side: int) -> list[Floats]:
    texts = [one.pair[side].texts.take(one.rows[side]) for one in left_overs]
    vectors = aligner.vectors(join_strings(texts), side)
    return [centred(some) for some in np.split(vectors, np.cumsum(list(map(len, texts)))[:-1])]


def match_sentences(aligner: SentenceAligner, pairs: Sequence[SentencesPair], finds_moved: bool) -> list[Matches]:
    matches = [Matches.of(beads) for beads in aligner.align(pairs)]
    open_pairs = [n for n, (left, right) in enumerate(pairs) if left.times is None or right.times is None]
    for _ in range(_ROUNDS if finds_moved else 0):
        left_overs = {n: one for n in open_pairs if all(map(len, (one := _LeftOver.of(pairs[n], matches[n])).rows))}
        if not left_overs:
            break
        vectors = zip(*(_left_over_vectors(aligner, list(left_overs.values()), side) for side in (0, 1)), strict=True)
        tried = {n: left_overs[n].reordered(*both) for n, both in zip(left_overs, vectors, strict=True)}
        reordered = {n: left_over for n, left_over in tried.items() if left_over}
        open_pairs = []
        for n, beads in zip(reordered, aligner.align([one.sentences for one in reordered.values()]), strict=True):
            improved = reordered[n].improved(beads)
            if improved.word_gains.sum() != matches[n].word_gains.sum():
                matches[n] = improved
                open_pairs.append(n)
    return matches
