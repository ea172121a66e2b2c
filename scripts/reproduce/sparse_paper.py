"""Berend's four tables, for English and French with pretrained vectors.

Atoms and taggers depend on the English side alone, so each is made once and serves every map.
"""

from __future__ import annotations

from itertools import product

from corpora import arguments, print_table

from cosalign.core.train.training import train
from cosalign.formats.corpus.conllu import read_treebank
from cosalign.formats.corpus.files import find_texts
from cosalign.formats.vectors.table import load_table
from cosalign.tasks.sparse.codes import Codes
from cosalign.tasks.tag.tagger import Tagger


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sentences", type=int, default=2000, help="of the English training set")
    parser.add_argument("--iterations", type=int, default=100, help="of dictionary learning; the paper took 1,000")
    args = parser.parse_args()
    swadesh = str(args.data / "dictionaries/swadesh207.tsv")
    en, fr = (
        load_table(f"{args.data}/vectors/{name}.300d.vec.gz")
        for name in ("en.word2vec-googlenews", "fr.fasttext-oscar")
    )
    english, french = (
        read_treebank(find_texts([f"{args.data}/treebanks/v2/{name}.conllu.xz"], None))
        for name in ("en_ewt-ud-train", "fr_gsd-ud-test")
    )
    english = english[:: max(1, len(english) // args.sentences)]
    maps = [("identical", "none"), *product(("identical", swadesh), ("linear", "orthogonal"))]
    overlaps = []
    accuracies = []
    for name, preprocess in (("raw", "none"), ("prepared", "both")):
        pivot = sparse.add_table(sparse.empty_codes(["en"], None, "paper", preprocess, "none"), "en", en, None)
        for penalty in (0.1, 0.3, 0.5, None):
            coded = sparse.add_atoms(pivot, 1024, penalty, args.iterations if penalty else 1, seed=0)
            manifest, crf = train(
                english, coded, "en", {"recipe": "paper", "features": "sparse" if penalty else "dense"}, 50
            )
            accuracies.append([name, f"penalty {penalty}" if penalty else "dense"])
            overlaps += [[name, penalty]] if penalty else []
            for seeds, mapping in maps:
                both = sparse.add_table(
                    Codes(coded.manifest | {"settings": coded.settings | {"mapping": mapping}}, coded.blobs),
                    "fr",
                    fr,
                    None,
                )
                both = sparse.map_language(both, "fr", sparse.Seeding({"": seeds}))
                accuracies[-1].append(f"{evaluate(Tagger(manifest, crf, both, 'fr'), french)['accuracy']:.3f}")
                if penalty and seeds == "identical":
                    found = sparse.overlap(both, "fr", swadesh, None)
                    overlaps[-1].append(" / ".join(f"{found[key]:.3f}" for key in ("precision", "recall", "f")))
            print(accuracies[-1], flush=True)
    print(f"\nTable 1: overlap on {found['pairs_used']} Swadesh pairs (precision / recall / F), identical seeds")
    print_table(["vectors", "penalty", "no map", "linear", "orthogonal"], overlaps)
    print(f"\nTables 2 to 4: accuracy on French of a tagger trained on {len(english):,} English sentences")
    seeded = [f"{seeds}, {mapping}" for seeds in ("identical", "Swadesh") for mapping in ("linear", "orthogonal")]
    print_table(["vectors", "features", "no map", *seeded], accuracies)


if __name__ == "__main__":
    main()
