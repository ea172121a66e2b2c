import gzip

import numpy as np
import pyarrow as pa
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model

from cosalign.formats.vectors.table import load_table
from cosalign.formats.vectors.wordlist import read_word_pairs
from support import DATA, LEXICONS, fails, needs_data, run

UNKNOWN = ["unseenword", "неизвестно", "žluťoučký", "x"]


@pytest.fixture
def imported(tmp_path):
    def load(content, *flags):
        (tmp_path / "v").write_bytes(content if isinstance(content, bytes) else content.encode())
        report = run("vectors", "import", tmp_path / "v", "--out", tmp_path / "table", "--overwrite", *flags)
        table = load_table(str(tmp_path / "table")).open()
        return dict(zip(table.words.to_pylist(), table.vectors.tolist(), strict=True)), report

    return load


@pytest.mark.parametrize("header", ["", "7 2\n"])
@pytest.mark.parametrize("save", [str.encode, lambda text: gzip.compress(text.replace("\n", " \r\n").encode("utf-16"))])
def test_only_an_ascii_space_separates(imported, header, save):
    words = ["a", "\u00a0", "b\u2009c", "\u2028", "\u3000", ". . .", "nan"]
    found, _ = imported(save(header + "".join(f"{word} {n} -1e-0\n" for n, word in enumerate(words))))
    assert found == {word: [n, -1] for n, word in enumerate(words)}


def test_bad_rows_are_skipped_counted_and_named(imported):
    found, report = imported(b"9 2\na 1 2\nb 3 4\na 5 6\nc 7\nd nan 1\ne 1 inf\n\xc3 1 2\nf 8 9\n")
    assert found == {"a": [1, 2], "b": [3, 4], "f": [8, 9]}
    assert report["skipped"] == {"duplicate": 1, "short_row": 1, "not_finite": 2, "invalid_encoding": 1}
    told = "\n".join(report["warnings"])
    assert "v:5: short_row" in told and "v:6: not_finite" in told and "header says 9" in told


def test_limit(imported):
    assert list(imported("a 1 2\na 1 2\nb 3 4\nc 5 6\n", "--limit", 2)[0]) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"3 2\na 1 2\nb 3 4\nc 5", "v:4: cut off"),
        (b"a 1 2\nb 3 4\nc 5", "v:3: cut off"),
        (b"40 2\n" + b"".join(b"w%d 1 2\n" % n for n in range(20)), "cut off"),
        (b"2 2\na \0\0\x80?\0\0\x80?\nb \0\0", "cut off"),
        (b"1000000000 300\na 1 2\n", "1,000,000,000 words"),
        (b"1 99999\na 1 2\n", "limit"),
        (b"<!DOCTYPE html>\n<html>", "HTML"),
        (b'<?xml version="1.0"?><Error/>', "XML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n", "Git LFS"),
        (b"fr\ten\nchat\tcat\n", "not a table"),
        (b"", "empty"),
    ],
)
def test_refusals(tmp_path, content, cause):
    (tmp_path / "v").write_bytes(content)
    assert cause in fails("vectors", "import", tmp_path / "v", "--out", tmp_path / "table")
    assert not (tmp_path / "table").exists()


def assert_agrees(path, expected, words):
    np.testing.assert_allclose(
        load_table(str(path)).open(exact=True).lookup(pa.array(words)), expected[words], atol=1e-6
    )


def test_binary_formats_agree_with_gensim(tmp_path):
    words = LEXICONS["ru"][:50] + LEXICONS["en"][:50]
    trained = FastText([words], vector_size=6, min_count=1, min_n=1, bucket=97, workers=1)
    save_facebook_model(trained, str(tmp_path / "a.vec"))
    assert_agrees(tmp_path / "a.vec", trained.wv, words + UNKNOWN)
    trained.wv.save_word2vec_format(tmp_path / "b.vec", binary=True)
    assert_agrees(tmp_path / "b.vec", trained.wv, words)


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("formats/[fgw]*/*")), ids=lambda path: path.name)
def test_real_samples_agree_with_gensim(path):
    encoding = "cp852" if "cp852" in path.name else None
    if is_fasttext := path.match("fasttext/*.bin"):
        expected = load_facebook_vectors(path, encoding=encoding or "utf-8")
    else:
        expected = KeyedVectors.load_word2vec_format(
            path, binary=path.suffix == ".bin", no_header=path.match("glove/*")
        )
    table = load_table(str(path), encoding).open(exact=True)
    assert table.words.to_pylist() == expected.index_to_key
    # fastText hashed the bytes of its own code page, and gensim those of UTF-8.
    words = [word for word in expected.index_to_key + UNKNOWN * is_fasttext if word.isascii() or not encoding]
    np.testing.assert_allclose(table.lookup(pa.array(words)), expected[words], atol=1e-6)


def test_look_up_falls_back_unless_exact(tmp_path):
    (tmp_path / "v").write_text("Paris 1 0\nchat 2 0\n## 3 0\nété 4 0\n")
    table = load_table(str(tmp_path / "v"))
    words = pa.array(["paris", "Chat", "42", "e\u0301te\u0301", "none"])
    assert table.open().lookup(words)[:, 0].tolist() == [1, 2, 3, 4, 0]
    assert not table.open(exact=True).lookup(words).any()


@pytest.mark.parametrize(
    "content",
    [
        "chat cat\n\nchien  dog\npomme de terre potato\n",
        '"chat"\t"cat"\n"chien"\t"dog"\n"a b"\t"c"\n',
        "chat cat 0.9\nchien dog 12\nrat rat 1e-3\n",
        "cat\tchat\r\ndog\tchien\r\npotato\tpomme de terre",
        '\ufeffchat,cat\nchien,dog\n"pomme de terre",potato\n',
        "de\ten\tfr\nKatze\tcat\tchat\nHund\tdog\tchien\nKartoffel\tpotato\tpomme de terre\n",
    ],
)
def test_word_lists(tmp_path, content):
    (tmp_path / "list").write_bytes(content.encode())
    listed = [
        lambda words, known=known: np.isin(words.to_pylist(), known) for known in (["chat", "chien"], ["cat", "dog"])
    ]
    pairs = read_word_pairs(str(tmp_path / "list"), ("fr", "en"), listed)
    assert (len(pairs), pairs.left.to_pylist()[:2], pairs.right.to_pylist()[:2]) == (
        3,
        ["chat", "chien"],
        ["cat", "dog"],
    )
