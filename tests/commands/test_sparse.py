import numpy as np
import pandas as pd
import pytest

from cosalign import sparse_code
from support import LEXICONS, call, fails, run, treebank, word_vectors, write_tsv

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


def test_a_tagger_tags_a_language_added_later(tmp_path, codes, tagger, vectors, word_list):
    russian = treebank(tmp_path / "ru.conllu", "ru", 50, seed=1)
    assert "sparse code" in fails("tagger", "evaluate", russian, "--tagger", tagger, "--lang", "ru")
    run(
        "sparse",
        "code",
        codes,
        "--vectors",
        vectors["ru"],
        "--seed-words",
        f"ru={word_list}",
        "--out",
        tmp_path / "more",
    )
    assert set(pd.read_parquet(tmp_path / "more/codes")["lang"]) == {"fr", "en", "ru"}
    found = run("tagger", "evaluate", russian, "--tagger", tagger, "--codes", tmp_path / "more", "--lang", "ru")
    assert found["accuracy"] > 0.95 and found["majority_accuracy"] < 0.35 and len(found["tags"]) == 4


@pytest.mark.parametrize(
    ("flags", "least", "most"),
    [(("--recipe", "paper"), 0.9, 1), (("--features", "dense"), 0.9, 1), (("--features", "none"), 0, 0.4)],
)
def test_other_features(tmp_path, codes, flags, least, most):
    run(
        "tagger",
        "train",
        treebank(tmp_path / "en", "en", 200),
        "--codes",
        codes,
        "--lang",
        "en",
        "--out",
        tmp_path / "t",
        *flags,
    )
    assert (
        least
        <= run(
            "tagger", "evaluate", treebank(tmp_path / "fr", "fr", 50, 1), "--tagger", tmp_path / "t", "--lang", "fr"
        )["accuracy"]
        <= most
    )


def test_codes_from_a_learned_model_cover_any_word(tmp_path, model, tagger):
    run("sparse", "fit", "--model", model, "--out", tmp_path / "c", "--penalty", 0.1, *SMALL)
    assert run("sparse", "show", tmp_path / "c", "--word", LEXICONS["en"][0] + "s")["atoms"]
    assert "other atoms" in fails(
        "tagger", "evaluate", "x", "--tagger", tagger, "--codes", tmp_path / "c", "--lang", "fr"
    )


def test_tagging_changes_the_upos_of_words_and_no_other_byte(tmp_path, tagger):
    noun, verb = LEXICONS["fr"][:2]
    rest = "\t_\t_\t0\tdep\t_\tSpaceAfter=No"
    text = (
        f"\ufeff# text = é\r\n1-2\tdu\t_\t_{rest}\r\n1\t{noun}\t_\t{{}}{rest}\r\n"
        f"2\t{verb}\tl\t{{}}{rest}\r\n2.1\tgap\t_\tX{rest}\r\n\r\n\n"
        f"\ufeff# again\n1\t{verb}\t_\t{{}}{rest}"
    )
    (tmp_path / "a.conllu").write_bytes(text.format("_", "X", "_").encode())
    for flags in ((), ("--partitions", 5)):
        run(
            "tagger",
            "tag",
            tmp_path / "a.conllu",
            "--tagger",
            tagger,
            "--lang",
            "fr",
            "--out",
            tmp_path / "b.conllu",
            "--overwrite",
            *flags,
        )
        assert (tmp_path / "b.conllu").read_bytes() == text.format("NOUN", "VERB", "VERB").encode()


def test_plain_text_is_tokenised(tmp_path, tagger):
    (tmp_path / "a.txt").write_text(f"{LEXICONS['fr'][0]}, {LEXICONS['fr'][1]}\n\n中文\n")
    printed = call("tagger", "tag", tmp_path / "a.txt", "--tagger", tagger, "--lang", "fr", "--out", "-")[1]
    rows = [line.split("\t") for line in printed.splitlines() if "\t" in line]
    assert [row[1] for row in rows] == [LEXICONS["fr"][0], ",", LEXICONS["fr"][1], "中", "文"] and rows[2][3] == "VERB"


def test_faulty_treebanks(tmp_path, tagger):
    evaluate = ("tagger", "evaluate", tmp_path / "a.conllu", "--tagger", tagger, "--lang", "fr")
    (tmp_path / "a.conllu").write_text("1\t10 000\t_\tCONJ\t_\t_\t0\tcc\t_\t_\n")
    assert "CCONJ" in run(*evaluate)["warnings"][0]
    (tmp_path / "a.conllu").write_text("# ok\n1 spaces not tabs\n")
    assert "a.conllu:2: not CoNLL-U" in fails(*evaluate)


@pytest.mark.parametrize("partitions", [2, 3, 7])
def test_codes_are_the_same_to_the_bit_however_the_words_are_cut(tmp_path, codes, vectors, word_list, partitions):
    for count in (1, partitions):
        flags = ("--seed-words", word_list, "--partitions", count, "--out", tmp_path / str(count))
        run("sparse", "code", codes, "--vectors", vectors["ru"], *flags)
    whole, cut = (pd.read_parquet(tmp_path / str(count) / "codes") for count in (1, partitions))
    pd.testing.assert_frame_equal(whole, cut, check_exact=True)
