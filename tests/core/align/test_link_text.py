import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from cosalign.core.align.link_text import pharaoh, spaced_words
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.words import given_words

TOKENIZER = Tokenizer()
WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x110000))))


def assert_same_words(texts):
    strings = pa.array(["skipped", *texts], pa.large_string())[1:]
    fast = spaced_words(strings, TOKENIZER)
    general = given_words(strings, TOKENIZER)
    assert fast.pieces.to_pylist() == [word for text in texts for word in text.split()] == general.pieces.to_pylist()
    assert fast.texts.to_pylist() == general.texts.to_pylist()
    for name in ("offsets", "token_spans", "piece_offsets"):
        np.testing.assert_array_equal(getattr(fast, name), getattr(general, name))


@given(st.lists(st.text("ab,é中文😀\u200b\u0301\u3001   \u00a0\t", max_size=12), min_size=1, max_size=4))
def test_the_fast_way_finds_the_same_words(texts):
    assert_same_words(texts)


def test_white_space_is_pythons():
    assert_same_words(["a".join(WHITE_SPACE), "a", "", "b"])


@given(st.lists(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 120_000)), max_size=4), max_size=4))
def test_links_are_written_as_pharaoh_did(pairs):
    numbered = pa.array([[(1, 1)], *pairs], pa.large_list(pa.list_(pa.int64(), 2)))[1:]
    assert pharaoh(numbered).to_pylist() == [" ".join(f"{i}-{j}" for i, j in links) for links in pairs]
