import numpy as np
import pyarrow as pa
import pytest

from cosalign.core.embed.embedding import TokenVectors
from cosalign.core.match.matches import MatchWords, match_words
from cosalign.core.match.negation import NegationTest, negation_direction, negation_strengths
from cosalign.core.match.partners import MUTUAL, SUPPORTED, best_cosines, link_words
from cosalign.core.match.word_odds import BestMatches
from cosalign.core.text.tokens import Tokenizer

WORDS = 60


def side(rng, tables, weights, lengths):
    """Word n has row n of each table, and word 0 has no vector."""
    numbers = [rng.integers(0, WORDS, length) for length in lengths]
    tokens = Tokenizer().scan(pa.array([" ".join(f"w{n}" for n in text) for text in numbers]))
    rows = np.concatenate(numbers).astype(np.int32)
    return MatchWords.of(tokens, [TokenVectors(table, rows, tokens.offsets) for table in tables], weights), numbers


def tables_of(rng, widths):
    tables = [rng.normal(size=(WORDS, width)).astype(np.float32) + 0.3 for width in widths]
    for table in tables:
        table[0] = 0
    return tables


def unit(table):
    return table / np.linalg.norm(table, axis=1, keepdims=True).clip(1e-9)


@pytest.fixture(params=[((256,), (1.0,)), ((5,), (1.0,)), ((44, 16), (0.6, 0.4))], ids=str)
def pairs(request):
    widths, weights = request.param
    rng = np.random.default_rng(0)
    tables = tables_of(rng, widths)
    left, left_numbers = side(rng, tables, weights, [0, 3, 1, 0, *rng.integers(1, 40, 30)])
    right, right_numbers = side(rng, tables, weights, [2, 0, 1, 0, *rng.integers(1, 40, 30)])
    cosines = sum(weight * unit(table) @ unit(table).T for table, weight in zip(tables, weights, strict=True))
    return left, right, list(zip(left_numbers, right_numbers, strict=True)), cosines


def test_each_pair_has_the_weighted_cosines_of_its_words(pairs):
    left, right, numbers, cosines = pairs
    expected = np.concatenate([cosines[np.ix_(first, second)].ravel() for first, second in numbers])
    np.testing.assert_allclose(match_words(left, right).cosines, expected, atol=1e-5)


@pytest.mark.parametrize("width", [5, 16, 44, 256])
@pytest.mark.parametrize("other_type", [np.int8, np.float32])
def test_int8_rows_have_the_cosines_of_their_values(width, other_type):
    rng = np.random.default_rng(0)
    table = rng.integers(-127, 128, (WORDS, width), np.int8)
    table[:3] = [[0], [127], [-127]]
    left, (first,) = side(rng, [table], [1.0], [150])
    right, (second,) = side(rng, [table.astype(other_type)], [1.0], [130])
    expected = unit(table.astype(float))[first] @ unit(table.astype(float))[second].T
    np.testing.assert_allclose(match_words(left, right).cosines, expected.ravel(), atol=1e-5)


def test_any_spans_of_tokens_can_be_matched(pairs):
    left, right, numbers, cosines = pairs
    first, second = (np.concatenate(texts) for texts in zip(*numbers, strict=True))
    matches = match_words(left, right, np.array([[7, 30], [2, 9]]), np.array([[50, 51], [0, 20]]))
    expected = [cosines[np.ix_(first[7:30], second[50:51])], cosines[np.ix_(first[2:9], second[:20])]]
    assert matches.offsets.tolist() == [0, 23, 163]
    np.testing.assert_allclose(matches.cosines, np.concatenate([one.ravel() for one in expected]), atol=1e-5)


def test_a_best_match_loses_by_its_distance_unless_the_word_is_the_same(pairs):
    left, right, numbers, cosines = pairs
    expected = [], []
    for first, second in numbers:
        places = [(np.arange(len(text)) + 0.5) / max(1, len(text)) for text in (first, second)]
        block = cosines[np.ix_(first, second)]
        is_same = (first[:, None] == second) | (block > 0.995)
        block = np.where(is_same, 1, block - 0.2 * np.abs(places[0][:, None] - places[1]))
        expected[0].extend(block.max(axis=1, initial=0))
        expected[1].extend(block.max(axis=0, initial=0))
    for best, wanted in zip(best_cosines(left, right), expected, strict=True):
        np.testing.assert_allclose(best.clip(max=1), wanted, atol=1e-5)


def links_of_text(partners, their_partners):
    """A word with no partner has None."""
    reach = 3 * max(1, len(their_partners) / max(1, len(partners)))
    mutual = [i for i, j in enumerate(partners) if j is not None and abs((their_partners[j] or 0) - i) <= 2]
    return [
        MUTUAL * (i in mutual)
        + SUPPORTED * any(abs(near - i) <= 2 and 0 < abs(partners[near] - (j or 0)) <= reach for near in mutual)
        for i, j in enumerate(partners)
    ]


def test_links_agree_with_plain_python(pairs):
    left, right, numbers, cosines = pairs
    sides = [
        BestMatches(words.tokens.offsets, None, best, None)
        for words, best in zip((left, right), best_cosines(left, right, with_partners=True), strict=True)
    ]
    expected = []
    for first, second in numbers:
        places = [(np.arange(len(text)) + 0.5) / max(1, len(text)) for text in (first, second)]
        block = cosines[np.ix_(first, second)]
        block = np.where((first[:, None] == second) | (block > 0.995), 1.5, block)
        block -= 0.2 * np.abs(places[0][:, None] - places[1])
        partners = ([row.argmax() if row.max(initial=0) > 0 else None for row in one] for one in (block, block.T))
        expected += links_of_text(*partners)
    links = link_words(*sides).links
    assert set(links) == {0, MUTUAL, SUPPORTED, MUTUAL | SUPPORTED}
    assert np.mean(links == expected) > 0.98  # ties may fall either way


def test_negation_is_the_best_cosine_with_each_direction_in_turn():
    rng = np.random.default_rng(1)
    (table,) = tables_of(rng, [24])
    words, numbers = side(rng, [table], [1.0], [0, *rng.integers(1, 9, 20)])
    for count in (3, 1):
        negations, (negation_numbers,) = side(rng, [table], [1.0], [count])
        direction = negation_direction(negations)
        summed = unit(table)[[negation_numbers[0], *negation_numbers]].sum(axis=0)
        np.testing.assert_allclose(direction, summed / np.linalg.norm(summed), atol=1e-6)
        expected = [(unit(table)[text] @ direction).max(initial=0) for text in numbers]
        np.testing.assert_allclose(negation_strengths(words, direction), expected, atol=1e-5)


def test_a_negation_test_is_trusted_as_far_as_it_agrees_with_the_pivot():
    rng = np.random.default_rng(2)
    is_negated = rng.random(500) < 0.2
    strengths = (rng.normal(0.2, 0.03, 500) + 0.5 * is_negated).astype(np.float32)
    verdicts = NegationTest.fit(strengths, is_negated).verdicts(strengths)
    assert ((verdicts > 0) == is_negated).all()
    assert verdicts.min() < -0.9
    assert not NegationTest.fit(strengths, rng.permutation(is_negated)).verdicts(strengths).any()
    assert NegationTest.fit(strengths[:12], is_negated[:12]).reliability == 0
