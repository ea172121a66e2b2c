"""A tagger trained on English, on other languages: with learned tables, and with pretrained vectors and a word list."""

from __future__ import annotations

import argparse
from pathlib import Path

from corpora import arguments, cosalign, learned_model, print_table

TREEBANKS = {"fr": "fr_gsd", "fi": "fi_tdt", "ru": "ru_gsd", "de": "de_gsd", "es": "es_gsd"}
TAGGERS = {"default": (), "atoms alone": ("--recipe", "paper"), "no atoms": ("--features", "none")}


def measure(
    args: argparse.Namespace, words: list[object], version: str, lang: str, treebank: str, name: str
) -> list[object]:
    folder = args.data / "treebanks" / version
    codes = args.work / "codes"
    row = [f"{lang}, {name}, UD {version}"]
    cosalign("sparse", "fit", *words, "--out", codes, "--master", "none", "--overwrite")
    for kind, flags in TAGGERS.items():
        tagger: Path = args.work / "tagger"
        if kind == "atoms alone" and name == "learned" and lang != "hu":
            row.append("")
            continue
        cosalign(
            "tagger",
            "train",
            folder / "en_ewt-ud-train.conllu.xz",
            "--codes",
            codes,
            "--lang",
            "en",
            "--out",
            tagger,
            "--overwrite",
            *flags,
        )
        own, english = (
            cosalign("tagger", "evaluate", folder / f"{file}-ud-test.conllu.xz", "--tagger", tagger, "--lang", label)
            for file, label in ((treebank, lang), ("en_ewt", "en"))
        )
        row.append(f"{own['accuracy']:.3f} ({english['accuracy']:.3f})")
    print(row, flush=True)
    return [*row, f"{own['majority_accuracy']:.3f}"]


def main() -> None:
    args = arguments(__doc__).parse_args()
    rows = [measure(args, ["--model", learned_model(args, "hu")], "v1", "hu", "hu_szeged", "learned")]
    vectors = [
        f"fr={args.data}/vectors/fr.fasttext-oscar.300d.vec.gz",
        f"en={args.data}/vectors/en.word2vec-googlenews.300d.vec.gz",
    ]
    words = ["--vectors", *vectors, "--seed-words", args.data / "dictionaries/muse/fr-en.0-5000.txt"]
    rows.append(measure(args, words, "v2", "fr", "fr_gsd", "pretrained"))
    rows += [
        measure(args, ["--model", learned_model(args, lang)], "v2", lang, name, "learned")
        for lang, name in TREEBANKS.items()
    ]
    print_table(["accuracy (English's)", *TAGGERS, "majority"], rows)


if __name__ == "__main__":
    main()
