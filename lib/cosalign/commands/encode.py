"""cosalign encode"""

from __future__ import annotations

import time
from argparse import Namespace
from dataclasses import replace

from cosalign.commands.common import open_sources, out_folder, rows_report, run_options, running
from cosalign.commands.report import Report
from cosalign.errors import InputError
from cosalign.formats.store.output import writing
from cosalign.model import Encoder
from cosalign.tasks.encode import EncodeOptions, encode_job
from cosalign.tasks.rows import write_rows
from cosalign.tasks.running import LocalRunner


def run(args: Namespace) -> Report:
    started = time.monotonic()
    encoder = Encoder.load(args.model)
    sources = open_sources(args, least=1, encoder=encoder)
    folder = out_folder(args, sources)
    options = EncodeOptions(args.dtype, args.drop_text)
    with writing(folder, args.overwrite or args.incremental, resumable=True) as output, running(args) as runner:
        job = encode_job(encoder, sources, runner, options)
        if args.engine == "udf":
            if isinstance(runner, LocalRunner):
                raise InputError("--engine udf runs on Spark, so not with --master none or a pipe")
            from cosalign.spark.udf_engine import udf_writer

            job = replace(job, writer=udf_writer(runner, encoder, options))
        summary = write_rows(job, sources, runner, output, run_options(args))
    return rows_report(summary | {"signature": encoder.signature, "dim": encoder.dim}, folder, started)
