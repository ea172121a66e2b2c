import numpy as np
import pandas as pd
import pytest

from cosalign import sparse_code
from support import LEXICONS, fails, meanings, run, say, treebank, word_vectors, write_tsv

SMALL = ("--atoms", 32, "--iterations", 30)


def dense(folder, lang):
    rows = pd.read_parquet(folder / "codes").query("lang == @lang")
    codes = np.zeros((len(rows), 32))
    for code, atoms, weights in zip(codes, rows["atoms"], rows["weights"], strict=True):
        code[atoms] = weights
    return codes


def test_translations_get_the_codes_of_the_prepared_pivot(codes):
    vectors = word_vectors("en") / np.linalg.norm(word_vectors("en"), axis=1, keepdims=True)
    info = run("info", codes)
    expected = sparse_code(
        vectors - vectors.mean(axis=0), np.load(codes / "atoms.npy"), info["settings"]["penalty"]
    ).toarray()
    np.testing.assert_allclose(dense(codes, "en"), expected, atol=1e-4)
    np.testing.assert_allclose(dense(codes, "fr"), expected, atol=5e-3)
    assert info["maps"]["fr"]["held_out_p1"] == 100 and info["maps"]["fr"]["pairs_used"] == 150


def test_overlap_leaves_seeds_out_and_is_chance_without_a_map(tmp_path, codes, vectors):
    words = write_tsv(
        tmp_path / "words", [(fr.upper(), en) for fr, en in zip(LEXICONS["fr"], LEXICONS["en"], strict=True)], None
    )
    found = run("sparse", "overlap", codes, "--words", words)["overlap"][0]
    assert (found["pairs_used"], found["seeds_left_out"]) == (150, 150) and found["f"] > 0.99
    fit = ("sparse", "fit", "--vectors", vectors["fr"], vectors["en"], "--out", tmp_path / "c", *SMALL)
    assert "--seed-words" in fails(*fit)
    run(*fit, "--mapping", "none", "--recipe", "paper", "--engine", "spams")
    own = dense(tmp_path / "c", "fr") > 0
    other = dense(tmp_path / "c", "en") > 0
    found = run("sparse", "overlap", tmp_path / "c", "--words", words)["overlap"][0]
    assert found["precision"] == pytest.approx((own & other).sum() / own.sum(), abs=0.005) and found["f"] < 0.4


def test_self_learning_mends_noisy_seeds(tmp_path, vectors):
    english = LEXICONS["en"]
    seeds = write_tsv(
        tmp_path / "seeds", [(fr, english[n if n % 2 else n - 7]) for n, fr in enumerate(LEXICONS["fr"][:60])], None
    )
    errors = []
    for rounds in (0, 5):
        out = tmp_path / str(rounds)
        run(
            "sparse",
            "fit",
            "--vectors",
            vectors["fr"],
            vectors["en"],
            "--out",
            out,
            "--seed-words",
            seeds,
            "--refine",
            rounds,
            *SMALL,
        )
        errors.append(np.abs(dense(out, "fr") - dense(out, "en")).mean())
    assert errors[1] < errors[0] / 2


def test_show(codes):
    shown = run("sparse", "show", codes, "--word", LEXICONS["fr"][0], "--lang", "fr", "--top", 1)["atoms"][0]
    assert shown["atom"] == dense(codes, "fr")[0].argmax()
    assert shown["words"]["en"] == [LEXICONS["en"][dense(codes, "en")[:, shown["atom"]].argmax()]]


def test_codes_from_a_learned_model_cover_any_word(tmp_path, model, tagger):
    run("sparse", "fit", "--model", model, "--out", tmp_path / "c", "--penalty", 0.1, *SMALL)
    assert run("sparse", "show", tmp_path / "c", "--word", LEXICONS["en"][0] + "s")["atoms"]
    assert "other atoms" in fails(
        "tagger", "evaluate", "x", "--tagger", tagger, "--codes", tmp_path / "c", "--lang", "fr"
    )


@pytest.mark.parametrize("partitions", [2, 3, 7])
def test_codes_are_the_same_to_the_bit_however_the_words_are_cut(tmp_path, codes, vectors, word_list, partitions):
    for count in (1, partitions):
        flags = ("--seed-words", word_list, "--partitions", count, "--out", tmp_path / str(count))
        run("sparse", "code", codes, "--vectors", vectors["ru"], *flags)
    whole, cut = (pd.read_parquet(tmp_path / str(count) / "codes") for count in (1, partitions))
    pd.testing.assert_frame_equal(whole, cut, check_exact=True)


def test_codes_and_a_tagger_need_no_parallel_text_with_a_base(tmp_path, base):
    for seed, lang in enumerate(("fr", "en")):
        (tmp_path / f"text.{lang}").write_text("".join(f"{say(words, lang)}\n" for words in meanings(500 + seed, seed)))
    run("fit", tmp_path / "text.fr", tmp_path / "text.en", "--base", base, "--unaligned", "--out", tmp_path / "model")
    run("sparse", "fit", "--model", tmp_path / "model", "--out", tmp_path / "c", "--atoms", 256, "--iterations", 30)
    english = treebank(tmp_path / "en.conllu", "en", 400)
    run("tagger", "train", english, "--codes", tmp_path / "c", "--lang", "en", "--out", tmp_path / "tagger")
    french = treebank(tmp_path / "fr.conllu", "fr", 50, seed=2)
    figures = run("tagger", "evaluate", french, "--tagger", tmp_path / "tagger", "--lang", "fr")
    assert figures["accuracy"] > 0.8 and figures["majority_accuracy"] < 0.35
