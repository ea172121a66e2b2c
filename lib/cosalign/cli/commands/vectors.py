"""cosalign vectors import"""

from __future__ import annotations

from argparse import Namespace

from cosalign.cli.options import command, flag, out_flags, place
from cosalign.cli.printing import Report, describe_table
from cosalign.cli.shared import COUNT, ENCODING, folder_of, guard_of


def run_import(args: Namespace) -> Report:
    from cosalign.tasks.encode.import_vectors import import_vectors

    destination = folder_of(args)
    manifest = import_vectors(args.file, args.limit, args.encoding, destination, guard_of(args, destination))
    return Report({"out": str(destination), **manifest}, [f"{destination}: {describe_table(manifest)}"])


IMPORT = command(
    "Store word2vec, GloVe or fastText vectors as a table that opens at once",
    run_import,
    place("file", "text or binary vectors"),
    *out_flags("TABLE", "its folder"),
    flag("--limit", "N", "only the first N words", type=COUNT),
    ENCODING,
)
