"""cosalign demo"""

from __future__ import annotations

import logging
import time
from argparse import Namespace
from pathlib import Path

import numpy as np

from cosalign.commands.common import open_sources, running
from cosalign.commands.fit import describe_model, input_languages
from cosalign.commands.report import Report
from cosalign.core.search.neighbours import nearest
from cosalign.formats.store.blobs import commit_blobs, scratch_file
from cosalign.formats.store.output import writing
from cosalign.formats.store.storage import Location
from cosalign.spark.session import NO_JAVA, find_java, is_submitted
from cosalign.tasks.encode import EncodeOptions, encode_job
from cosalign.tasks.fit import FitSettings, draw, fit_drawn
from cosalign.tasks.parts import FileCorpus, cut
from cosalign.tasks.rows import RunOptions, write_rows

log = logging.getLogger(__name__)

SAMPLE = Path(__file__).with_name("sample.tsv")
_SHOWN = 5


def run(args: Namespace) -> Report:
    started = time.monotonic()
    lines = []
    if not args.inputs:
        args.inputs = [str(SAMPLE)]
        lines.append("The bundled sample is tiny, model-written and repetitive: it shows the steps, not the accuracy.")
    if args.master is None and not is_submitted() and not find_java():
        log.warning("there is no Java, so this runs without Spark; for Spark, %s", NO_JAVA.rpartition(", or")[0])
        args.master = "none"
    folder = Location.of(args.out) if args.out else scratch_file()
    sources = open_sources(args, least=2)
    settings = FitSettings(input_languages(sources))
    with (
        writing(folder / "model", args.overwrite) as model,
        writing(folder / "vectors", args.overwrite) as vectors,
        running(args) as runner,
    ):
        corpus = FileCorpus(cut(sources, runner, model.staging), runner)
        drawn = draw(corpus, settings)
        encoder = fit_drawn(corpus, drawn, settings)
        manifest = commit_blobs(model, encoder.manifest, encoder.blobs)
        encoded = write_rows(
            encode_job(encoder, sources, runner, EncodeOptions()), sources, runner, vectors, RunOptions()
        )
    lines += describe_model(manifest, encoder.dim)
    (first, second), held = next(iter(drawn.held_out.items()))
    best = nearest(encoder.encode(held.pairs.left[:_SHOWN], first), encoder.encode(held.pairs.right, second), 1)
    examples = []
    lines += ["", f"Held-out sentences, each with the nearest of {len(held):,} in {second}:"]
    for row, (found, cosine) in enumerate(
        zip(best.ids[:, 0], np.round(best.scores[:, 0].astype(float), 3), strict=True)
    ):
        query = held.pairs.left[row].as_py()
        answer = held.pairs.right[found].as_py()
        examples.append({"text": query, "nearest": answer, "cosine": cosine, "right": bool(found == row)})
        lines += [f"  {query[:200]}", f"    {cosine:.2f} {'right' if found == row else 'WRONG'}  {answer[:200]}"]
    where = (
        f"; the model and the vectors are in {folder}"
        if args.out
        else "; --out DIR would keep the model and the vectors"
    )
    lines += ["", f"Fitted, and encoded {encoded['rows_kept']:,} rows, in {time.monotonic() - started:.0f} s{where}"]
    return Report(
        {
            "out": args.out,
            "held_out": manifest["fit"]["held_out"],
            "rows_encoded": encoded["rows_kept"],
            "examples": examples,
        },
        lines,
    )
