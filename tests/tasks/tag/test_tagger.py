import pandas as pd
import pytest

from support import LEXICONS, call, fails, run, treebank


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
