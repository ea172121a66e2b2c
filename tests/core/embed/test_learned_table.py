import numpy as np
import pyarrow as pa
import pytest

from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.subwords import LONGEST, features, skeletons
from cosalign.core.embed.summed_table import SummedTable
from cosalign.core.text.folding import fold
from cosalign.core.text.tokens import Tokenizer

CLASSES = Tokenizer().classes
WORDS = pa.array(["Straße", "strasse", "a", "Привет", "hyvää", "x" * 90, "中", "2024"])


def split_mix(state):
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def key_of(values):
    state = 0xCBF29CE484222325
    for value in values:
        state = (state ^ value) * 0x100000001B3 % 2**64
    return split_mix(state)


def signs_of(key, width):
    states = [split_mix((key + (block + 1) * 0x9E3779B97F4A7C15) % 2**64) for block in range(0, width, 32)]
    bits = [state >> 32 + bit & 1 for state in states for bit in range(32)]
    return (2 * np.array(bits[:width]) - 1) / np.sqrt(width)


def random_words(rng, count):
    return pa.array(["".join(rng.choice(list("abcä"), rng.integers(1, 12))) for _ in range(count)])


def test_features_are_the_word_and_its_ngrams_between_edges():
    edge = 0x110000
    words = fold(pa.concat_arrays([WORDS, random_words(np.random.default_rng(0), 50)]))
    expected = []
    for word, skeleton in zip(words.to_pylist(), skeletons(words).to_pylist(), strict=True):
        expected.append((key_of(word.encode()), 0))
        codes = [] if word == "中" else [edge, *map(ord, skeleton[:LONGEST]), edge]
        ngrams = [
            codes[at : at + size] for size in (3, 4, 5) if size < len(codes) for at in range(len(codes) - size + 1)
        ]
        for ngram in ngrams:
            prefix = key_of([edge + len(ngram) - 1, *ngram[:-1]]) if len(ngram) > 3 else 0
            expected.append((key_of([edge + len(ngram), *ngram]), prefix))
    listed = features(words, CLASSES)
    assert list(zip(listed.keys.tolist(), listed.prefixes.tolist(), strict=True)) == expected


@pytest.mark.parametrize("width", [5, 40, 64, 100, 256])
def test_a_word_is_the_sum_of_its_own_rows_those_under_them_and_signs_for_the_rest(width):
    rng = np.random.default_rng(0)
    keys, _, offsets, _ = features(fold(WORDS), CLASSES)
    vectors = {key: signs_of(key, width) for key in keys.tolist()}
    table = None
    for _ in range(2):
        stored = np.unique(rng.choice(keys, len(vectors) // 2))
        rows = rng.normal(size=(len(stored), width)).astype(np.float16)
        table = LearnedTable(stored, rows, CLASSES, under=table)
        vectors |= dict(zip(stored.tolist(), rows.astype(float), strict=True))
        expected = [sum(map(vectors.get, word.tolist())) / np.sqrt(len(word)) for word in np.split(keys, offsets[1:-1])]
        np.testing.assert_allclose(table.lookup(WORDS), expected, atol=1e-4)


def test_a_run_of_characters_or_an_invisible_word_counts_only_if_it_has_a_row():
    words = pa.array(["中文", "文字", "\u00ad", "文"])
    table = LearnedTable(features(words[:1], CLASSES)[0], np.ones((1, 8), np.float16), CLASSES)
    assert table.lookup(words).any(axis=1).tolist() == [True, False, False, True]


@pytest.mark.parametrize("width", [5, 40, 100, 128, 256])
def test_a_summed_table_gives_the_vectors_of_the_table_that_it_was_made_from(width):
    rng = np.random.default_rng(width)
    listed = features(fold(pa.concat_arrays([pa.array(["中文", "中", "Привет"]), random_words(rng, 60)])), CLASSES)
    keys, firsts = np.unique(listed.keys, return_index=True)
    rows = rng.normal(size=(len(keys), width)) * rng.uniform(0.05, 1, (len(keys), 1)) / np.sqrt(width)
    table = LearnedTable(keys, rows.astype(np.float16), CLASSES, listed.prefixes[firsts])
    summed = SummedTable.of(table, table.prefixes)
    words = pa.concat_arrays([WORDS, pa.array(["中文", "文字", "\u00ad", "文", ""]), random_words(rng, 700)])
    expected = table.lookup(words)
    for other in (summed, summed.by_feature):
        errors = np.linalg.norm(other.lookup(words) - expected, axis=1)
        assert (errors <= 0.025 * np.linalg.norm(expected, axis=1)).all()
        assert (other.lists(words) == table.lists(words)).all()
    assert (summed.by_feature.prefixes == table.prefixes).all()
