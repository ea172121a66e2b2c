"""Whatever a release stored opens in every later one.

`python tests/test_stored.py` records fixtures for a new format version. None may be changed or removed.
"""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cosalign
import cosalign.spark
from cosalign.formats.store.manifest import FORMAT_VERSIONS
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.base import load_prepared
from cosalign.formats.vectors.table import load_table
from cosalign.model.structure_scorer import StructureScorer
from support import LEXICONS, run, treebank, word_for_word, word_vectors, write_base, write_tsv, write_vectors

FIXTURES = Path(__file__).with_name("fixtures")
TEXTS = [*(fr for fr, _ in word_for_word(3, 1)), "Été à Москва, 中文 ภาษา हिन्दी 42 👍🏽"]


def behaviour(folder):
    """What each stored thing gives."""
    if (lexicon := folder / "lexicon.parquet").exists():
        return pd.read_parquet(lexicon)["probability"][:20].tolist()
    kind = run("info", folder)["kind"]
    if kind == "base":
        return load_prepared(Location.of(folder)).blobs["rows"].array[:3].ravel().tolist()
    if kind == "model":
        model = cosalign.Model.load(folder)
        return np.append(
            model.encode(TEXTS, "fr"), model.score(*zip(*word_for_word(4, 1), strict=True), langs=("fr", "en"))
        ).tolist()
    if kind == "table":
        return load_table(str(folder)).open().vectors[:3].ravel().tolist()
    if kind == "codes":
        atoms = run("sparse", "show", folder, "--word", LEXICONS["fr"][3], "--lang", "fr")["atoms"]
        return [own[key] for own in atoms for key in ("atom", "weight")]
    with tempfile.TemporaryDirectory() as scratch:
        if kind == "tagger":
            found = run(
                "tagger", "evaluate", treebank(Path(scratch, "a"), "fr", 40, 1), "--tagger", folder, "--lang", "fr"
            )
            return [own["f"] for own in found["tags"].values()]
        if kind == "tagged":
            return [len(file.read_text()) for file in folder.glob("*.conllu")]
        rows = pd.read_parquet(folder)
        if kind == "linked":
            rows["score"] = rows["links"].str.count("-")
        if kind == "searched":
            return rows["similarity"].tolist()
        numbers = [np.stack(rows[name]).ravel()[:20].tolist() for name in rows if name.endswith(("score", "_vector"))]
        numbers += [np.concatenate(rows[name])[:20].tolist() for name in rows if name.endswith("_difference")]
        return [run("ingest", folder, "--out", scratch)["rows_kept"], *(value for own in numbers for value in own)]


@pytest.mark.parametrize("recorded", sorted(FIXTURES.glob("*.json")), ids=lambda path: path.stem)
def test_stored_things_give_what_they_gave(recorded):
    np.testing.assert_allclose(behaviour(recorded.with_suffix("")), json.loads(recorded.read_text()), atol=1e-4)


def test_every_format_version_has_a_fixture():
    for kind, version in FORMAT_VERSIONS.items():
        assert all((FIXTURES / f"{kind}-{n}.json").exists() for n in range(1, version + 1)), kind


def record():
    words = [
        f"{lang}={write_vectors(Path(lang), LEXICONS[lang][:100], word_vectors(lang)[:100, :8])}"
        for lang in ("fr", "en")
    ]
    write_tsv(Path("train.tsv"), word_for_word(150))
    write_tsv(Path("few.tsv"), [*word_for_word(150)[:8], ("", "")])
    write_tsv(Path("seeds"), list(zip(LEXICONS["fr"], LEXICONS["en"], strict=True))[:60])
    treebank(Path("en.conllu"), "en", 20)
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    write_base(Path("encoder"), ("fr", "en"), width=8)
    for side, lang in enumerate(("fr", "en")):
        Path(f"text.{lang}").write_text("".join(f"{pair[side]}\n" for pair in word_for_word(8)))
    commands = {
        "table": "vectors import fr",
        "model": "fit train.tsv --dim 32",
        "model-mapped": f"fit train.tsv --vectors {' '.join(words)}",
        "model-base": "fit train.tsv --dim 32 --base encoder",
        "corpus": "ingest few.tsv",
        "encoded": "encode few.tsv --model model",
        "scored": "score few.tsv --model model",
        "filtered": "filter few.tsv --model model",
        "mined": "mine few.tsv few.tsv --langs fr,en --model model --min-score 0",
        "aligned": "align text.fr text.en --segmented --model model",
        "linked": "links few.tsv --model model",
        "diffed": "diff few.tsv --model model",
        "searched": "search text.en --in text.fr --model model --top 2",
        "selected": "select filtered --words 40",
        "lexicon": "lexicon few.tsv --model model --min-count 1",
        "codes": f"sparse fit --vectors {' '.join(words)} --seed-words seeds --atoms 16",
        "tagger": "tagger train en.conllu --codes codes --lang en",
        "tagger-projected": "tagger train en.conllu --lang en --project train.tsv --to fr --model model",
        "tagged": "tagger tag en.conllu --tagger tagger --lang en",
    }
    for name, command in commands.items():
        run(*command.split(), "--out", "lexicon/lexicon.parquet" if name == "lexicon" else name)
    shutil.copytree(next(Path("cache/cosalign/bases").iterdir()), "base")
    shutil.copytree("model", scorer := f"model-scorer{StructureScorer.version}")
    for name in (*commands, "base", *([] if any(FIXTURES.glob(f"{scorer}-*")) else [scorer])):
        if not (target := FIXTURES / f"{name}-{FORMAT_VERSIONS[name.split('-')[0]]}").exists():
            target.with_suffix(".json").write_text(
                json.dumps(np.round(behaviour(shutil.copytree(name, target)), 6).tolist()) + "\n"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record()
