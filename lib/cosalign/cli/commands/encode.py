"""cosalign encode"""

from __future__ import annotations

import time
from argparse import Namespace

from cosalign.cli.options import choice, command, out_flags, switch
from cosalign.cli.printing import Report, rows_report
from cosalign.cli.shared import (
    CORPUS,
    INCREMENTAL,
    INPUT,
    MODEL,
    destination_of,
    execution_of,
    guard_of,
    inputs_of,
    update_of,
)


def run(args: Namespace) -> Report:
    from cosalign.tasks.checks import open_model_for
    from cosalign.tasks.encode.vectors import EncodeTask, VectorFormat, encode

    started = time.monotonic()
    destination = destination_of(args, forms=())
    with guard_of(args, destination) as guard, execution_of(args, needs_spark=args.engine == "udf") as execution:
        model = open_model_for(args.model, guard)
        task_class = EncodeTask
        if args.engine == "udf":
            from cosalign.spark.udf_engine import UdfEncodeTask

            task_class = UdfEncodeTask
        task = task_class(model, VectorFormat(args.dtype, args.packed), args.drop_text)
        result = encode(task, inputs_of(args), destination, execution, update_of(args), guard)
    return rows_report(
        result.as_json() | {"signature": model.signature, "dim": model.encoder.dim}, destination, started
    )


COMMAND = command(
    "Write a vector for each text, as Parquet",
    run,
    INPUT,
    MODEL,
    *out_flags("DIR", "a folder of Parquet"),
    choice("--engine", "arrow udf", "workers write through Arrow, or a pandas UDF feeds Spark's writer", "arrow"),
    choice("--dtype", "float32 int8", "of the stored vectors", "float32"),
    switch("--packed", "store each vector as one binary value, which is faster to write and to read than a list"),
    switch("--drop-text", "leave the text columns out"),
    *INCREMENTAL,
    *CORPUS,
)
