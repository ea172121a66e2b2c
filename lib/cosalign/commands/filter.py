"""cosalign filter"""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.commands.common import open_sources, out_folder, rows_report, running
from cosalign.commands.fit import training_settings
from cosalign.commands.report import Report
from cosalign.commands.text_output import rows_folder
from cosalign.core.runtime.arrays import Array, one_chunk
from cosalign.core.text.tokens import Tokenizer
from cosalign.errors import InputError
from cosalign.formats.corpus.columns import Request
from cosalign.formats.corpus.export import is_one_file, stored_rows, tsv_bytes
from cosalign.formats.corpus.inputs import UnnamedLanguage, find_sources, joint_schema
from cosalign.formats.corpus.records import Source
from cosalign.formats.corpus.splits import Split
from cosalign.formats.page import check_page, write_page
from cosalign.formats.store.blobs import commit_blobs
from cosalign.formats.store.manifest import is_stored, new_manifest, read_manifest
from cosalign.formats.store.output import Output, writing
from cosalign.formats.store.storage import Location
from cosalign.model import Encoder
from cosalign.tasks import progress
from cosalign.tasks.checks import warn_if_trained_on
from cosalign.tasks.duplicates import deduplicate
from cosalign.tasks.filter import (
    Glimpse,
    Judge,
    Spread,
    cross_scores,
    keys_of_pairs,
    learn_from_corpus,
    threshold_for,
    verdicts,
)
from cosalign.tasks.fit import FitSettings, draw, fit, pairing_for
from cosalign.tasks.pages import filter_page
from cosalign.tasks.parts import Counts, FileCorpus, Part, cut, read, total_rows
from cosalign.tasks.rows import REJECTED_FOLDER, Receipt, final_names, publish, stage_rows, text_columns
from cosalign.tasks.rules import Rules, log_ratios
from cosalign.tasks.running import Runner
from cosalign.tasks.sampling import Survey, survey
from cosalign.tasks.score import check_pairs, with_score


def _excluded(paths: Sequence[str], tokenizer: Tokenizer) -> Array:
    """Every text in every column counts, so a test set needs no flags of its own."""
    keys = [np.zeros(0, np.uint64)]
    for path in paths:
        try:
            sources = find_sources([path], Request())
        except UnnamedLanguage:
            sources = find_sources([path], Request(langs=("text",)))
        for source in sources:
            for batch in Split(source).batches():
                keys += [tokenizer.keys(batch.text(text)) for text in batch.texts]
    return np.unique(np.concatenate(keys))


def _stored_scores(paths: Sequence[str]) -> str | None:
    """The column that `score` wrote, if all the inputs are its output."""
    settings: list[dict[str, Any]] = [
        read_manifest(own).get("settings", {}) if is_stored(own) else {} for own in map(Location.of, paths)
    ]
    names = {own.get("score_column") for own in settings}
    return names.pop() if len(names) == 1 else None


def _judge(
    args: Namespace, corpus: FileCorpus, settings: FitSettings, encoder: Encoder | None, is_scored: bool
) -> tuple[Judge, Survey]:
    pairing = (
        replace(pairing_for(settings), tokenizer=encoder.tokenizer, known=encoder.langs)
        if encoder
        else pairing_for(settings)
    )
    excluded = _excluded(args.exclude, pairing.tokenizer)
    drawn = None if encoder or is_scored else draw(corpus, settings)
    found = drawn.survey if drawn else survey(corpus, pairing, args.max_rejected)
    words = {lang: encoder.vocabulary(lang) if encoder else own for lang, own in found.words.items()}
    ratios = {langs: float(np.median(log_ratios(own.pairs))) for langs, own in found.candidates.items()}
    rules = Rules(pairing.tokenizer, words, ratios, args.skip, excluded, args.max_length, args.max_ratio)
    encoders = learn_from_corpus(corpus, drawn, rules, settings) if drawn else [encoder] if encoder else []
    # A copy of the rules, without what they have cached.
    return Judge(replace(rules), encoders, args.score_column, pairing.known), found


def _threshold(args: Namespace, corpus: FileCorpus, judge: Judge, shared: Any, found: Survey, pivot: str) -> float:
    least = 0.0 if "low_score" in args.skip else args.threshold
    limited = args.keep_share is not None or args.keep_words is not None
    if not limited and least is not None:
        return float(least)
    if limited or not judge.encoders:
        spread = corpus.scan("scoring", lambda batches: Spread.of(shared(), pivot, batches), Spread.__add__)
        return max(least or 0.0, spread.threshold(args.keep_share, args.keep_words))
    drawn = {
        langs: own.where(judge.rules.passed(langs, own.pairs)).pairs for langs, own in sorted(found.candidates.items())
    }
    return threshold_for(np.concatenate([cross_scores(judge.encoders, langs, pairs) for langs, pairs in drawn.items()]))


