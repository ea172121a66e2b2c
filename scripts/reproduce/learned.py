"""Retrieval accuracy of learned tables: each language's own model, one for three languages, and one for all."""

from __future__ import annotations

from pathlib import Path

from corpora import LANGS, arguments, cosalign, learned_model, news_test, print_table


def into_english(model: Path, test: Path, lang: str) -> float:
    directions = cosalign("evaluate", test, "--model", model, "--langs", f"{lang},en")["directions"]
    return next(direction["cosine"]["p1"] for direction in directions if direction["source"] == lang)


def main() -> None:
    args = arguments(__doc__).parse_args()
    rows = {}
    tests = {
        lang: (news_test(args.data, lang), args.data / f"parallel/test/tatoeba.en-{lang}.tsv.xz") for lang in LANGS
    }
    for lang in reversed(LANGS):
        model = learned_model(args, lang)
        info = cosalign("info", model)
        sizes = f"{sum(info['fit']['pairs'].values()):,}", info["fit"]["epochs"], round(info["bytes"] / 1e6)
        rows[lang] = [lang, *sizes, *(into_english(model, test, lang) for test in tests[lang])]
        print(rows[lang], flush=True)
    three = cosalign("evaluate", news_test(args.data, "es"), "--model", learned_model(args, "es", "de"))
    directions = {f"{way['source']}→{way['target']}": way["cosine"]["p1"] for way in three["directions"]}
    print_table([*directions, "mean"], [[*directions.values(), three["mean_p1"]["cosine"]]])
    joint = learned_model(args, *LANGS)
    header = ["", "pairs", "epochs", "MB", "news", "Tatoeba", "news, one model", "Tatoeba, one model"]
    print_table(header, [rows[lang] + [into_english(joint, test, lang) for test in tests[lang]] for lang in LANGS])


if __name__ == "__main__":
    main()
