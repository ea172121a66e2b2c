"""cosalign vectors import"""

from __future__ import annotations

from argparse import Namespace

from cosalign.commands.common import out_folder
from cosalign.commands.report import Report
from cosalign.formats.corpus.inputs import is_pipe, spool
from cosalign.formats.store.blobs import commit_blobs
from cosalign.formats.store.manifest import Manifest
from cosalign.formats.store.output import writing
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.table import import_table


def describe_table(manifest: Manifest) -> str:
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in manifest["skipped"].items())
    line = f"{manifest['words']:,} words of {manifest['width']} values, from {manifest['source_format']}"
    return line + " with subwords" * bool(manifest["ngrams"][1]) + f"; skipped {skipped}" * bool(skipped)


def run_import(args: Namespace) -> Report:
    with writing(out_folder(args), args.overwrite) as output:
        file = spool(args.file) if is_pipe(args.file) else Location.of(args.file)
        target = output.staging / "vectors.npy" if output.folder.is_local else None
        table = import_table(file, args.limit, args.encoding, target)
        commit_blobs(output, table.manifest, table.blobs)
    return Report({"out": str(output.folder), **table.manifest}, [f"{output.folder}: {describe_table(table.manifest)}"])
