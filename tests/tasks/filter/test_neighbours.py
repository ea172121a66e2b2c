import itertools

import numpy as np
import pandas as pd
import pytest

import cosalign
from cosalign.tasks.filter.neighbours import context_odds
from ordered_rows import CALL, IS_SLIPPED, ROWS
from support import rejected_of, rows_of, run, write_tsv

LANGS = ("fr", "en")


def judged(rows, model, **options):
    return cosalign.filter_pairs(pd.DataFrame(rows, columns=LANGS), LANGS, model, **options)


def test_the_odds_are_those_of_summing_over_every_path():
    emissions = np.exp(np.random.default_rng(0).normal(0, 2, 7))
    start = np.array([0.03, 0.25]) / 0.28  # bad, good
    steps = np.array([[0.75, 0.25], [0.03, 0.97]])
    totals = np.zeros((len(emissions), 2))
    for path in map(np.array, itertools.product((0, 1), repeat=len(emissions))):
        weight = start[path[0]] * steps[path[:-1], path[1:]].prod() * (emissions**path).prod()
        totals[np.arange(len(path)), path] += weight
    np.testing.assert_allclose(context_odds(emissions) * emissions, totals[:, 1] / totals[:, 0])


def test_in_order_more_good_rows_stay_and_slipped_ones_do_not(model):
    heard, alone = judged(ROWS, model), judged(ROWS, model, threshold=0.5)
    assert heard["score"].drop(CALL).equals(alone["score"].drop(CALL))
    assert (heard["reason"][CALL], alone["reason"][CALL]) == (None, "copy") and heard["score"][CALL] > 0
    assert heard["reason"][~IS_SLIPPED].notna().sum() < 0.7 * alone["reason"][~IS_SLIPPED].notna().sum()
    assert heard["reason"][IS_SLIPPED].isna().mean() < 0.05


def test_a_middling_score_amid_wrong_rows_does_not_pass(tmp_path):
    scores = np.where(IS_SLIPPED, 0.01, 0.95)
    scores[[20, 40]] = 0.7, 0.3
    rows = [(*pair, f"{score:.6f}") for pair, score in zip(ROWS, scores, strict=True)]
    path = write_tsv(tmp_path / "a.tsv", rows, (*LANGS, "score"))
    run("filter", path, "--skip", "length,wrong_language", "--out", tmp_path / "out")
    rejected = rejected_of(tmp_path / "out")
    assert rejected[20 + 2] == "bad_neighbours" and 40 + 2 not in rejected


@pytest.mark.parametrize(
    ("usual", "own", "flags", "reason"),
    [
        ((0.01, 0.01, 0.95), 0.6, (), "bad_neighbours"),
        ((0.01, 0.95, 0.95), 0.6, (), None),
        ((0.95,), 0.25, (), "low_score"),
        ((0.95,), 0.25, ("--strict-markup",), None),
        ((0.95,), 0.15, ("--strict-markup",), "low_score"),
        ((0.01, 0.95), 0.25, ("--strict-markup",), "low_score"),
    ],
)
def test_the_bar_rises_in_a_mostly_wrong_crawl_and_falls_in_a_sound_memory(tmp_path, usual, own, flags, reason):
    scores = np.resize(usual, len(ROWS))
    scores[20] = own
    order = np.random.default_rng(0).permutation(len(ROWS))
    rows = [(*ROWS[row], f"{score:.6f}") for row, score in zip(order, scores, strict=True)]
    path = write_tsv(tmp_path / "a.tsv", rows, (*LANGS, "score"))
    run("filter", path, "--skip", "length,wrong_language", "--out", tmp_path / "out", *flags)
    assert rejected_of(tmp_path / "out").get(20 + 2) == reason


@pytest.mark.parametrize(
    ("of_unit", "of_side", "is_crawl"),
    [
        ("x-client", "x-note", False),
        ("x-score", "x-note", False),
        ("x-document", "x-note", False),
        ("x-fr_document", "x-note", True),
        ("x-margin", "x-note", True),
        ("score-bicleaner-ai", "x-note", True),
        ("type", "source-document", True),
    ],
)
def test_a_crawl_that_comes_as_tmx_is_judged_as_a_crawl(tmp_path, model, of_unit, of_side, is_crawl):
    units = []
    for fr, en in [(f"&lt;b&gt;{ROWS[0][0]}&lt;/b&gt;", ROWS[0][1]), *ROWS[1:5]]:
        sides = [
            f'<tuv xml:lang="{lang}"><prop type="{of_side}">1</prop><seg>{text}</seg></tuv>'
            for lang, text in zip(LANGS, (fr, en), strict=True)
        ]
        units.append(f'<tu><prop type="{of_unit}">1</prop>{"".join(sides)}</tu>')
    (path := tmp_path / "a.tmx").write_text(f'<tmx version="1.4"><header/><body>{"".join(units)}</body></tmx>')
    run("filter", path, "--model", model, "--out", tmp_path / "out")
    assert rejected_of(tmp_path / "out").get(1) == (None if is_crawl else "tags")


@pytest.mark.parametrize("arrangement", ["shuffled", "sorted", "with stray wrong pairs"])
def test_otherwise_each_row_is_judged_alone(model, arrangement):
    rows = {
        "shuffled": [ROWS[number] for number in np.random.default_rng(0).permutation(len(ROWS))],
        "sorted": sorted(ROWS),
        "with stray wrong pairs": [(fr, en if n % 7 else ROWS[n - 300][1]) for n, (fr, en) in enumerate(ROWS)],
    }[arrangement]
    assert judged(rows, model)["reason"].equals(judged(rows, model, threshold=0.5)["reason"])


def test_the_verdicts_are_the_same_at_any_partition_count_and_after_score(tmp_path, model):
    path = write_tsv(tmp_path / "a.tsv", ROWS)
    expected = np.flatnonzero(judged(ROWS, model)["reason"].isna()) + 2
    for partitions in (2, 23):
        run("filter", path, "--model", model, "--out", tmp_path / "out", "--overwrite", "--partitions", partitions)
        np.testing.assert_array_equal(rows_of(tmp_path / "out")["source_line"], expected)
    run("score", path, "--model", model, "--out", tmp_path / "scored", "--partitions", 3)
    for earlier in ("scored", "out"):
        run("filter", tmp_path / earlier, "--out", tmp_path / "again", "--overwrite")
        np.testing.assert_array_equal(rows_of(tmp_path / "again")["source_line"], expected)
