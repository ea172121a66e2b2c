import shutil

import numpy as np
import pytest

from cosalign import InputError, Model
from support import LEXICONS, fails, parallel, run, write_base, write_tsv


def accuracy(model, langs=("fr", "en")):
    loaded = Model.load(model)
    left, right = map(loaded.encode, zip(*parallel(200, 1, langs), strict=True), langs)
    return np.mean((left @ right.T).argmax(axis=1) == np.arange(200))


def plain_texts(folder, langs=("fr", "en")):
    return [write_tsv(folder / f"text.{lang}", parallel(600 + n, 30 + n, [lang]), None) for n, lang in enumerate(langs)]


def test_a_base_needs_no_parallel_text_and_the_model_then_needs_no_base(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    base = write_base(tmp_path / "base")
    command = "fit", *plain_texts(tmp_path), "--unaligned", "--base", base, "--out"
    assert run(*command, tmp_path / "model")["signature"] == run(*command, tmp_path / "from-the-cache")["signature"]
    shutil.rmtree(base)
    shutil.rmtree(tmp_path / "cache")
    assert accuracy(tmp_path / "model") > 0.9
    with pytest.raises(InputError, match="score"):
        Model.load(tmp_path / "model").score(["a"], ["b"], ("fr", "en"))


def test_a_base_or_a_word_list_lifts_a_table_from_few_pairs(tmp_path, base, word_list):
    few = write_tsv(tmp_path / "few.tsv", parallel(20))
    for name, flags in {"alone": (), "base": ("--base", base), "list": ("--dictionary", f"fr={word_list}")}.items():
        run("fit", few, "--out", tmp_path / name, *flags)
    assert min(accuracy(tmp_path / "base"), accuracy(tmp_path / "list")) > accuracy(tmp_path / "alone") + 0.1


def test_a_word_list_alone_gives_vectors_and_refuses_to_score(tmp_path, unseen):
    words = write_tsv(tmp_path / "words.tsv", zip(LEXICONS["fr"], LEXICONS["en"], strict=True))
    run("fit", "--dictionary", f"fr={words}", "--out", tmp_path / "model")
    assert accuracy(tmp_path / "model") > 0.9
    assert "score" in fails("score", unseen, "--model", tmp_path / "model", "--out", tmp_path / "scored")


@pytest.mark.parametrize("kind", ["learned", "base"])
def test_a_new_language_leaves_the_others_as_they_were(tmp_path, model, base, kind):
    russian = [write_tsv(tmp_path / "ru.tsv", parallel(1500, 3, ("ru", "en")), ("ru", "en"))]
    if kind == "base":
        model = tmp_path / "model"
        run("fit", *plain_texts(tmp_path), "--unaligned", "--base", base, "--out", model)
        russian = [*plain_texts(tmp_path, ["ru"]), "--unaligned"]
    run("fit", *russian, "--extend", model, "--out", tmp_path / "wider")
    before, after = Model.load(model), Model.load(tmp_path / "wider")
    for lang, texts in zip(("fr", "en"), zip(*parallel(50, 2), strict=True), strict=True):
        texts = [*texts, "Unseen вадо 42"]
        np.testing.assert_array_equal(after.encode(texts, lang), before.encode(texts, lang))
    assert accuracy(tmp_path / "wider", ("ru", "en")) > 0.8


def test_an_incremental_output_outlives_an_extension(tmp_path, model, unseen):
    russian = write_tsv(tmp_path / "ru.tsv", parallel(300, 3, ("ru", "en")), ("ru", "en"))
    run("fit", russian, "--extend", model, "--out", tmp_path / "wider")
    command = "encode", unseen, "--out", tmp_path / "out", "--incremental", "--model"
    run(*command, model)
    written = {file: file.stat().st_mtime_ns for file in (tmp_path / "out").glob("*.parquet")}
    run(*command, tmp_path / "wider")
    assert written and written == {file: file.stat().st_mtime_ns for file in (tmp_path / "out").glob("*.parquet")}


def test_what_cannot_be_a_base(tmp_path, corpus, base):
    (tmp_path / "empty").mkdir()
    assert "no tokenizer.json" in fails("fit", corpus, "--base", tmp_path / "empty", "--out", tmp_path / "model")
    (shutil.copytree(base, tmp_path / "cut") / "model.safetensors").write_bytes(b"cut")
    assert "cannot be read as a base" in fails("fit", corpus, "--base", tmp_path / "cut", "--out", tmp_path / "model")
