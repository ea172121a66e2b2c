"""cosalign demo"""

from __future__ import annotations

import logging
import time
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from cosalign.cli.options import command, flag, switch
from cosalign.cli.printing import Report, describe_model
from cosalign.cli.shared import MASTER, READING, execution_of, inputs_of
from cosalign.spark.session import find_java, is_submitted

log = logging.getLogger(__name__)

SAMPLE = Path(__file__).parents[1] / "sample.tsv"


def run(args: Namespace) -> Report:
    from cosalign.tasks.demonstration import demonstrate

    started = time.monotonic()
    has_spark = is_submitted() or bool(find_java())
    if args.master is None and not has_spark:
        log.warning("there is no Java, so this runs without Spark; for Spark, install OpenJDK 17 or later")
    with execution_of(args, needs_spark=has_spark) as execution:
        shown = demonstrate(inputs_of(args, args.inputs or [str(SAMPLE)]), args.out, args.overwrite, execution)
    manifest = shown.model.stored.manifest
    lines = []
    if not args.inputs:
        lines.append("The bundled sample is tiny, model-written and repetitive: it shows the steps, not the accuracy.")
    lines += describe_model(manifest["settings"], manifest["fit"], shown.model.encoder.dim, shown.model.signature)
    lines += ["", f"Held-out sentences, each with the nearest of {shown.candidates:,} in {shown.model.spec.pivot}:"]
    for example in shown.examples:
        verdict = "right" if example.right else "WRONG"
        lines += [f"  {example.text[:200]}", f"    {example.cosine:.2f} {verdict}  {example.nearest[:200]}"]
    where = (
        f"the model and the vectors are in {args.out}" if args.out else "--out DIR would keep the model and the vectors"
    )
    lines += ["", f"Fitted, and encoded {shown.rows_encoded:,} rows, in {time.monotonic() - started:.0f} s; {where}"]
    summary = {
        "out": args.out,
        "held_out": manifest["fit"]["held_out"],
        "rows_encoded": shown.rows_encoded,
        "examples": [asdict(example) for example in shown.examples],
    }
    return Report(summary, lines)


COMMAND = command(
    "Fit, encode on Spark and show some translations, on a bundled sample or on your corpus",
    run,
    flag("inputs", "INPUT", "a parallel corpus (default: a small model-written sample)", (), nargs="*"),
    flag("--out", "DIR", "keep the model and the vectors here"),
    switch("--overwrite", "replace an existing output"),
    *READING,
    MASTER,
)