def _filter(
    args: Namespace, sources: Sequence[Source], encoder: Encoder | None, runner: Runner, output: Output
) -> dict[str, Any]:
    settings = training_settings(args, sources)
    staging = output.staging
    schema = joint_schema(sources)
    stored = _stored_scores(args.inputs)
    args.score_column = stored or args.score_column
    schema = schema if stored else with_score(schema, args.score_column)
    corpus = FileCorpus(cut(sources, runner, staging, args.partitions), runner)
    judge, found = _judge(args, corpus, settings, encoder, bool(stored))
    if "duplicate" not in args.skip:
        keys_of = partial(keys_of_pairs, judge.rules.tokenizer, judge.known)
        corpus = FileCorpus(deduplicate(corpus.parts, runner, staging, keys_of), runner)
    shared = runner.share(judge)
    threshold = _threshold(args, corpus, judge, shared, found, settings.choose_pivot())

    def write(part: Part) -> tuple[Receipt, Glimpse]:
        seen = Glimpse.empty()
        return stage_rows(staging, schema, verdicts(shared(), threshold, seen, read(part))), seen

    with progress.stage("filtering", total_rows(corpus.parts)):
        done = runner.map(write, corpus.parts)
    staged = dict[str, str]()
    counts = Counts()
    glimpse = Glimpse.empty()
    for number, (receipt, seen) in enumerate(done):
        staged = staged | final_names(receipt, 1, number)
        counts = counts + receipt.counts
        glimpse.merge(seen, threshold)
    summary = counts.summary() | {"threshold": threshold}
    used = {
        "model": encoder and encoder.signature,
        "threshold": threshold,
        "score_column": args.score_column,
        "skip": args.skip,
    }
    texts = [asdict(text) for text in text_columns(sources)]
    publish(output, new_manifest("filtered", settings=used, **counts.summary(), texts=texts), schema, staged)
    if args.report:
        write_page(args.report, filter_page(summary, glimpse.histogram.tolist(), glimpse.samples(threshold)))
    return summary


@contextmanager
def _aligned_folder(args: Namespace, sources: Sequence[Source]) -> Iterator[Location]:
    texts = text_columns(sources)
    if (
        is_one_file(args.out, ".tsv")
        or len(texts) != 2
        or not all(text.lang and "/" not in text.lang for text in texts)
    ):
        raise InputError("--aligned needs a folder as --out, and input in two fixed languages")
    with writing(out_folder(args, sources), args.overwrite) as output:
        yield (folder := output.staging / "rows")
        manifest = read_manifest(folder)
        staged = {name: f"rows/{name}" for name in manifest["files"] if name.startswith(REJECTED_FOLDER)}
        for text in texts:
            staged[f"corpus.{text.lang}"] = f"corpus.{text.lang}"
            with (output.staging / f"corpus.{text.lang}").create() as file:
                for rows in stored_rows(folder, manifest):
                    file.write(tsv_bytes([one_chunk(rows[text.name]).cast(pa.string())]))
        output.commit(manifest | {"texts": [], "settings": manifest["settings"] | {"score_column": None}}, staged)


def run(args: Namespace) -> Report:
    started = time.monotonic()
    encoder = Encoder.load(args.model) if args.model else None
    check_page(args.report)
    sources = open_sources(args, least=2, encoder=encoder)
    check_pairs(sources)
    if encoder:
        encoder.check_scoring()
        warn_if_trained_on(encoder, sources)
    with ExitStack() as stack:
        runner = stack.enter_context(running(args))
        saved = args.save_model and stack.enter_context(writing(Location.of(args.save_model), args.overwrite))
        with (_aligned_folder if args.aligned else rows_folder)(args, sources) as folder:
            with writing(folder, args.overwrite) as output:
                summary = _filter(args, sources, encoder, runner, output)
            if saved and summary["rows_kept"]:
                kept = find_sources([folder.uri], Request(least=2))
                model = fit(FileCorpus(cut(kept, runner, saved.staging), runner), training_settings(args, kept))
                commit_blobs(saved, model.manifest, model.blobs)
                summary["model"] = str(saved.folder)
    more = [f"threshold {summary['threshold']:.3f}", *[f"model saved in {args.save_model}"] * ("model" in summary)]
    return rows_report(summary, args.out, started, *more)
