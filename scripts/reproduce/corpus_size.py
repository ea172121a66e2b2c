"""How much parallel text is enough: Spanish accuracy against corpus size, in and out of domain."""

from __future__ import annotations

from pathlib import Path

from corpora import arguments, cosalign, learned_model, print_table
from learned import into_english
from matplotlib.figure import Figure

SIZES = (1_000, 3_000, 10_000, 30_000, 100_000)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--plot", type=Path, default=Path("corpus-size.png"))
    args = parser.parse_args()
    train = args.data / "parallel/train/en-es"
    tests = args.data / "parallel/test"
    news = tests / "newstest2013.tsv.xz"
    everyday = tests / "tatoeba.en-es.tsv.xz"
    curves: dict[str, list[tuple[int, float]]] = {}
    for text, corpus in (("all text", train), ("everyday sentences only", train / "tatoeba.tsv.xz")):
        for size in (*SIZES, None) if corpus == train else SIZES:
            model = args.work / "sized" if size else learned_model(args, "es")
            if size:
                cosalign("fit", corpus, "--sample", size, "--out", model, "--master", "none", "--overwrite")
            pairs = sum(cosalign("info", model)["fit"]["pairs"].values())
            for name, test in (("news", news), ("everyday sentences", everyday)):
                curves.setdefault(f"trained on {text}, tested on {name}", []).append(
                    (pairs, into_english(model, test, "es"))
                )
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.plot(*zip(*points, strict=True), marker="o", label=name)
    axes.set(xscale="log", xlabel="training pairs", ylabel="P@1, Spanish into English")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8, loc="lower right")
    figure.savefig(args.plot, dpi=110)
    sizes = [f"{pairs:,}" for pairs, _ in next(iter(curves.values()))]
    print_table(["P@1", *sizes], [[name, *(score for _, score in points)] for name, points in curves.items()])


if __name__ == "__main__":
    main()
