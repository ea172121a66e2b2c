"""A base with and without parallel text, beside LaBSE and MiniLM: retrieval, mining and small corpora."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from corpora import BASE, LANGS, arguments, based_model, cosalign, learned_model, print_table, read_tsv, write_tsv
from neural import NeuralEncoder

from cosalign import Model

LOCAL = ("--master", "none", "--overwrite")
HELD_OUT = 500


def precision_at_1(sources: np.ndarray, targets: np.ndarray) -> str:
    return f"{100 * np.mean((sources @ targets.T).argmax(axis=1) == np.arange(len(sources))):.1f}"


def ours(path: Path, rows, langs: Sequence[str]) -> str:
    model = Model.load(path)
    return precision_at_1(*(model.encode(rows[lang], lang) for lang in langs))


def theirs(peer: NeuralEncoder, rows, langs: Sequence[str]) -> str:
    return precision_at_1(*(peer.remembered(list(rows[lang])) for lang in langs))


def rate(encode: Callable[[list[str]], object], texts: list[str]) -> float:
    started = time.process_time()
    encode(texts)
    return len(texts) / (time.process_time() - started)


def alone(args: argparse.Namespace) -> None:
    """Each language's text is one side of its training pairs, which are not used as pairs."""
    ntrex = read_tsv(args.data / "parallel/test/ntrex128.tsv.xz")
    models = {lang: based_model(args, lang, unaligned=True) for lang in LANGS}
    models["sw"] = args.work / "sw-base-alone"
    swahili = args.data / "low-resource/mafand.en-sw.tsv.xz"
    cosalign("fit", swahili, "--base", BASE, "--unaligned", "--out", models["sw"], *LOCAL)
    figures = [ours(model, ntrex, (lang, "en")) for lang, model in models.items()]
    print_table(["", *models, "mean"], [["P@1 on NTREX", *figures, f"{np.mean(list(map(float, figures))):.1f}"]])


def joined(args: argparse.Namespace) -> None:
    ntrex = read_tsv(args.data / "parallel/test/ntrex128.tsv.xz")
    peers = {name: NeuralEncoder(name, args.work) for name in ("LaBSE", "MiniLM")}
    table = []
    for lang in args.langs:
        models = learned_model(args, lang), based_model(args, lang)
        tests = {"NTREX": ntrex, "Tatoeba": read_tsv(args.data / f"parallel/test/tatoeba.en-{lang}.tsv.xz")}
        for name, rows in tests.items():
            is_compared = lang == "zh" or (name == "NTREX" and lang in ("lv", "hu"))
            figures = [ours(model, rows, (lang, "en")) for model in models]
            figures += [theirs(peer, rows, (lang, "en")) if is_compared else "" for peer in peers.values()]
            table.append([f"{name} {lang}", *figures])
    texts = list(read_tsv(args.data / "parallel/train/en-hu/wmt-news.tsv.xz")["hu"])
    models = learned_model(args, "hu"), based_model(args, "hu")
    rates = [rate(partial(Model.load(model).encode, lang="hu", threads=1), texts) for model in models]
    rates += [peer.rate(texts) for peer in peers.values()]
    table.append(["Hungarian sentences a second", *(f"{one:,.0f}" for one in rates)])
    print_table(["P@1", "learned", "with the base", *peers], table)
    print("largest model, MB:", max(cosalign("info", based_model(args, lang))["bytes"] for lang in args.langs) // 10**6)


def mining(args: argparse.Namespace) -> None:
    table = []
    out = args.work / "mined"
    for name in ("oc-es", "cv-ru", "hsb-de"):
        stem = args.data / f"mining/belopsem-train.{name}"
        for given, flags in (("the base", ("--base", BASE)), ("nothing", ())):
            try:
                cosalign("mine", *(f"{stem}.{lang}.xz" for lang in name.split("-")), "--out", out, *flags, *LOCAL)
            except subprocess.CalledProcessError:
                table.append([name, given, "refused", "", ""])
                continue
            figures = cosalign("evaluate", out, "--gold", f"{stem}.gold")
            table.append([name, given, *(f"{figures[key]:.3f}" for key in ("precision", "recall", "f1"))])
            print(*table[-1], file=sys.stderr)
    print_table(["Belopsem", "given", "precision", "recall", "F1"], table)


def small_corpora(args: argparse.Namespace) -> None:
    labse = NeuralEncoder("LaBSE", args.work)
    table = []
    for file in sorted(args.data.glob("low-resource/*.tsv.xz")):
        rows = read_tsv(file)
        langs = sorted(rows, key=lambda lang: lang in ("en", "es", "de"))
        rows = rows.drop_duplicates(rows.columns[0]).drop_duplicates(rows.columns[1])
        corpus = write_tsv(args.work / "small.tsv", rows[langs][:-HELD_OUT])
        figures = []
        for flags in ((), ("--base", BASE)):
            cosalign("fit", corpus, "--out", args.work / "small", *flags, *LOCAL)
            figures.append(ours(args.work / "small", rows[-HELD_OUT:], langs))
        table.append(["-".join(langs), f"{len(rows) - HELD_OUT:,}", *figures, theirs(labse, rows[-HELD_OUT:], langs)])
    print_table(["P@1", "pairs", "learned", "with the base", "LaBSE"], table)


def main() -> None:
    parts = {part.__name__: part for part in (alone, joined, mining, small_corpora)}
    parser = arguments(__doc__)
    parser.add_argument("--langs", nargs="+", default=LANGS, help="those of `joined`")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
