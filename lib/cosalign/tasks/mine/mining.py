"""Mining: the pairs in two collections whose cosine stands out most from their neighbourhoods', one to one."""

from __future__ import annotations

import logging
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cosalign.core.runtime.arrays import Array, Floats, spans
from cosalign.core.runtime.hashing import combine
from cosalign.core.text.tokens import Tokenizer
from cosalign.engine.counts import Counts, total_counts
from cosalign.engine.duplicates import deduplicate
from cosalign.engine.job import Job
from cosalign.engine.runner import Shared
from cosalign.engine.stage import save_arrays
from cosalign.engine.staged_rows import StagedRows
from cosalign.errors import InputError
from cosalign.formats.store.storage import Location
from cosalign.model.folded import FoldedModel
from cosalign.model.report import wilson_interval
from cosalign.tasks.mine.blocks import (
    Block,
    MineSide,
    SentenceBlocks,
    cell_type,
    cluster_centres,
    duplicate_keys,
    encode_side,
)
from cosalign.tasks.mine.candidates import EdgeFile, best_candidates, choose_one_to_one
from cosalign.tasks.mine.pairs import counts_by_level, score_pairs, write_pairs
from cosalign.tasks.mine.search import Neighbourhood, Sharding, Shards, deal, search
from cosalign.tasks.mine.settings import MineSettings
from cosalign.tasks.mine.thresholds import Cut, choose_cut, least_margin_of

log = logging.getLogger(__name__)

# The check of recall: how many pairs it should rest on, and how much work it may always take.
_CHECKED_PAIRS = 300
_FEWEST_PAIRS = 30
_FEWEST_CHECKED = 2000
_FREE_COMPARISONS = 4e9
_CHECKED_SHARE = 0.25  # of the work of the search itself
_WIDER = 8


@dataclass(frozen=True)
class Recall:
    """Of the pairs that a wider search finds for a sample of the sources, how many this one found."""

    found: int
    pairs: int
    probes: int  # of the wider search
    clusters: int

    def describe(self) -> str:
        wider = "all" if self.probes == self.clusters else f"{self.probes:,}"
        search = f"a search of {wider} of the {self.clusters:,} clusters"
        if self.pairs < _FEWEST_PAIRS:
            return f"recall is unknown: {search} found only {self.pairs} pairs for a sample"
        low, high = wilson_interval(self.found / self.pairs, self.pairs)
        share = f"{self.found / self.pairs:.1%} ({low:.1%} to {high:.1%})"
        return f"it found {share} of the {self.pairs:,} pairs that {search} found for a sample"


@dataclass(frozen=True)
class Mined:
    counts: Counts  # of sentences
    rejected: Sequence[StagedRows]
    pairs: Sequence[StagedRows]
    candidates: int  # chosen by their margins, before they were scored
    is_exact: bool
    wrong_share: float | None  # as estimated
    recall: Recall | None = None

    @property
    def pair_count(self) -> int:
        return sum(part.counts.kept for part in self.pairs)


def describe_pairs(count: int, wrong_share: float | None) -> str:
    return f"{count:,} pairs" + ("" if wrong_share is None else f" (about {wrong_share:.1%} of them wrong)")


@dataclass(frozen=True)
class Matching:
    chosen: Sequence[EdgeFile]
    candidates: Sequence[EdgeFile]
    targets: Shards
    source_neighbours: Sequence[Neighbourhood]
    target_neighbours: Sequence[Neighbourhood]


@dataclass(frozen=True)
class _Search:
    """A search that has been made, and what it needs to be made again."""

    model: Shared[FoldedModel]
    centres: Shared[Floats | None]
    settings: MineSettings
    cut: Cut
    sides: Sequence[SentenceBlocks]
    matching: Matching


def _many_nearest_cells(vectors: Array, centres: Floats, count: int) -> Array:
    """By sorting, since `nearest` is slow for so many."""
    cells = np.empty((len(vectors), count), cell_type(len(centres)))
    for span in spans(len(vectors), 512):
        cells[span] = np.argsort(vectors[span].astype(np.float32) @ -centres.T)[:, :count]
    return cells


def _sampled_block(centres: Shared[Floats | None], step: int, probes: int, staging: Location, block: Block) -> Block:
    offset = -block.first % step
    vectors = block.load()[0][offset::step]
    cells = _many_nearest_cells(vectors, np.asarray(centres()), probes)
    file = save_arrays(staging, vectors, cells)
    return Block(file, block.sentences, len(vectors), block.first + offset, step)


def _edge_keys(edges: Array) -> Array:
    return combine(edges["source"].astype(np.uint64), edges["target"].astype(np.uint64))


def _plan_check(sources: int, targets: int, pairs: int, probes: int, clusters: int) -> tuple[int, int]:
    """Every how many sources are searched again, and in how many clusters.

    The rarer the pairs, the more sentences it takes, and the fewer clusters each can then afford.
    """
    affordable = max(_CHECKED_SHARE * (sources + targets) * probes, _FREE_COMPARISONS * clusters / targets)  # probes
    fewest_probes = min(clusters, _WIDER * probes)
    sample = min(affordable / fewest_probes, _CHECKED_PAIRS * sources / max(1, pairs))
    step = max(1, round(sources / max(_FEWEST_CHECKED, sample)))
    return step, min(clusters, max(fewest_probes, int(affordable * step / sources)))


