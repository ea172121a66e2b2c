"""Taggers for other languages from an English treebank: through word links, and through shared atoms."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from corpora import arguments, based_model, cosalign, learned_model, print_table

# The English treebank's version of UD, and the test set. Settings were chosen on Czech.
TREEBANKS = {
    "hu": ("v1", "v1/hu_szeged"),
    "fr": ("v2", "v2/fr_gsd"),
    "fi": ("v2", "v2/fi_tdt"),
    "ru": ("v2", "v2/ru_gsd"),
    "de": ("v2", "v2/de_gsd"),
    "es": ("v2", "v2/es_gsd"),
    "cs": ("v2", "pud/cs_pud"),
}
WAYS = ("projected", "projected-with-atoms", "transferred", "transferred-from-base", "transferred-from-vectors")
HERE = ("--master", "none", "--overwrite")


def codes_of(args: argparse.Namespace, name: str, *words: object) -> Path:
    codes = args.work / f"codes-{name}"
    if not (codes / "_manifest.json").exists():
        cosalign("sparse", "fit", *words, "--out", codes, *HERE)
    return codes


def training_flags(args: argparse.Namespace, way: str, lang: str) -> Sequence[object] | None:
    """None where the way is not measured for the language."""
    model = learned_model(args, lang)
    projection = ("--project", args.data / f"parallel/train/en-{lang}", "--to", lang, "--model", model)
    if way == "projected":
        return projection
    if way == "projected-with-atoms":
        return (*projection, "--codes", codes_of(args, lang, "--model", model))
    if way == "transferred":
        return "--codes", codes_of(args, lang, "--model", model)
    if way == "transferred-from-base":
        return "--codes", codes_of(args, f"{lang}-base", "--model", based_model(args, lang, unaligned=True))
    if lang != "fr":
        return None
    french = f"fr={args.data}/vectors/fr.fasttext-oscar.300d.vec.gz"
    english = f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz"
    seeds = args.data / "dictionaries/muse/fr-en.0-5000.txt"
    return "--codes", codes_of(args, "fr-vectors", "--vectors", french, english, "--seed-words", seeds)


def accuracy(args: argparse.Namespace, way: str, lang: str) -> str:
    flags = training_flags(args, way, lang)
    if flags is None:
        return ""
    version, test = TREEBANKS[lang]
    tagger = args.work / f"tagger-{way}-{lang}"
    english = args.data / f"treebanks/{version}/en_ewt-ud-train.conllu.xz"
    cosalign("tagger", "train", english, "--lang", "en", *flags, "--out", tagger, *HERE)
    treebank = args.data / f"treebanks/{test}-ud-test.conllu.xz"
    figures = cosalign("tagger", "evaluate", treebank, "--tagger", tagger, "--lang", lang)
    print(f"{lang}, {way}: {figures['accuracy']:.4f}; majority {figures['majority_accuracy']:.3f}", flush=True)
    return f"{figures['accuracy']:.3f}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--langs", nargs="+", default=list(TREEBANKS), choices=TREEBANKS)
    parser.add_argument("--ways", nargs="+", default=WAYS, choices=WAYS)
    args = parser.parse_args()
    rows = [[lang, *(accuracy(args, way, lang) for way in args.ways)] for lang in args.langs]
    print_table(["accuracy", *args.ways], rows)


if __name__ == "__main__":
    main()
