import numpy as np
import pyarrow as pa
import pytest

from cosalign.core.embed.learned_table import LearnedTable
from cosalign.core.embed.subwords import features
from cosalign.core.text.folding import fold
from cosalign.core.text.tokens import Tokenizer

CLASSES = Tokenizer().classes
WORDS = pa.array(["Straße", "strasse", "a", "Привет", "hyvää", "x" * 90, "中", "2024"])


def signs_of(key, width):
    """SplitMix64, 32 bits at a time."""
    bits = []
    for block in range(0, width, 32):
        state = (key + (block + 1) * 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        bits += [(state ^ state >> 31) >> 32 + bit & 1 for bit in range(32)]
    return (2 * np.array(bits[:width]) - 1) / np.sqrt(width)


@pytest.mark.parametrize("width", [5, 40, 64, 100, 256])
def test_a_word_is_the_sum_of_its_own_rows_those_under_them_and_signs_for_the_rest(width):
    rng = np.random.default_rng(0)
    keys, offsets, _ = features(fold(WORDS), CLASSES)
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
