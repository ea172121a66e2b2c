"""Mining: the pairs in two collections whose cosine stands out most from their neighbourhoods', one to one."""

from __future__ import annotations

import math
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from cosalign.core.embed.pooling import empty_rows
from cosalign.core.runtime.arrays import Array, Floats, Strings, offsets_of, one_chunk, spans
from cosalign.core.runtime.hashing import combine, hash_strings
from cosalign.core.runtime.threads import team
from cosalign.core.search.neighbours import Best, centroids, nearest, one_to_one, widened
from cosalign.core.text.tokens import Tokenizer
from cosalign.errors import InputError
from cosalign.formats.corpus.parquet import TableWriter
from cosalign.formats.corpus.records import Batch, Source, as_mask
from cosalign.formats.store.manifest import new_manifest
from cosalign.formats.store.output import Output
from cosalign.formats.store.storage import Location
from cosalign.model import Encoder
from cosalign.tasks import progress
from cosalign.tasks.duplicates import deduplicate, groups
from cosalign.tasks.parts import Counts, FileCorpus, Part, cut, read, total_rows
from cosalign.tasks.rows import Receipt, final_names, publish, stage_rows
from cosalign.tasks.running import Keyed, Runner, Shared
from cosalign.tasks.search import BLOCK_SENTENCES, Block, Found, save_arrays, search

EXACT_PRODUCTS = 100_000**2 // 2  # up to this many comparisons, an index saves too little
# A high score makes up for a low margin, and the reverse. Chosen on pairs held out from training text.
_EVEN_MARGIN = 1.38
_LOG_ODDS_A_MARGIN = 15
_CHECKED = 2000
_PAIRS_A_FILE = 200_000
_ROWS = pa.schema({"id": pa.string(), "text": pa.string()})


@dataclass(frozen=True)
class MineSettings:
    langs: tuple[str, str]
    threshold: float
    min_score: float | None
    exact: bool
    probes: int
    within: str | None
    id_column: str | None

    @property
    def columns(self) -> pa.Schema:
        texts = dict.fromkeys([*(f"{lang}_id" for lang in self.langs), *self.langs], pa.string())
        return pa.schema(texts | {"margin": pa.float32(), "score": pa.float32()})

    def least_scores(self, margins: Floats) -> Array | float:
        if self.min_score is not None:
            return self.min_score
        return np.asarray(expit(_LOG_ODDS_A_MARGIN * (_EVEN_MARGIN - margins)))


def _as_text(batch: Batch, column: str) -> Strings:
    return one_chunk(batch.rows[column]).cast(pa.string())


def _ids(batch: Batch, source: Source, column: str | None) -> Strings:
    column = column or ("id" if not source.fields and source.schema.names[0] == "id" else None)
    if column:
        return _as_text(batch, column)
    return pc.binary_join_element_wise(_as_text(batch, "source_file"), _as_text(batch, "source_line"), ":")


def _keys(tokenizer: Tokenizer, within: str | None, batch: Batch) -> Array:
    keys = tokenizer.keys(batch.text(batch.texts[0]))
    return combine(keys, hash_strings(_as_text(batch, within))) if within else keys


def _least_texts(most: int, batches: Iterator[Batch]) -> tuple[int, Strings]:
    found = 0, pa.array([], pa.large_string())
    for batch in batches:
        found = _least(most, found, (len(batch.rows), batch.text(batch.texts[0]).cast(pa.large_string())), slack=2)
    return _least(most, found, (0, found[1][:0]))


def _least(most: int, first: tuple[int, Strings], second: tuple[int, Strings], slack: int = 0) -> tuple[int, Strings]:
    """How many sentences there are, and those with the least hashes: a sample that no partitioning changes."""
    texts = pa.concat_arrays([first[1], second[1]])
    return first[0] + second[0], texts if len(texts) < slack * most else texts.take(
        np.argsort(hash_strings(texts))[:most]
    )


def _cells(encoder: Encoder, sides: Sequence[Sequence[Part]], runner: Runner, settings: MineSettings) -> Floats | None:
    """Cluster centres, or None for an exact search."""
    if settings.exact or settings.within:
        return None
    most = 60_000
    drawn = [
        FileCorpus(parts, runner).scan("sampling", partial(_least_texts, most), partial(_least, most))
        for parts in sides
    ]
    if drawn[0][0] * drawn[1][0] <= EXACT_PRODUCTS:
        return None
    count = min(8192, round(2 * math.sqrt(max(drawn[0][0], drawn[1][0]))))
    vectors = np.concatenate(
        [
            encoder.encode(texts[: 25 * count], lang, None)
            for (_, texts), lang in zip(drawn, settings.langs, strict=True)
        ]
    )
    with team() as workers:
        return centroids(vectors[~empty_rows(vectors)], count, np.random.default_rng(0), workers)


