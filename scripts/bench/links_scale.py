"""Time and memory of `links` and `lexicon` as the input grows tenfold, on real sentences' halves, recombined."""

from __future__ import annotations

import shutil

from harness import arguments, learned_model, long_pairs, measured, print_table, recombined


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--commands", nargs="+", default=["links", "lexicon"], choices=["links", "lexicon"])
    parser.add_argument("--master", default="local[2]")
    args = parser.parse_args()
    model = learned_model(args, "ru")
    pairs = long_pairs(args.data, "ru")
    folder = args.work / "links-scale"
    rows = []
    for count in args.pairs:
        folder.mkdir(exist_ok=True)
        corpus = folder / "scale.ru-en.tsv"
        with corpus.open("w") as file:
            file.writelines("\t".join(pair) + "\n" for pair in recombined(pairs, count))
        for command in args.commands:
            out = folder / ("linked" if command == "links" else "lexicon.parquet")
            run = measured(command, corpus, "--model", model, "--out", out, "--master", args.master)
            megabytes = [f"{peak:,}" for peak in run.megabytes.values()]
            rows.append([command, f"{count:,}", f"{run.seconds:.0f}", f"{count / run.seconds:,.0f}", *megabytes])
            print(rows[-1], flush=True)
        shutil.rmtree(folder)
    print_table(["", "pairs", "seconds", "pairs a second", "MB: driver", "a worker", "JVM", "all"], rows)


if __name__ == "__main__":
    main()
