"""This checkout beside a checkout of the release, in turns, each with models that it has fitted itself."""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import LIB, arguments, measured, print_table, training_pairs, write_rows

IN_PROCESS = ("--master", "none")
TIMES_HEADER = ["seconds", "this checkout", "the release", "times as fast"]


@dataclass(frozen=True)
class Checkout:
    lib: Path
    models: Path

    def model(self, data: Path, lang: str) -> Path:
        model = self.models / lang
        if not model.exists():
            measured("fit", data / f"parallel/train/en-{lang}", "--out", model, *IN_PROCESS, lib=self.lib)
        return model

    def python(self, *words: object) -> bytes:
        environment = os.environ | {"PYTHONPATH": str(self.lib), "OMP_NUM_THREADS": "1"}
        return subprocess.check_output([sys.executable, *map(str, words)], env=environment)


def shuffled_pairs(data: Path, lang: str) -> list[tuple[str, str]]:
    pairs = training_pairs(data, lang)
    random.Random(0).shuffle(pairs)
    return pairs


def corpus_file(args: argparse.Namespace, lang: str, count: int | None = None) -> Path:
    return write_rows(args.work / f"release-{count}.{lang}-en.tsv", shuffled_pairs(args.data, lang)[:count])


def calls(args: argparse.Namespace, checkouts: Sequence[Checkout]) -> None:
    rows = []
    file = args.work / "release-pairs.json"
    script = Path(__file__).with_name("time_calls.py")
    for lang in args.langs:
        pairs = shuffled_pairs(args.data, lang)
        file.write_text(json.dumps(list(zip(*pairs, strict=True))))
        single_calls = min(args.single_calls, len(pairs))
        runs = [
            [json.loads(one.python(script, one.model(args.data, lang), lang, file, single_calls)) for one in checkouts]
            for _ in range(args.repeats)
        ]
        for name in runs[0][0]:
            count = single_calls if name.startswith("one pair") else len(pairs)
            ours, theirs = (count / median(run[side][name] for run in runs) for side in range(2))
            rows.append([lang, name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}"])
    print_table(["text", "sentences or pairs a second", *TIMES_HEADER[1:]], rows)


def command_seconds(checkouts: Sequence[Checkout], commands: Sequence[Sequence[object]], repeats: int) -> list[float]:
    """Each checkout's median for its own command."""
    runs = [
        [measured(*words, "--overwrite", lib=one.lib).seconds for one, words in zip(checkouts, commands, strict=True)]
        for _ in range(repeats)
    ]
    return [median(times) for times in zip(*runs, strict=True)]


def times_row(name: str, seconds: Sequence[float]) -> list[str]:
    ours, theirs = seconds
    return [name, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}"]


def filter_commands(args: argparse.Namespace, checkouts: Sequence[Checkout], count: int, *flags: str) -> list[tuple]:
    corpus = corpus_file(args, "de", count)
    return [
        ("filter", corpus, "--model", one.model(args.data, "de"), "--out", one.models / "out", *flags)
        for one in checkouts
    ]


def cleaning(args: argparse.Namespace, checkouts: Sequence[Checkout]) -> None:
    command_seconds(checkouts, filter_commands(args, checkouts, 1000, *IN_PROCESS), 1)  # compiles the kernels
    seconds = command_seconds(checkouts, filter_commands(args, checkouts, args.pairs, *IN_PROCESS), args.repeats)
    print_table(TIMES_HEADER, [times_row(f"`filter --model`, {args.pairs:,} German pairs", seconds)])


def training(args: argparse.Namespace, checkouts: Sequence[Checkout]) -> None:
    seconds = {}
    for name in ("fit", "filter"):
        for count in (1000, args.training_pairs):  # the first run compiles the kernels
            corpus = corpus_file(args, "fi", count)
            commands = [(name, corpus, "--out", one.models / f"out-{name}", *IN_PROCESS) for one in checkouts]
            seconds[name] = command_seconds(checkouts, commands, 1)
    rows = [times_row(f"`{name}`, {args.training_pairs:,} Finnish pairs, no model", seconds[name]) for name in seconds]
    print_table(TIMES_HEADER, rows)
    print(f"\nWith no model, `filter` takes {seconds['filter'][0] / seconds['fit'][0]:.2f} times as long as `fit`.")


def small_jobs(args: argparse.Namespace, checkouts: Sequence[Checkout]) -> None:
    command_seconds(checkouts, filter_commands(args, checkouts, 1000, *IN_PROCESS), 1)  # these compile the kernels
    command_seconds(checkouts, [("demo", *IN_PROCESS)] * 2, 1)
    jobs = {
        "`filter --model`, 1,000 pairs": filter_commands(args, checkouts, 1000),
        "the same with `--master none`": filter_commands(args, checkouts, 1000, *IN_PROCESS),
        "`demo`": [("demo",)] * 2,
    }
    print_table(TIMES_HEADER, [times_row(name, command_seconds(checkouts, jobs[name], 1)) for name in jobs])


def main() -> None:
    parts = {part.__name__: part for part in (calls, cleaning, training, small_jobs)}
    parser = arguments(__doc__)
    parser.add_argument("release", type=Path, help="the folder of the release's checkout")
    parser.add_argument("--release-models", type=Path, help="where its models are kept (default: WORK/release)")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--langs", nargs="+", default=["fi", "ru", "zh"], help="of the calls")
    parser.add_argument("--repeats", type=int, default=3, help="of the calls, and of cleaning")
    parser.add_argument("--single-calls", type=int, default=3000, help="pairs that are scored one at a time")
    parser.add_argument("--pairs", type=int, default=270_000, help="that are cleaned with a model")
    parser.add_argument("--training-pairs", type=int, default=19_000)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    checkouts = [Checkout(LIB, args.work), Checkout(args.release / "lib", args.release_models or args.work / "release")]
    for name in args.only:
        parts[name](args, checkouts)


if __name__ == "__main__":
    main()
