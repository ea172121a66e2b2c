import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from cosalign import Model
from cosalign.tasks import mine, search
from support import call, fails, parallel, rejected_of, rows_of, run, write_tsv

PAIRS = parallel(300, seed=4)


def test_scores_part_good_pairs_from_bad_whichever_side_comes_first(model):
    loaded = Model.load(model)
    (french, english) = zip(*PAIRS, strict=True)
    good = loaded.score(french, english, ("fr", "en"))
    np.testing.assert_allclose(loaded.score(english, french, ("en", "fr")), good)
    assert np.mean(good > 0.5) > 0.95
    for bad in (english[::-1], [text[: len(text) // 2] for text in english], french):
        assert np.mean(loaded.score(french, bad, ("fr", "en")) < 0.5) > 0.95
    assert loaded.score(["", None], ["a", "b"], ("fr", "en")).tolist() == [0, 0]


def test_score_to_a_folder_and_to_a_file(tmp_path, model, corpus):
    path = write_tsv(tmp_path / "a.tsv", [(*pair, "1") for pair in [*PAIRS, ("", "x")]], ("fr", "en", "score"))
    assert "--score-column" in fails("score", path, "--model", model, "--out", tmp_path / "out")
    score = ("score", path, "--model", model, "--score-column", "p", "--out")
    assert not run(*score, tmp_path / "out", "--partitions", 7)["warnings"]
    run(*score, tmp_path / "out.tsv.gz")
    expected = Model.load(model).score(*zip(*PAIRS, strict=True), langs=("fr", "en"))
    np.testing.assert_allclose(rows_of(tmp_path / "out")["p"], expected, atol=1e-5)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.tsv.gz", sep="\t")["p"], expected, atol=1e-5)
    assert b"302\tempty" in gzip.decompress((tmp_path / "out.rejected.tsv.gz").read_bytes())
    assert "fitted on" in run("score", corpus, "--model", model, "--out", tmp_path / "own")["warnings"][0]


@pytest.mark.parametrize("repeats", [1, 40])
def test_a_pipe_gives_a_line_for_every_line(model, repeats):
    good = [f"u\tv\t{fr}\t{en}".encode() for fr, en in PAIRS]
    lines = [*good[:9], b"", b"too\tfew", b"u\tv\t\xff\tx", *good] * repeats
    program = "import sys; from cosalign.cli import main; main(); assert 'pyspark' not in sys.modules"
    command = [sys.executable, "-c", program, "score", "-", "--out", "-", "--model", model, "--columns", "3,4"]
    written = subprocess.run(command, input=b"\n".join(lines), capture_output=True, check=True).stdout
    echoed, scores = zip(*(line.rsplit(b"\t", 1) for line in written.splitlines()), strict=True)
    assert list(echoed) == [line.decode(errors="replace").encode() for line in lines]
    assert scores[9:12] == (b"0",) * 3 and np.median(list(map(float, scores))) > 0.9


@pytest.fixture
def noisy(tmp_path):
    (fr, en) = parallel(3, 7)[0]
    other = parallel(2, 8, ("xx", "fr", "en"))
    bad = {
        "duplicate": (PAIRS[0][0].upper(), PAIRS[0][1]),
        "empty": (fr, " "),
        "copy": (en, en),
        "length": (fr * 9, en),
        "wrong_language": (other[0][0], other[0][2]),
        "low_score": (fr, other[1][2]),
    }
    return write_tsv(tmp_path / "noisy.tsv", [*PAIRS, *bad.values()]), dict(enumerate(bad, 302))


def test_filter_gives_every_bad_pair_its_reason(tmp_path, model, noisy):
    path, reasons = noisy
    command = ("filter", path, "--model", model, "--out", tmp_path / "out", "--overwrite", "--partitions", 3)
    report = run(*command, "--report", tmp_path / "page.html")
    assert reasons.items() <= rejected_of(tmp_path / "out").items() and report["rows_kept"] >= 294
    assert "wrong_language" in (tmp_path / "page.html").read_text()
    assert run(*command, "--skip", "duplicate,copy,length,wrong_language,low_score")["rejected"] == {"empty": 1}
    (tmp_path / "test.txt").write_text(PAIRS[5][1].title() + "\n")
    run(*command, "--exclude", tmp_path / "test.txt")
    assert rejected_of(tmp_path / "out")[7] == "excluded"


def test_filter_by_share_or_words_from_scores(tmp_path, model, noisy):
    run("score", noisy[0], "--model", model, "--out", tmp_path / "scored")
    scored = rows_of(tmp_path / "scored")[:300].sort_values("score", ascending=False)
    command = ("filter", tmp_path / "scored", "--out", tmp_path / "out", "--overwrite")
    assert 149 <= run(*command, "--keep-share", 0.5)["rows_kept"] <= 152
    run(*command, "--keep-words", 500)
    kept = rows_of(tmp_path / "out")
    assert 470 <= kept["en"].str.split().str.len().sum() <= 500
    assert set(kept["source_line"]) == set(scored["source_line"][: len(kept)])
    assert 294 <= run(*command)["rows_kept"] <= 300


def test_filter_as_text_keeps_the_order_and_one_line_a_row(tmp_path, model):
    rows = pd.DataFrame(
        [(fr.replace(" ", "\t", 1), en.replace(" ", "\n", 1)) for fr, en in PAIRS], columns=["fr", "en"]
    )
    rows.to_parquet(tmp_path / "a.parquet")
    command = (
        "filter",
        tmp_path / "a.parquet",
        "--model",
        model,
        "--skip",
        "low_score,wrong_language",
        "--partitions",
        4,
    )
    run(*command, "--out", tmp_path / "aligned", "--aligned")
    assert (
        list(
            zip(*((tmp_path / f"aligned/corpus.{lang}").read_text().splitlines() for lang in ("fr", "en")), strict=True)
        )
        == PAIRS
    )
    assert [tuple(line.split("\t")[:2]) for line in call(*command, "--out", "-")[1].splitlines()] == PAIRS


def test_filter_learns_from_the_noisy_corpus_itself(tmp_path):
    rows = parallel(3000)
    mixed = [(fr, rows[n - 4][1] if n % 4 == 0 else en) for n, (fr, en) in enumerate(rows)]
    # A model that had seen a wrong pair's twin would remember it.
    path = write_tsv(tmp_path / "a.tsv", mixed + [(fr.upper(), en) for fr, en in mixed[::4]])
    run("filter", path, "--out", tmp_path / "out", "--skip", "duplicate", "--save-model", tmp_path / "m", "--epochs", 6)
    lines = rows_of(tmp_path / "out")["source_line"] - 2
    good = (lines % 4 > 0) & (lines < 3000)
    assert good.mean() > 0.98 and good.sum() > 0.95 * 2250 and Model.load(tmp_path / "m").langs == ("fr", "en")
    assert "--model" in fails("filter", write_tsv(tmp_path / "few.tsv", rows[:50]), "--out", tmp_path / "few")


def test_a_duplicate_has_the_same_text_in_the_same_language(tmp_path, model):
    a, b = PAIRS[0]
    files = write_tsv(tmp_path / "a.tsv", [(b, a), *PAIRS]), write_tsv(tmp_path / "b.tsv", [(b, a)], ("en", "fr"))
    run("filter", *files, "--model", model, "--out", tmp_path / "out")
    rejected = pd.read_parquet(tmp_path / "out/_rejected").query("source_line == 2").sort_values("source_file")
    assert rejected["reason"].tolist() == ["wrong_language", "duplicate"]
    assert (a, b) in set(rows_of(tmp_path / "out")[["fr", "en"]].itertuples(index=False, name=None))


@pytest.fixture
def collections(tmp_path):
    for side, lang in enumerate(("fr", "en")):
        texts = [pair[side] for pair in PAIRS + parallel(1000, 20 + side) + PAIRS[:3]]
        write_tsv(tmp_path / f"c.{lang}", [(f"{lang}-{n}", text) for n, text in enumerate(texts)], header=None)
    return tmp_path / "c.fr", tmp_path / "c.en"


def test_mining_agrees_with_plain_numpy_and_finds_the_gold_pairs(tmp_path, model, collections, monkeypatch):
    monkeypatch.setattr(search, "SHARD_SENTENCES", 500)
    command = ("mine", *collections, "--model", model, "--partitions", 3, "--out")
    assert run(*command, tmp_path / "all", "--min-score", 0)["rejected"] == {"duplicate": 6}
    mined = pd.read_parquet(tmp_path / "all")
    assert list(mined) == ["fr_id", "en_id", "fr", "en", "margin", "score"]
    assert mined["margin"].is_monotonic_decreasing and mined["fr"].is_unique and mined["en"].is_unique
    x, y = (
        Model.load(model).encode(pd.read_csv(file, sep="\t", header=None)[1][:-3], file.suffix[1:])
        for file in collections
    )
    cosines = x @ y.T
    margins = (
        2 * cosines / (np.sort(cosines)[:, -4:].mean(axis=1)[:, None] + np.sort(cosines, axis=0)[-4:].mean(axis=0))
    )
    np.testing.assert_allclose(
        mined["margin"], margins[mined["fr_id"].str[3:].astype(int), mined["en_id"].str[3:].astype(int)], atol=2e-3
    )
    gold = write_tsv(tmp_path / "gold", [(f"fr-{n}", f"en-{n}") for n in range(300)], header=None)
    for out in ("mined", "mined.tsv"):
        run(*command, tmp_path / out)
        assert run("evaluate", tmp_path / out, "--gold", gold)["f1"] > 0.9
    sure = mined[mined["margin"] + logit(mined["score"]) / 15 >= 1.38]
    assert pd.read_parquet(tmp_path / "mined")["fr_id"].tolist() == sure["fr_id"].tolist() and len(sure) < len(mined)


def test_the_approximate_search_reports_its_own_recall(tmp_path, model, collections, monkeypatch):
    monkeypatch.setattr(mine, "EXACT_PRODUCTS", 0)
    monkeypatch.setattr(search, "SHARD_SENTENCES", 500)
    command = ("mine", *collections, "--model", model, "--out", tmp_path / "out", "--overwrite")
    found = []
    for flags in (("--exact",), ("--probes", 16), ("--probes", 1)):
        report = run(*command, *flags)
        found.append((set(pd.read_parquet(tmp_path / "out")["fr_id"]), report.get("recall")))
    (exact, _), (wide, told_wide), (narrow, told_narrow) = found
    assert len(exact & wide) / len(exact) > 0.97 and told_wide > 0.95
    assert len(exact & narrow) / len(exact) == pytest.approx(told_narrow, abs=0.005) and told_narrow < 1


def test_mining_within_documents(tmp_path, model):
    french = write_tsv(tmp_path / "a.tsv", [(fr, f"d{n % 3}") for n, (fr, _) in enumerate(PAIRS)], ("fr", "doc"))
    english = write_tsv(
        tmp_path / "b.tsv", [(en, f"d{min(n % 3, 1)}") for n, (_, en) in enumerate(PAIRS)], ("en", "doc")
    )
    run("mine", french, english, "--model", model, "--out", tmp_path / "out", "--within", "doc")
    lines = pd.read_parquet(tmp_path / "out")["fr_id"].str.removeprefix(f"{french}:").astype(int) - 2
    assert len(lines) > 190 and set(lines % 3) == {0, 1}
    assert "no column 'site'" in fails(
        "mine", french, english, "--model", model, "--out", tmp_path / "x", "--within", "site"
    )
