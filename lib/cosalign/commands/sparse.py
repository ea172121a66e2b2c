"""cosalign sparse fit, code, overlap and show"""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from cosalign.commands.common import open_tables, out_folder, running
from cosalign.commands.report import Report, table
from cosalign.core.sparse.dictionary import require_spams
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.store.blobs import commit_blobs
from cosalign.formats.store.output import Output, writing
from cosalign.formats.store.storage import Location
from cosalign.model import Encoder
from cosalign.tasks import sparse
from cosalign.tasks.codes import Codes, code_files, strongest_words


def _seeding(args: Namespace, langs: Sequence[str]) -> sparse.Seeding:
    files = {}
    for given in args.seed_words:
        lang, named, path = given.partition("=")
        if named and "/" not in lang and not os.path.exists(given):
            if not languages.choose(lang, langs):
                raise InputError(f"unknown language {lang!r} for --seed-words: there are {', '.join(langs)}")
            files[lang] = path
        else:
            files[""] = given
    return sparse.Seeding(files, args.refine, args.encoding)


def _mapped(args: Namespace, codes: Codes, langs: Sequence[str]) -> Codes:
    seeding = _seeding(args, langs)
    for lang in langs:
        codes = codes if lang == codes.settings["pivot"] else sparse.map_language(codes, lang, seeding)
    return codes


def _store(args: Namespace, codes: Codes, langs: Sequence[str], output: Output, staged: dict[str, str]) -> Report:
    with running(args) as runner:
        staged |= sparse.code_languages(codes, langs, runner, output.staging, args.engine, args.partitions)
    manifest = commit_blobs(output, codes.manifest | {"signature": codes.atoms_signature}, codes.blobs, staged)
    maps = manifest.get("maps", {})
    rows = []
    for lang, coded in manifest["coded"].items():
        own = maps.get(lang, {})
        seeds = f"{own['pairs_used']:,} of {own['pairs_given']:,} ({own['seeds']})" if own else ""
        accuracy = f"{own['held_out_p1']:.1f} on {own['held_out_words']:,}" if "held_out_p1" in own else ""
        rows.append([lang, coded["words"], coded["atoms_a_word"], seeds, accuracy])
    count = len(codes.blobs["atoms"].array)
    lines = [
        *table(["language", "words", "atoms a word", "seed pairs", "held-out word P@1"], rows),
        f"{output.folder}: {count:,} atoms, penalty {codes.settings['penalty']:g}, signature {codes.atoms_signature}",
    ]
    data = {"out": str(output.folder), "signature": codes.atoms_signature, "atoms": count, **codes.settings}
    return Report(data | {"coded": manifest["coded"], "maps": maps}, lines)


def run_fit(args: Namespace) -> Report:
    if bool(args.vectors) == bool(args.model):
        raise InputError("give --vectors for each language, or --model")
    require_spams()
    iterations = args.iterations or (1000 if args.recipe == "paper" else 300)
    with writing(out_folder(args), args.overwrite) as output:
        if args.model:
            encoder = Encoder.load(args.model)
            if encoder.settings["words"] == "transformer":
                raise InputError(f"{args.model}: a transformer has no table of words to code")
            mapping = args.mapping or ("shared" if encoder.settings["words"] == "learned" else "orthogonal")
            codes = sparse.empty_codes(
                encoder.langs, args.pivot or encoder.settings["pivot"], args.recipe, args.preprocess, mapping
            )
            codes = sparse.add_model(codes, encoder, args.limit)
        else:
            tables = open_tables(args)
            codes = sparse.empty_codes(
                list(tables), args.pivot, args.recipe, args.preprocess, args.mapping or "orthogonal"
            )
            for lang, own in tables.items():
                codes = sparse.add_table(codes, lang, own, args.limit)
        codes = sparse.add_atoms(_mapped(args, codes, codes.langs), args.atoms, args.penalty, iterations, args.seed)
        return _store(args, codes, codes.langs, output, {})


def run_code(args: Namespace) -> Report:
    codes = Codes.load(args.codes)
    staged = {}
    with writing(out_folder(args), args.overwrite) as output:
        for number, name in enumerate(code_files(codes.manifest)):
            staged[name] = f"kept-{number}"
            (Location.of(args.codes) / name).copy_to(output.staging / staged[name])
        tables = open_tables(args)
        for lang, own in tables.items():
            codes = sparse.add_table(codes, lang, own, args.limit)
        return _store(args, _mapped(args, codes, list(tables)), list(tables), output, staged)


def run_overlap(args: Namespace) -> Report:
    codes = Codes.load(args.codes)
    langs = [
        lang for lang in ([codes.language(args.lang)] if args.lang else codes.langs) if lang != codes.settings["pivot"]
    ]
    if not langs:
        raise InputError(f"overlap sets a language beside the pivot, {codes.settings['pivot']}; name another")
    found = [sparse.overlap(codes, lang, args.words, args.encoding) for lang in langs]
    rows = [
        [
            own["lang"],
            f"{own['pairs_used']:,} of {own['pairs_given']:,}",
            own["seeds_left_out"],
            f"{own['coverage']:.1f}%",
        ]
        + [f"{own[name]:.3f}" for name in ("precision", "recall", "f")]
        for own in found
    ]
    return Report(
        {"overlap": found}, table(["language", "pairs", "seeds left out", "coverage", "precision", "recall", "F"], rows)
    )


def run_show(args: Namespace) -> Report:
    codes = Codes.load(args.codes)
    if (args.word is None) == (args.atom is None):
        raise InputError("give --word or --atom")
    if args.word is not None:
        atoms: dict[int, float | None] = {
            **sparse.word_atoms(codes, codes.language(args.lang or codes.settings["pivot"]), args.word)
        }
    elif args.atom < len(codes.blobs["atoms"].array):
        atoms = {args.atom: None}
    else:
        raise InputError(f"--atom {args.atom}: the atoms are 0 to {len(codes.blobs['atoms'].array) - 1}")
    words = strongest_words(Location.of(args.codes), codes, np.array(list(atoms)), args.top)
    lines = []
    for atom, weight in atoms.items():
        lines.append(f"atom {atom}" + ("" if weight is None else f", weight {weight:.3f}"))
        lines += [f"  {lang}: {' '.join(own)}" for lang, own in words[atom].items()]
    shown = [{"atom": atom, "weight": weight, "words": words[atom]} for atom, weight in atoms.items()]
    return Report({"word": args.word, "atoms": shown}, lines or [f"{args.word} has no atom"])