def _check_recall(made: _Search, pair_count: int, job: Job) -> Recall:
    sources, targets = made.sides
    clusters = made.matching.targets.sharding.clusters
    step, probes = _plan_check(sources.size, targets.size, pair_count, made.settings.probes, clusters)
    job = job.within("the check of recall")
    blocks = job.stage("sampling").map(partial(_sampled_block, made.centres, step, probes, job.staging), sources.blocks)
    sample = SentenceBlocks([block for block in blocks if block.count])
    [neighbours] = search([(sample, made.matching.targets)], job.stage("checking the recall", unit="queries"))
    least_margin = least_margin_of(made.settings)
    edges = best_candidates(neighbours, made.matching.target_neighbours, "source", least_margin, job.stage("margins"))
    # These are scored like the real pairs, but their files are never published.
    scored = score_pairs(edges, made.sides, made.model, made.settings, job.stage("scoring"))
    written = write_pairs(scored, made.cut.level, made.settings.langs, job.stage("writing"))
    expected = np.concatenate([np.zeros(0, np.uint64), *(_edge_keys(pairs.kept.load()) for pairs in written)])
    if not made.matching.candidates:
        return Recall(0, len(expected), probes, clusters)
    is_found: Array = job.stage("comparing").reduce(
        lambda file: np.isin(expected, _edge_keys(file.load())), made.matching.candidates, operator.or_
    )
    return Recall(int(is_found.sum()), len(expected), probes, clusters)


def distinct_sentences(side: MineSide, tokenizer: Tokenizer, settings: MineSettings, job: Job) -> MineSide:
    """Repeats would be each other's neighbours, and flatten every margin."""
    keys_of = partial(duplicate_keys, tokenizer, settings.within)
    return replace(side, parts=deduplicate(side.parts, job.within(side.lang), keys_of))


def match_collections(
    collections: Sequence[SentenceBlocks], clusters: int, within: bool, least_margin: float, job: Job
) -> Matching:
    """One to one, by margins. `clusters` is 0 for an exact search."""
    shards = [
        deal(collection, Sharding.of(collection.size, job.cores, clusters, within), job.stage(f"indexing the {role}"))
        for collection, role in zip(collections, ("sources", "targets"), strict=True)
    ]
    directions = [(collections[0], shards[1]), (collections[1], shards[0])]
    forward, backward = search(directions, job.stage("searching", unit="queries"))
    candidates = best_candidates(forward, backward, "source", least_margin, job.stage("margins of the sources"))
    candidates += best_candidates(backward, forward, "target", least_margin, job.stage("margins of the targets"))
    return Matching(choose_one_to_one(candidates, job), candidates, shards[1], forward, backward)


def _decoys(matching: Matching, least_margin: float, job: Job) -> list[EdgeFile]:
    forward, backward = matching.source_neighbours, matching.target_neighbours
    edges = best_candidates(forward, backward, "source", least_margin, job.stage("margins of the sources"), decoys=True)
    edges += best_candidates(
        backward, forward, "target", least_margin, job.stage("margins of the targets"), decoys=True
    )
    return choose_one_to_one(edges, job)


def mine_sides(
    model: FoldedModel,
    sides: Sequence[MineSide],
    settings: MineSettings,
    job: Job,
    max_rejected: float | None = None,
    check_recall: bool = True,
) -> Mined:
    centres = cluster_centres(model, [side.parts for side in sides], job, settings)
    shared_model = job.share(model)
    shared_centres = job.share(centres)
    collections = []
    rejected: list[StagedRows] = []
    for side in sides:
        collection, side_rejected = encode_side(side, shared_model, shared_centres, settings, job)
        total_counts(part.counts for part in side_rejected).check(max_rejected)
        if not collection.size:
            raise InputError(f"{side.name}: has no usable sentence")
        collections.append(collection)
        rejected += side_rejected

    least_margin = least_margin_of(settings)
    matching = match_collections(
        collections, 0 if centres is None else len(centres), bool(settings.within), least_margin, job
    )
    scored = score_pairs(matching.chosen, collections, shared_model, settings, job.stage("scoring"))
    decoys = _decoys(matching, least_margin, job.within("decoys"))
    scored_decoys = score_pairs(decoys, collections, shared_model, settings, job.stage("scoring decoys"))
    sizes = collections[0].size, collections[1].size
    cut = choose_cut(counts_by_level(scored), counts_by_level(scored_decoys), sizes, settings, model)
    pairs = [written.rows for written in write_pairs(scored, cut.level, settings.langs, job.stage("writing"))]
    counts = total_counts(part.counts for part in rejected)
    mined = Mined(counts, rejected, pairs, sum(map(len, matching.chosen)), centres is None, cut.wrong_share)
    if settings.within and not matching.candidates and not any(one.means().any() for one in matching.source_neighbours):
        log.warning(f"no value of {settings.within!r} is in both collections, so no sentences were compared")
    if centres is None or not check_recall:
        return mined
    made = _Search(shared_model, shared_centres, settings, cut, collections, matching)
    return replace(mined, recall=_check_recall(made, mined.pair_count, job))
