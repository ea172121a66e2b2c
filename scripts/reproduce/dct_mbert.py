"""Almarwani and Diab's Table 3 for mBERT: encode once, pool many times."""

from __future__ import annotations

from itertools import permutations
from pathlib import Path

import numpy as np
import pyarrow as pa
from corpora import arguments, print_table, read

from cosalign.core.embed.maps import Moments, procrustes_maps, whitened_maps
from cosalign.core.embed.pooling import Pooling, make_unit
from cosalign.core.runtime.arrays import spans
from cosalign.core.runtime.hashing import hash_strings
from cosalign.core.search.retrieval import rank
from cosalign.core.text.tokens import Tokenizer
from cosalign.formats.vectors.transformer import TransformerEmbedder, pin
from cosalign.model.report import Accuracy

LANGS = ("en", "es", "de")


def triples(data: Path, count: int) -> pa.Table:
    """Training sentences that are in all three languages, so that English is encoded once."""
    es, de = (read(data / f"parallel/train/en-{lang}/wmt-news.tsv.xz", ["en", lang]) for lang in ("es", "de"))
    joined = es.select(["en", "es"]).to_pandas().merge(de.select(["en", "de"]).to_pandas()).drop_duplicates("en")
    return pa.table(joined.sample(min(count, len(joined)), random_state=0)).combine_chunks()


def pooled(texts: pa.Array, embedder: TransformerEmbedder, cache: Path) -> np.ndarray:
    """(sentences, 5, width): the mean, then four coefficients."""
    if not cache.exists():
        parts = []
        for span in spans(len(texts), 2048):
            embedded = embedder.embed(texts[span], Tokenizer().scan(texts[span]))
            parts.append(np.hstack([embedded.pool(Pooling(mean=True)), embedded.pool(Pooling.dct(4))]))
        np.save(cache, np.concatenate(parts))
    return np.load(cache).reshape(len(texts), 5, -1)


def unit(rows: np.ndarray) -> np.ndarray:
    rows = np.array(rows)
    make_unit(rows)
    return rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pairs", type=int, default=8000, help="that the maps are fitted on")
    parser.add_argument("--tests", type=int, default=3000, help="sentences of newstest2013")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    embedder = TransformerEmbedder(pin("google-bert/bert-base-multilingual-cased", None)[0], {})
    tables = {
        "test": read(args.data / "parallel/test/newstest2013.tsv.xz", LANGS)[: args.tests],
        "train": triples(args.data, args.pairs),
    }
    test, train = (
        {
            lang: pooled(table[lang].chunk(0), embedder, args.work / f"mbert-{len(table)}-{name}-{lang}.npy")
            for lang in LANGS
        }
        for name, table in tables.items()
    )
    directions = list(permutations(LANGS, 2))
    rows = []
    for recipe in ("paper", "default"):
        for pooling in (Pooling(mean=True), *map(Pooling.dct, range(1, 5))):
            kept = slice(0, 1) if pooling.mean else slice(1, 1 + pooling.coefficients)
            prepare = unit if recipe == "default" else np.asarray
            x, y = (
                {lang: prepare(v[:, kept].reshape(len(v), -1)) for lang, v in side.items()} for side in (train, test)
            )
            moments = {lang: Moments.of(x[lang], x["en"]) for lang in LANGS[1:]}
            maps = whitened_maps(moments, "en", 512) if recipe == "default" else procrustes_maps(moments, "en")
            mapped = {lang: unit(maps[lang].apply(y[lang])) for lang in LANGS}
            rankings = [rank(mapped[a], mapped[b], hash_strings(tables["test"][b])) for a, b in directions]
            scores = [Accuracy.of(ranking.ranks).p1 for ranking in rankings]
            rows.append([recipe, pooling, *(f"{score:.1f}" for score in scores), f"{np.mean(scores):.2f}"])
    print(f"P@1 by cosine on newstest2013, maps fitted on {len(tables['train']):,} sentences in three languages")
    print_table(["recipe", "pooling", *(f"{a}→{b}" for a, b in directions), "mean"], rows)


if __name__ == "__main__":
    main()
