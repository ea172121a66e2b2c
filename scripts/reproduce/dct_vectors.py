"""Almarwani and Diab's Tables 2 to 4 with static vectors: public files, and fastText trained here."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
from corpora import arguments, news_test, print_table, read

from cosalign.core.runtime.hashing import hash_strings
from cosalign.core.search.retrieval import rank
from cosalign.core.text.folding import lower
from cosalign.core.text.tokens import Tokenizer
from cosalign.engine.runner import LocalRunner
from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.splits import Split
from cosalign.formats.vectors.table import load_table
from cosalign.tasks import fit

PUBLIC = {"en": "en.word2vec-googlenews", "fr": "fr.fasttext-oscar", "ru": "ru.glove-navec-news", "fi": "fi.floret-mc4"}
POOLINGS = {"mean": {"pooling": "mean"}} | {
    f"c[0:{k - 1}]".replace("0:0", "0"): {"coefficients": k} for k in range(1, 5)
}


def corpus_of(args: argparse.Namespace, lang: str) -> list[Path]:
    files = sorted((args.data / f"parallel/train/en-{lang}").iterdir())
    return [file for file in files if not file.name.startswith(("tatoeba", "multi30k"))]


def fasttext(args: argparse.Namespace, lang: str) -> Path:
    """Skip-gram with subwords, on up to 60,000 sentences of this language's side of the training text."""
    from gensim.models.fasttext import FastText, save_facebook_model

    if not (path := args.work / f"fasttext-{lang}.bin").exists():
        sentences = []
        for file in (
            file for pair in (("de", "cs", "es") if lang == "en" else (lang,)) for file in corpus_of(args, pair)
        ):
            tokens = Tokenizer().scan(read(file, [lang])[lang][:50_000])
            words = lower(tokens.words()).to_pylist()
            sentences += [words[start:stop] for start, stop in zip(tokens.offsets, tokens.offsets[1:], strict=False)]
        model = FastText(
            sentences[:60_000], sg=1, vector_size=100, min_count=3, max_n=5, bucket=200_000, epochs=5, workers=1
        )
        save_facebook_model(model, str(path))
    return path


def accuracies(args: argparse.Namespace, vectors: dict[str, Path], variants: Sequence[dict]) -> dict[str, list[float]]:
    langs = tuple(vectors)
    tables = {lang: load_table(str(path)) for lang, path in vectors.items()}
    # At most 30,000 rows of a file, so that the many fits take minutes.
    sources = find_sources([str(file) for lang in langs[:-1] for file in corpus_of(args, lang)], Request(known=langs))
    corpus = FileCorpus([Split(source, count=30_000) for source in sources], LocalRunner())
    settings = fit.FitSettings(langs, tables, recipe="paper")
    test = read(news_test(args.data, langs[0]), langs)
    drawn = fit.draw(corpus, settings)
    found = dict[str, list[float]]()
    for variant in variants:
        own = replace(settings, **variant)
        encoder = fit.start_model(drawn, own)
        encoder = encoder.extended(
            fit_maps(encoder, corpus, drawn.training, drawn.sample, own.map_from, own.dictionaries, None)[0]
        )
        encoded = {lang: encoder.encode(test[lang], lang) for lang in langs}
        for a, b in permutations(langs, 2):
            found.setdefault(f"{a}→{b}", []).append(rank(encoded[a], encoded[b], hash_strings(test[b])).summary()["p1"])
    return found


def main() -> None:
    args = arguments(__doc__).parse_args()
    rows = []
    for lang in ("fr", "ru", "fi"):
        vectors = {own: args.data / f"vectors/{PUBLIC[own]}.300d.vec.gz" for own in (lang, "en")}
        rows += [[name, "public", *own] for name, own in accuracies(args, vectors, list(POOLINGS.values())).items()]
    for lang in ("cs", "lv"):
        vectors = {own: fasttext(args, own) for own in (lang, "en")}
        rows += [
            [name, "trained here", *own] for name, own in accuracies(args, vectors, list(POOLINGS.values())).items()
        ]
    lists = {lang: str(args.data / f"dictionaries/muse/{lang}-en.0-5000.txt") for lang in ("es", "de")}
    by_words = [
        {"pooling": "mean", "map_from": "dictionary", "dictionaries": lists},
        {"pooling": "mean", "map_from": "alignments"},
    ]
    three = accuracies(
        args, {lang: fasttext(args, lang) for lang in ("es", "de", "en")}, [*POOLINGS.values(), *by_words]
    )
    print_table(["P@1", "vectors", *POOLINGS], rows + [[name, "trained here", *own[:5]] for name, own in three.items()])
    print_table(
        [*POOLINGS, "mean, map from a dictionary", "mean, map from alignments"],
        [np.mean(list(three.values()), axis=0).round(2)],
    )


if __name__ == "__main__":
    main()