def _index(
    shared: Shared[tuple[Encoder, Floats | None]], settings: MineSettings, staging: Location, job: tuple[int, Part]
) -> tuple[list[Block], Receipt]:
    (encoder, centres) = shared()
    (side, part) = job
    blocks = []
    held = list[tuple[Array, Array, pa.Table]]()

    def flush() -> None:
        vectors, probes, tables = zip(*held, strict=True)
        with (rows := staging / uuid.uuid4().hex).create() as file, pa.ipc.new_stream(file, _ROWS) as writer:
            writer.write_table(pa.concat_tables(tables))
        blocks.append(
            Block(save_arrays(staging, np.concatenate(vectors), np.concatenate(probes)), rows, sum(map(len, tables)))
        )
        held.clear()

    def rejections() -> Iterator[Batch]:
        for batch in read(part):
            if settings.within:
                batch = batch.reject(as_mask(pc.equal(_as_text(batch, settings.within), ""), null=True), "no_group")
            vectors = encoder.encode(batch.text(batch.texts[0]), settings.langs[side], threads=None)
            batch = batch.reject(empty_rows(vectors), "no_tokens")
            vectors = vectors[~empty_rows(vectors)]
            if settings.within:
                probes = (hash_strings(_as_text(batch, settings.within)) >> np.uint64(1)).astype(np.int64)[:, None]
            elif centres is None:
                probes = np.zeros((len(vectors), 1), np.int16)
            else:
                with team() as workers:
                    probes = nearest(vectors, centres, min(settings.probes, len(centres)), workers).ids.astype(np.int16)
            rows = pa.table([_ids(batch, part.source, settings.id_column), batch.text(batch.texts[0])], schema=_ROWS)
            if len(rows):
                held.append((vectors.astype(np.float16), probes, rows))
            if sum(len(rows) for *_, rows in held) >= BLOCK_SENTENCES:
                flush()
            yield replace(batch, rows=batch.rows.schema.empty_table())
        if held:
            flush()

    receipt = stage_rows(staging, _ROWS, rejections())
    receipt.counts.kept = sum(block.count for block in blocks)
    return blocks, receipt


def _best_margins(best: Best, own_means: Floats, other_means: Floats) -> tuple[Array, Floats]:
    """Each query's candidate with the greatest margin, and that margin."""
    margins = np.where(
        best.ids >= 0, best.scores / np.maximum((own_means[:, None] + other_means[best.ids]) / 2, 1e-6), -1
    )
    rows = np.arange(len(margins))
    at = margins.argmax(axis=1)
    return best.ids[rows, at], margins[rows, at]


def _candidates(means: Shared[list[Floats]], threshold: float, job: tuple[int, int, Found]) -> tuple[Array, Floats]:
    side, first, found = job
    others, margins = _best_margins(found.load(), found.means, means()[1 - side])
    rows = np.flatnonzero(margins >= threshold)
    return np.column_stack([first + rows, others[rows]])[:, :: 1 - 2 * side], margins[rows]


