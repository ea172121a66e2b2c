"""cosalign sparse fit, code, overlap and show"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from cosalign.cli.options import choice, command, flag, number, out_flags, per_language, place
from cosalign.cli.printing import Report, text_table
from cosalign.cli.shared import (
    COUNT,
    ENCODING,
    PIVOT,
    RECIPE,
    SEED,
    SPARK,
    WORDS_FROM,
    by_language_of,
    execution_of,
    folder_of,
    guard_of,
)

if TYPE_CHECKING:
    from cosalign.tasks.sparse.coding import CodesResult, CodingSettings


def _coding(args: Namespace) -> CodingSettings:
    from cosalign.tasks.sparse.coding import CodingSettings
    from cosalign.tasks.sparse.mapping import Seeding

    return CodingSettings(
        seeding=Seeding(args.seed_words, args.refine, args.encoding), engine=args.engine, limit=args.limit
    )


def _codes_report(result: CodesResult, out: object) -> Report:
    manifest = result.manifest
    rows = []
    for lang, coded in manifest["coded"].items():
        mapped = manifest["maps"].get(lang, {})
        seeds = f"{mapped['pairs_used']:,} of {mapped['pairs_given']:,} ({mapped['seeds']})" if mapped else ""
        accuracy = f"{mapped['held_out_p1']:.1f} on {mapped['held_out_words']:,}" if "held_out_p1" in mapped else ""
        rows.append([lang, coded["words"], coded["atoms_a_word"], seeds, accuracy])
    lines = text_table(["language", "words", "atoms a word", "seed pairs", "held-out word P@1"], rows)
    lines.append(
        f"{out}: {result.atoms:,} atoms, penalty {manifest['settings']['penalty']:g}, signature {manifest['signature']}"
    )
    summary = {"out": str(out), "signature": manifest["signature"], "atoms": result.atoms, **manifest["settings"]}
    return Report(summary | {"coded": manifest["coded"], "maps": manifest["maps"]}, lines)


def run_fit(args: Namespace) -> Report:
    from cosalign.tasks.sparse.fit import SparseSettings, fit_codes

    settings = SparseSettings(
        vectors=by_language_of("--vectors", args.vectors),
        model=args.model,
        pivot=args.pivot,
        recipe=args.recipe,
        preprocess=args.preprocess,
        mapping=args.mapping,
        atoms=args.atoms,
        penalty=args.penalty,
        iterations=args.iterations,
        seed=args.seed,
        coding=_coding(args),
    )
    destination = folder_of(args)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        return _codes_report(fit_codes(settings, destination, execution, guard), destination)


def run_code(args: Namespace) -> Report:
    from cosalign.tasks.sparse.fit import extend_codes

    destination = folder_of(args)
    vectors = by_language_of("--vectors", args.vectors)
    with guard_of(args, destination) as guard, execution_of(args) as execution:
        return _codes_report(
            extend_codes(args.codes, vectors, _coding(args), destination, execution, guard), destination
        )


def run_overlap(args: Namespace) -> Report:
    from cosalign.tasks.sparse.reading import overlaps

    results = overlaps(args.codes, args.words, args.lang, args.encoding)
    rows = []
    for overlap in results:
        pairs = f"{overlap.pairs_used:,} of {overlap.pairs_given:,}"
        shares = [f"{share:.3f}" for share in (overlap.precision, overlap.recall, overlap.f)]
        rows.append([overlap.lang, pairs, overlap.seeds_left_out, f"{overlap.coverage:.1f}%", *shares])
    header = ["language", "pairs", "seeds left out", "coverage", "precision", "recall", "F"]
    return Report({"overlap": [asdict(overlap) for overlap in results]}, text_table(header, rows))


def run_show(args: Namespace) -> Report:
    from cosalign.tasks.sparse.reading import show_atoms

    atoms = show_atoms(args.codes, args.word, args.lang, args.atom, args.top)
    lines = []
    for atom in atoms:
        lines.append(f"atom {atom.atom}" if atom.weight is None else f"atom {atom.atom}, weight {atom.weight:.3f}")
        lines += [f"  {lang}: {' '.join(words)}" for lang, words in atom.words.items()]
    return Report({"word": args.word, "atoms": [asdict(atom) for atom in atoms]}, lines or [f"{args.word} has no atom"])


_CODES = place("codes", "the output of sparse fit")
_CODING = (
    flag("--seed-words", "identical|FILE", "pairs to fit the map on; LANG=FILE for one language", (), action="append"),
    flag("--refine", "N", "rounds of self-learning (default: 0 for the paper's recipe, else 5)", type=number(int, 0)),
    choice("--engine", "native spams", "the lasso solver", "native"),
    flag("--limit", "N", "code only each language's first N words", type=COUNT),
    ENCODING,
    *SPARK,
)
FIT = command(
    "Learn a dictionary of atoms, and code every language's words against it",
    run_fit,
    *WORDS_FROM,
    *out_flags("CODES", "their folder"),
    PIVOT,
    RECIPE,
    choice("--preprocess", "none unit center both", "unit length, then centring", "both"),
    choice("--mapping", "none linear orthogonal", "to the pivot (default: orthogonal; none for a shared table)"),
    flag("--atoms", "N", "the dictionary's size", 1024, type=number(int, 1, 16384)),
    flag(
        "--penalty",
        "X",
        "the lasso's (default: aimed at a number of atoms; the paper's is 0.1)",
        type=number(float, 1e-4),
    ),
    flag("--iterations", "N", "of dictionary learning (default: 300; the paper's is 1000)", type=COUNT),
    SEED,
    *_CODING,
)
CODE = command(
    "Add a language to existing codes",
    run_code,
    _CODES,
    per_language("--vectors", "LANG=PATH", "its vector file or table", required=True),
    *out_flags("MORE_CODES", "the new codes' folder"),
    *_CODING,
)
OVERLAP = command(
    "Measure how many atoms translations share",
    run_overlap,
    _CODES,
    flag("--words", "FILE", "a list of translated words", required=True),
    flag("--lang", "LANG", "the language to set beside the pivot (default: each)"),
    ENCODING,
)
SHOW = command(
    "Show a word's atoms, and each atom's strongest words in each language",
    run_show,
    _CODES,
    flag("--word", "WORD", "a word"),
    flag("--lang", "LANG", "its language (default: the pivot)"),
    flag("--atom", "N", "an atom", type=number(int, 0)),
    flag("--top", "N", "words for each atom", 8, type=COUNT),
)
