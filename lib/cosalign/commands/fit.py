"""cosalign fit"""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from cosalign.commands.common import open_sources, open_tables, out_folder, running
from cosalign.commands.report import Report, retrieval_table, rows_line
from cosalign.errors import InputError
from cosalign.formats.corpus.records import Source
from cosalign.formats.store.blobs import commit_blobs
from cosalign.formats.store.manifest import Manifest
from cosalign.formats.store.output import writing
from cosalign.tasks.fit import FitSettings, fit
from cosalign.tasks.parts import FileCorpus, cut

_AS_GIVEN = ("transformer", "layer", "pivot", "recipe", "pooling", "coefficients", "dim")


def input_languages(sources: Sequence[Source]) -> tuple[str, ...]:
    """None if they vary by row."""
    langs = tuple(dict.fromkeys(text.lang for source in sources for text in source.texts))
    return () if None in langs else tuple(filter(None, langs))


def training_settings(args: Namespace, sources: Sequence[Source]) -> FitSettings:
    return FitSettings(
        langs=input_languages(sources),
        seed=args.seed,
        sample=args.sample,
        epochs=args.epochs,
        threads=args.threads,
        word_chars=args.word_chars,
        max_rejected=args.max_rejected,
    )


def describe_model(manifest: Manifest, dim: int) -> list[str]:
    settings = manifest["settings"]
    report = manifest["fit"]
    pooling = "mean" if settings["pooling"] == "mean" else f"{len(settings['gains'])} DCT coefficients"
    lines = [
        f"{', '.join(settings['langs'])} (pivot {settings['pivot']}); {settings['words']} word vectors, {pooling}, "
        f"{settings['recipe']} recipe, {dim} dimensions; signature {manifest['signature']}",
        rows_line(report),
        "fitted on " + ", ".join(f"{count:,} {pair} pairs" for pair, count in report["pairs"].items()),
    ]
    lines[-1] += f" for {report['epochs']} epochs" if "epochs" in report else ""
    lines[-1] += f" of words, of {sum(report['pairs_given'].values()):,} given" if "pairs_given" in report else ""
    if report["coverage"]:
        lines.append(
            "tokens in the table: " + ", ".join(f"{lang} {share:.1f}%" for lang, share in report["coverage"].items())
        )
    return (
        [*lines, "retrieval among held-out pairs:", *retrieval_table(report["held_out"])]
        if report["held_out"]
        else lines
    )


def run(args: Namespace) -> Report:
    started = time.monotonic()
    sources = open_sources(args, least=2, known=[lang for lang, _ in args.vectors])
    with writing(out_folder(args, sources), args.overwrite) as output, running(args) as runner:
        settings = replace(
            training_settings(args, sources),
            tables=open_tables(args),
            dictionaries=dict(args.dictionary),
            map_from=args.map_from or ("dictionary" if args.dictionary else "sentences"),
            **{name: getattr(args, name) for name in _AS_GIVEN},
        )
        settings.check()
        encoder = fit(FileCorpus(cut(sources, runner, output.staging, args.partitions), runner), settings)
        accuracy = min((found["cosine"]["p1"] for found in encoder.manifest["fit"]["held_out"]), default=0)
        if accuracy < (args.min_accuracy or 0):
            raise InputError(
                f"held-out P@1 is {accuracy:.1f}, under --min-accuracy {args.min_accuracy:g}; no model was saved"
            )
        manifest = commit_blobs(output, encoder.manifest, encoder.blobs)
    seconds = time.monotonic() - started
    data = {"out": str(output.folder), "signature": encoder.signature, "langs": encoder.langs, "dim": encoder.dim}
    lines = [*describe_model(manifest, encoder.dim), f"{output.folder}: done in {seconds:.1f} s"]
    return Report(data | manifest["fit"] | {"seconds": round(seconds, 2)}, lines)