def _write_pairs(
    sides: Sequence[Sequence[Block]], pairs: Array, margins: Floats, shared: Shared[tuple[Encoder, Any]],
    settings: MineSettings, runner: Runner, staging: Location,
) -> list[tuple[int, str, Array]]:  # fmt: skip
    """Bring each pair's two sentences together by a shuffle, and score them. Files are in order of margin."""
    chosen = runner.share((pairs, margins))
    size = min(_PAIRS_A_FILE, max(5000, math.ceil(len(pairs) / runner.cores)))

    def send(job: tuple[int, Block]) -> Keyed:
        side, block = job
        numbers = chosen()[0][:, side] - block.first
        ranks = np.flatnonzero((numbers >= 0) & (numbers < block.count))
        with block.rows.open_native() as file:
            rows = pa.ipc.open_stream(file).read_all()
        return ((bucket, (side, ranks[at], rows.take(numbers[ranks[at]]))) for bucket, at in groups(ranks // size))

    def join(bucket: int, values: Iterator[tuple[int, Array, pa.Table]]) -> Keyed:
        received = list(values)
        tables = []
        for side in range(2):
            ranks, rows = zip(*((ranks, rows) for own, ranks, rows in received if own == side), strict=True)
            tables.append(pa.concat_tables(rows).take(np.argsort(np.concatenate(ranks))).combine_chunks())
        scores = shared()[0].score(
            one_chunk(tables[0]["text"]), one_chunk(tables[1]["text"]), settings.langs, threads=None
        )
        own = chosen()[1][bucket * size :][:size]
        columns = [*(table[name] for name in _ROWS.names for table in tables), own, scores]
        kept = scores >= settings.least_scores(own)
        writer = TableWriter(staging / (name := uuid.uuid4().hex), settings.columns)
        writer.write(pa.table(columns, schema=settings.columns).filter(kept))
        if writer.close():
            yield bucket, (bucket, name, bucket * size + np.flatnonzero(kept))

    blocks = [(side, block) for side in range(2) for block in sides[side]]
    return runner.shuffle(send, blocks, (len(list(spans(len(pairs), size))), join)) if len(pairs) else []


def _index_sides(
    parts: Sequence[Sequence[Part]],
    shared: Shared[tuple[Encoder, Any]],
    settings: MineSettings,
    runner: Runner,
    staging: Location,
) -> tuple[list[list[Block]], list[Counts], dict[str, str]]:
    jobs = [(side, part) for side in range(2) for part in parts[side]]
    with progress.stage("encoding", total_rows([part for _, part in jobs])):
        done = runner.map(partial(_index, shared, settings, staging), jobs)
    sides = [list[Block](), []]
    counts = [Counts(), Counts()]
    staged = dict[str, str]()
    for number, ((side, _), (blocks, receipt)) in enumerate(zip(jobs, done, strict=True)):
        firsts = counts[side].kept + offsets_of(np.array([block.count for block in blocks], np.int64))
        sides[side] += [replace(block, first=int(first)) for block, first in zip(blocks, firsts, strict=False)]
        counts[side] += receipt.counts
        staged |= final_names(receipt, 1, number)
    return sides, counts, staged


def _checked(blocks: Sequence[Block], total: int) -> tuple[Array, Floats]:
    """Sentences from all over the collection, with their vectors."""
    numbers = np.unique(np.linspace(0, total - 1, _CHECKED).astype(np.int64))
    vectors = []
    some = blocks[:: math.ceil(len(blocks) / 32)]
    if len(some) < len(blocks):
        numbers = np.concatenate(
            [block.first + np.arange(0, block.count, max(1, block.count * 32 // _CHECKED)) for block in some]
        )
    for block in some:
        vectors.append(
            widened(
                block.load()[0], numbers[(numbers >= block.first) & (numbers < block.first + block.count)] - block.first
            )
        )
    return numbers, np.concatenate(vectors)


def mine(
    encoder: Encoder, sources: Sequence[Sequence[Source]], settings: MineSettings, runner: Runner, output: Output,
    partitions: int | None, max_rejected: float | None,
) -> dict[str, Any]:  # fmt: skip
    staging = output.staging
    keys_of = partial(_keys, encoder.tokenizer, settings.within)
    # Repeats would be each other's neighbours, and flatten every margin.
    parts = [deduplicate(cut(own, runner, staging, partitions), runner, staging, keys_of) for own in sources]
    centres = _cells(encoder, parts, runner, settings)
    shared = runner.share((encoder, centres))
    sides, counts, staged = _index_sides(parts, shared, settings, runner, staging)
    for own, counted in zip(sources, counts, strict=True):
        counted.check(max_rejected)
        if not counted.kept:
            raise InputError(f"{own[0]}: has no usable sentence")
    none = np.zeros(0, np.int64), np.zeros((0, encoder.dim), np.float32)
    numbers, checked = none if centres is None else _checked(sides[0], counts[0].kept)
    found, exactly = search(sides, centres is None and not settings.within, checked, runner, staging)

    means = [np.concatenate([block.means for block in own]) for own in found]
    jobs = [(side, block.first, own) for side in range(2) for block, own in zip(sides[side], found[side], strict=True)]
    pairs, margins = map(
        np.concatenate,
        zip(*runner.map(partial(_candidates, runner.share(means), settings.threshold), jobs), strict=True),
    )
    summary: dict[str, Any] = {"search": "exact" if centres is None else "approximate"}
    if centres is not None:
        others, best = _best_margins(exactly, exactly.mean(), means[1])
        exact = np.column_stack([numbers, others])[best >= settings.threshold]
        best = best[best >= settings.threshold]
        # These are scored like the real pairs, but their files are never published.
        scored = _write_pairs(sides, exact, best, shared, settings, runner, staging)
        wanted = exact[np.concatenate([numbers[:0], *(ranks for *_, ranks in scored)])] @ [counts[1].kept, 1]
        hits = np.isin(wanted, pairs @ [counts[1].kept, 1])
        summary |= {"recall": round(float(hits.mean()), 4) if len(hits) else None, "recall_pairs": len(hits)}
    order = np.lexsort((pairs[:, 1], pairs[:, 0], -margins))
    order = order[one_to_one(pairs[order], counts[0].kept, counts[1].kept)]
    files = _write_pairs(sides, pairs[order], margins[order], shared, settings, runner, staging)

    staged |= {f"part-{bucket:06}.parquet": name for bucket, name, _ in files}
    summary |= (counts[0] + counts[1]).summary() | {"pairs": sum(len(ranks) for *_, ranks in files)}
    summary["pairs_under_min_score"] = len(order) - summary["pairs"]
    texts = [{"name": lang, "lang": lang, "lang_column": None} for lang in settings.langs]
    publish(
        output,
        new_manifest("mined", settings=vars(settings) | {"model": encoder.signature}, **summary, texts=texts),
        settings.columns,
        staged,
    )
    return summary
