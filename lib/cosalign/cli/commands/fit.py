"""cosalign fit"""

from __future__ import annotations

import time
from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from cosalign.cli.options import choice, command, flag, number, out_flags, per_language, switch
from cosalign.cli.printing import Report, describe_model, done_report
from cosalign.cli.shared import (
    BASE,
    CORPUS,
    COUNT,
    PIVOT,
    RECIPE,
    TRAINING,
    VECTORS,
    by_language_of,
    execution_of,
    folder_of,
    guard_of,
    inputs_of,
    training_of,
)

if TYPE_CHECKING:
    from cosalign.tasks.fit.settings import FitSettings


def _settings(args: Namespace) -> FitSettings:
    return replace(
        training_of(args),
        vectors=by_language_of("--vectors", args.vectors),
        transformer=args.transformer,
        layer=args.layer,
        unaligned=args.unaligned,
        extend=args.extend,
        dictionaries=by_language_of("--dictionary", args.dictionary),
        map_from=args.map_from,
        pivot=args.pivot,
        recipe=args.recipe,
        pooling=args.pooling,
        coefficients=args.coefficients,
        dim=args.dim,
    )


def run(args: Namespace) -> Report:
    from cosalign.tasks.fit.files import fit_files

    started = time.monotonic()
    destination = folder_of(args)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        result = fit_files(inputs_of(args), _settings(args), destination, execution, guard, args.min_accuracy)
    manifest = result.manifest
    summary = {"signature": manifest["signature"], "langs": manifest["settings"]["langs"], "dim": result.dim}
    lines = describe_model(manifest["settings"], manifest["fit"], result.dim, manifest["signature"])
    return done_report(summary | manifest["fit"], destination, started, lines)


COMMAND = command(
    "Fit a model: on parallel text, a word list, or a base and plain text",
    run,
    flag(
        "inputs", "INPUT", "files, folders, globs or URIs; - is standard input; none, with --dictionary", (), nargs="*"
    ),
    *out_flags("MODEL", "the model's folder"),
    BASE,
    switch("--unaligned", "the inputs are each language's plain text, not translations"),
    per_language("--dictionary", "LANG=FILE", "a word list between LANG and the pivot"),
    flag("--extend", "MODEL", "add the input's new language to this model, whose other vectors stay as they are"),
    VECTORS,
    flag("--transformer", "NAME", "a Hugging Face encoder, by name or folder, to run for the word vectors"),
    flag("--layer", "N", "its layer (default: the last)", type=int),
    PIVOT,
    RECIPE,
    choice("--pooling", "dct mean", "how words become a sentence", "dct"),
    flag("--coefficients", "N", "how many DCT coefficients (default: 2)", type=COUNT),
    flag("--dim", "N", "the vectors' width (default: 512 at most; the paper's recipe keeps all)", type=COUNT),
    choice("--map-from", "sentences dictionary alignments", "what the maps are fitted on (default: sentences)"),
    flag("--min-accuracy", "PERCENT", "fail if held-out P@1 is lower", type=number(float, 0, 100)),
    *TRAINING,
    *CORPUS,
)
