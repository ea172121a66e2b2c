"""Which document translates which: by their names, or by their content through the mining search."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.sparse import csc_array

from cosalign.core.embed.pooling import make_unit
from cosalign.core.runtime.arrays import Array, Floats, groups, offsets_of, owners_of, spans
from cosalign.core.runtime.threads import thread_pool
from cosalign.core.search.cells import centroids
from cosalign.core.text.pairs import characters
from cosalign.engine.job import Job
from cosalign.engine.runner import Messages, Shared, Step
from cosalign.engine.stage import load_arrays, load_table_file, save_arrays, save_table
from cosalign.formats.store.storage import Location
from cosalign.model.folded import FoldedModel
from cosalign.tasks.align.reading import DocumentBlock, Documents, usable_sentences
from cosalign.tasks.mine.blocks import EXACT_PRODUCTS, Block, SentenceBlocks, cluster_count, searchable
from cosalign.tasks.mine.mining import match_collections

log = logging.getLogger(__name__)

_LEAST_MARGIN = 1.02  # low, since aligning a pair's sentences then shows whether it is one
_ORDER_GAIN = 0.5
_PROBES = 32
_TASKS = 64
_FEWEST_A_TASK = 4000  # sentences
_MOST_A_TASK = 200_000


def pair_by_name(sides: Sequence[Documents]) -> Array:
    """(pairs, 2): the numbers of the documents."""
    usable = [np.flatnonzero(side.sizes) for side in sides]
    _, first, second = np.intersect1d(sides[0].keys[usable[0]], sides[1].keys[usable[1]], return_indices=True)
    return np.column_stack([usable[0][first], usable[1][second]])


def warn_of_shared_names(sides: Sequence[Documents]) -> None:
    for side in sides:
        keys = side.keys[side.sizes > 0]
        if repeats := len(keys) - len(np.unique(keys)):
            log.warning(
                f"{repeats:,} {side.lang} documents have the name of an earlier one, and get no partner by name"
            )


@dataclass(frozen=True)
class _Pooled:
    file: Location  # each document's sum of its sentences' vectors, its second DCT coefficient, and its weight
    total: Array
    weight: float


def _pool(model: Shared[FoldedModel], lang: str, staging: Location, block: DocumentBlock) -> _Pooled:
    """A document's vector is the DCT of its sentences' vectors, each weighted by the root of its length."""
    texts, offsets = usable_sentences(block.load())
    owners = owners_of(offsets)
    lengths = characters(texts)
    weights = np.sqrt(lengths).astype(np.float32)
    before = offsets_of(lengths)
    places = (before[:-1] + lengths / 2 - before[offsets[owners]]) / np.diff(before[offsets])[owners]
    shape = len(block.sizes), len(texts)
    first = csc_array((weights, owners, np.arange(len(texts) + 1)), shape)
    second = csc_array((weights * np.cos(np.pi * places).astype(np.float32), owners, np.arange(len(texts) + 1)), shape)
    sums = np.zeros((2, shape[0], model().dim), np.float32)
    for span in spans(len(texts), 8192):
        vectors = model().encode(texts[span], lang)
        rows = slice(owners[span.start], owners[span.stop - 1] + 1)
        sums[0, rows] += first[:, span][rows] @ vectors
        sums[1, rows] += second[:, span][rows] @ vectors
    file = save_arrays(staging, sums, np.array([first.sum(axis=1), second.sum(axis=1)]))
    return _Pooled(file, sums[0].sum(axis=0, dtype=np.float64), float(weights.sum()))


def _document_vectors(pooled: _Pooled, mean: Floats) -> Floats:
    sums, weights = load_arrays(pooled.file, 2)
    sums -= weights[:, :, None] * mean
    vectors = np.hstack([sums[0], _ORDER_GAIN * sums[1]])
    make_unit(vectors)
    return vectors


def _as_block(
    centres: Shared[Floats | None], mean: Floats, staging: Location, item: tuple[_Pooled, DocumentBlock]
) -> Block:
    pooled, block = item
    vectors = _document_vectors(pooled, mean)
    return Block(save_arrays(staging, *searchable(vectors, centres(), _PROBES)), block.file, len(vectors))


def _centres(pooled: Sequence[Sequence[_Pooled]], means: Sequence[Floats], count: int) -> Floats:
    sample = []
    for side, mean in zip(pooled, means, strict=True):
        each = math.ceil(25 * count / min(len(side), 100))
        sample += [_document_vectors(one, mean)[:each].copy() for one in side[:: math.ceil(len(side) / 100)]]
    with thread_pool() as pool:
        return centroids(np.concatenate(sample), count, np.random.default_rng(0), pool)


def pair_by_content(sides: Sequence[Documents], model: Shared[FoldedModel], job: Job) -> Array:
    pooled = [
        job.stage(f"encoding {side.lang}").map(partial(_pool, model, side.lang, job.staging), side.blocks)
        for side in sides
    ]
    # A few documents' mean is not yet their language's.
    means = [
        np.float32(len(side.sizes) / (len(side.sizes) + 3) / sum(one.weight for one in parts))
        * np.sum([one.total for one in parts], axis=0).astype(np.float32)
        for side, parts in zip(sides, pooled, strict=True)
    ]
    sizes = [len(side.sizes) for side in sides]
    clusters = cluster_count(max(sizes)) if sizes[0] * sizes[1] > EXACT_PRODUCTS else 0
    centres = job.stage("clustering").once(partial(_centres, pooled, means, clusters)) if clusters else None
    shared_centres = job.share(centres)
    collections = []
    for side, parts, mean in zip(sides, pooled, means, strict=True):
        stage = job.stage(f"centring {side.lang}")
        blocks = stage.map(
            partial(_as_block, shared_centres, mean, job.staging), list(zip(parts, side.blocks, strict=True))
        )
        collections.append(SentenceBlocks.numbered(blocks))
    least_margin = _LEAST_MARGIN if max(sizes) > 1 else 0
    chosen = match_collections(collections, 0 if centres is None else len(centres), False, least_margin, job).chosen
    edges = np.concatenate([file.load() for file in chosen])
    pairs = np.column_stack([edges["source"], edges["target"]])
    return np.asarray(pairs[(sides[0].sizes[pairs[:, 0]] > 0) & (sides[1].sizes[pairs[:, 1]] > 0)])


def bring_together(sides: Sequence[Documents], pairs: Array, job: Job) -> list[Location]:
    """Files of documents, each a task's, in the order of the first side. A pair's two have the same `pair`."""
    first, second = sides
    # Each document has a place: its own, its partner's, or one after all of the first side.
    second_places = len(first.sizes) + np.arange(len(second.sizes))
    second_places[pairs[:, 1]] = pairs[:, 0]
    places = [np.arange(len(first.sizes)), second_places]
    work = np.bincount(np.concatenate(places), np.concatenate([first.sizes, second.sizes]) + 1)
    size = min(_MOST_A_TASK, max(_FEWEST_A_TASK, work.sum() / _TASKS))
    tasks = np.unique((np.cumsum(work) - work) // size, return_inverse=True)[1]
    staging = job.staging
    items = [
        (block.file, number, places[number][start:stop], tasks[places[number][start:stop]])
        for number, side in enumerate(sides)
        for block, (start, stop) in zip(side.blocks, pairwise(side.offsets), strict=True)
    ]

    def send(item: tuple[Location, int, Array, Array]) -> Messages:
        file, side, block_places, block_tasks = item
        documents = load_table_file(file).append_column("pair", pa.array(block_places))
        documents = documents.append_column("side", pa.repeat(side, len(documents)))
        return ((task, documents.take(rows)) for task, rows in groups(block_tasks))

    def save(task: int, tables: Iterator[pa.Table]) -> Messages:
        if received := list(tables):
            documents = pa.concat_tables(received).sort_by([("pair", "ascending"), ("side", "ascending")])
            yield task, (task, save_table(staging, documents))

    files = dict(job.stage("bringing the documents together").group_by(send, items, Step(int(tasks[-1]) + 1, save)))
    return [files[task] for task in sorted(files)]
