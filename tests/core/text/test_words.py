from itertools import pairwise

import pyarrow as pa
import pytest

from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.words import given_words, own_words, without_pieces


def listed(words):
    """For each text, each word's pieces and its tokens."""
    pieces = words.pieces.to_pylist()
    tokens = words.tokens.words().to_pylist()
    each = [
        (pieces[start:stop], tokens[slice(*span)])
        for (start, stop), span in zip(pairwise(words.piece_offsets), words.token_spans, strict=True)
    ]
    return [each[start:stop] for start, stop in pairwise(words.offsets)]


def test_given_words_lie_between_white_space():
    assert listed(given_words(pa.array(["  it&apos;s\tnew. ", None, "", "x"]), Tokenizer())) == [
        [(["it&apos;s"], ["it", "'", "s"]), (["new."], ["new", "."])],
        [],
        [],
        [(["x"], ["x"])],
    ]


@pytest.mark.parametrize("text", ["▁un like ly ▁news .", "un@@ like@@ ly news@@ ."])
def test_pieces_of_a_word_are_put_together(text):
    pieces = text.split()
    assert without_pieces(pa.array([text, "as it is"])).to_pylist() == ["unlikely news.", "as it is"]
    assert listed(given_words(pa.array([text]), Tokenizer())) == [
        [(pieces[:3], ["unlikely"]), (pieces[3:4], ["news"]), (pieces[4:], ["."])]
    ]


def test_a_piece_never_joins_the_next_text():
    assert without_pieces(pa.array(["cut@@ off@@", "next"])).to_pylist() == ["cutoff", "next"]


def test_an_unspaced_character_is_a_word_with_the_runs_round_it():
    assert listed(own_words(pa.array(["中文字 ok"]), Tokenizer())) == [
        [(["中"], ["中", "中文"]), (["文"], ["中文", "文", "文字"]), (["字"], ["文字", "字"]), (["ok"], ["ok"])]
    ]
