"""The probe beside scikit-learn's network on the same features, and on shuffled labels."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from corpora import arguments, print_table
from sklearn.neural_network import MLPClassifier

from cosalign.core.embed.embedding import TableEmbedder
from cosalign.core.embed.pooling import Pooling
from cosalign.core.text.tokens import Tokenizer
from cosalign.formats.corpus.probing import find_tasks
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.table import load_table
from cosalign.tasks.evaluate.probe import make_task, probe


def main() -> None:
    args = arguments(__doc__).parse_args()
    rows = []
    pooling = Pooling.dct(2)
    embedder = TableEmbedder(Tokenizer(), load_table(f"{args.data}/vectors/fr.fasttext-oscar.300d.vec.gz").open())
    for files in find_tasks(Location.of(args.data / "probing/xprobe"), ["fr"]):
        if files.name in ("coordination_inversion", "past_present", "subj_number"):
            task = make_task(files.rows(None), 0)
            ours = probe(task, embedder, [pooling], 0)
            shuffled = probe(task, embedder, [pooling], 0, shuffle=True)
            (texts, labels), (test, truth) = (
                zip(*own, strict=True) for own in (task.train + task.development, task.test)
            )
            x, y = (embedder.embed(pa.array(own)).pool(pooling) for own in (texts, test))
            network = MLPClassifier((50,), "logistic", batch_size=128, early_stopping=True, random_state=0)
            theirs = 100 * network.fit(x, np.unique(labels, return_inverse=True)[1]).score(
                y, np.unique(truth, return_inverse=True)[1]
            )
            rows.append(
                [
                    files.name,
                    *ours["accuracy"].values(),
                    f"{theirs:.2f}",
                    *shuffled["accuracy"].values(),
                    ours["majority"],
                ]
            )
    print_table(["French, c[0:1]", "probe", "scikit-learn", "shuffled labels", "majority"], rows)


if __name__ == "__main__":
    main()
