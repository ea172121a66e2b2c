"""`align` against beads that people made, on documents with no names, and its speed beside LaBSE's.

With --dev, only the documents on which settings are chosen are read.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import time

import pandas as pd
from corpora import BASE, arguments, based_model, cosalign, learned_model, print_table, read_tsv, write_tsv
from neural import NeuralEncoder

LOCAL = ("--master", "none", "--overwrite")


def beads(args: argparse.Namespace) -> None:
    chinese = ("--model", based_model(args, "zh"))
    base = ("--base", BASE)
    textberg = "textberg/dev" if args.dev else "textberg/test?"
    runs = [(textberg, "de", "fr", "nothing", ()), (textberg, "de", "fr", "the base", base)]
    for name in ["mac/dev0[1-3]"] if args.dev else ["mac/dev0?", "mac/dev0[4-6]", "nonliterary/*"]:
        runs.append((name, "zh", "en", "a model with the base", chinese))
        if name != "mac/dev0[4-6]":
            runs += [(name, "zh", "en", "the base", base), (name, "zh", "en", "nothing", ())]
    table = []
    out = args.work / "beads"
    for name, first, second, given, flags in runs:
        stem = args.data / "documents" / name
        cosalign("align", f"{stem}.{first}", f"{stem}.{second}", "--segmented", "--out", out, *flags, *LOCAL)
        figures = cosalign("evaluate", out, "--gold", f"{stem}.gold")
        table.append([name, given, *(f"{figures[kind]['f1']:.3f}" for kind in ("strict", "lax"))])
    print_table(["documents", "given", "strict F1", "lax F1"], table)


def news_documents(args: argparse.Namespace, lang: str) -> pd.DataFrame:
    """Each as running text. For --dev, they are runs of 16 sentences of another test set, which keeps their order."""
    if args.dev:
        rows = read_tsv(args.data / f"parallel/test/newstest2017.en-{lang}.tsv.xz")[:2000]
        rows["doc"] = rows.index // 16
    else:
        rows = read_tsv(args.data / "parallel/test/ntrex128.tsv.xz")
    return rows.groupby("doc").agg({lang: ("" if lang == "zh" else " ").join, "en": " ".join})


def pairing(args: argparse.Namespace) -> None:
    table = []
    for lang in ("fi", "lv") if args.dev else ("de", "ru", "zh"):
        documents = news_documents(args, lang)
        rng = random.Random(0)
        kept = {side: rng.sample(range(len(documents)), len(documents) * 4 // 5) for side in (lang, "en")}
        files = [write_tsv(args.work / f"news-{side}.tsv", documents[[side]].iloc[kept[side]]) for side in kept]
        true_pairs = len(set(kept[lang]) & set(kept["en"]))
        for given, flags in (("a model", ("--model", learned_model(args, lang))), ("the base", ("--base", BASE))):
            cosalign("align", *files, "--out", args.work / "beads", *flags, *LOCAL)
            names = pd.read_parquet(args.work / "beads")[[f"{side}_document" for side in kept]].drop_duplicates()
            rows = names.map(lambda name: int(name.rpartition(":")[2]) - 2).to_numpy()
            right = sum(kept[lang][first] == kept["en"][second] for first, second in rows)
            table.append([lang, given, true_pairs, f"{100 * right / true_pairs:.1f}", f"{100 * right / len(rows):.1f}"])
    print_table(["", "given", "true pairs", "% found", "% precision"], table)


def measured(*words: object) -> tuple[int, float, float]:
    """Sentences, seconds and peak megabytes of one command on all cores, its start included."""
    command = [sys.executable, "-m", "cosalign", *map(str, words), "--json", "--quiet", *LOCAL]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    report = json.load(process.stdout)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss
    return report["rows_in"], time.perf_counter() - started, peak / 1e3


def speed(args: argparse.Namespace) -> None:
    texts = {lang: (args.data / f"documents/hunglish/1984.{lang}").read_text() for lang in ("hu", "en")}
    runs = {}
    for times in (1, 10):
        files = [args.work / f"novel.{lang}" for lang in texts]
        for file, text in zip(files, texts.values(), strict=True):
            file.write_text(text * times)
        flags = "--segmented", "--model", learned_model(args, "hu"), "--out", args.work / "beads"
        runs[f"1984, {times} times over"] = measured("align", *files, *flags)
    commentary = read_tsv(args.data / "parallel/train/en-es/news-commentary.tok.tsv.xz")
    documents = commentary.groupby(commentary.index // 25).agg(" ".join)
    for count in (1000, 10_000):
        sides = {lang: documents[[lang]][:count].sample(frac=1, random_state=ord(lang[1])) for lang in ("es", "en")}
        files = [write_tsv(args.work / f"news-{lang}.tsv", rows) for lang, rows in sides.items()]
        flags = "--model", learned_model(args, "es"), "--out", args.work / "beads"
        runs[f"{count:,} unnamed documents a side"] = measured("align", *files, *flags)
    labse = NeuralEncoder("LaBSE", args.work)
    novel = labse.rate((texts["hu"] + texts["en"]).splitlines())
    news = labse.rate([*commentary["es"][:25_000], *commentary["en"][:25_000]])
    cores = len(os.sched_getaffinity(0))
    table = []
    for (name, (sentences, seconds, peak)), rate in zip(runs.items(), (novel, novel, news, news), strict=True):
        figures = sentences, peak, sentences / seconds, cores * rate, sentences / seconds / (cores * rate)
        table.append([name, f"{seconds:.1f}", *(f"{figure:,.0f}" for figure in figures)])
    print_table(["", "seconds", "sentences", "peak MB", "sentences a second", "LaBSE's", "times LaBSE"], table)


def main() -> None:
    parts = {part.__name__: part for part in (beads, pairing, speed)}
    parser = arguments(__doc__)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
