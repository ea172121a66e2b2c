"""An `--out` that is one text file: the rows are written as a folder beside it, and then joined."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from cosalign.commands.common import out_folder
from cosalign.formats.corpus.export import folder_beside, header_bytes, is_one_file, stored_rows, text_sink, tsv_bytes
from cosalign.formats.corpus.records import PLACE, REJECTED, Source
from cosalign.formats.store.manifest import read_manifest
from cosalign.formats.store.storage import Location
from cosalign.tasks.rows import REJECTED_FOLDER
from cosalign.tasks.score import score_text


def _export(folder: Location, args: Namespace) -> None:
    manifest = read_manifest(folder)
    names = [name for name in manifest["names"] if name not in PLACE.names]
    ours = ("margin", "score") if manifest["kind"] == "mined" else (args.score_column,)
    with text_sink(args.out, args.overwrite) as sink:
        if args.out != "-":
            sink.write(header_bytes(names))
        for rows in stored_rows(folder, manifest):
            sink.write(tsv_bytes([score_text(rows[name]) if name in ours else rows[name] for name in names]))
    if args.out == "-":
        return
    beside = re.sub(r"(?i)\.tsv(\.gz)?$", r".rejected.tsv\1", args.out)
    if not manifest["rows_rejected"]:
        Location.of(beside).delete()  # an earlier run's
        return
    with text_sink(beside, overwrite=True) as sink:
        sink.write(header_bytes(REJECTED.names))
        for rows in stored_rows(folder, manifest, REJECTED_FOLDER):
            sink.write(tsv_bytes(pa.table(rows).columns))


@contextmanager
def rows_folder(args: Namespace, sources: Sequence[Source]) -> Iterator[Location]:
    if not is_one_file(args.out, ".tsv"):
        yield out_folder(args, sources)
        return
    if args.out != "-":
        out_folder(args, sources)
    with folder_beside(args.out, args.overwrite) as folder:
        yield folder
        _export(folder, args)
