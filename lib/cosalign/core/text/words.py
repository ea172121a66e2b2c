"""The words that links join: the user's own tokens, between white space, or ours.

Vectors are for whole words, so the pieces of SentencePiece and of BPE are put together first.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.runtime.arrays import (
    Array,
    Strings,
    as_mask,
    holds,
    make_strings,
    offsets_of,
    owners_of,
    string_buffers,
)
from cosalign.core.text.markup import without_entities
from cosalign.core.text.tokens import Tokenizer, Tokens

_WORD_START = "▁"
_GOES_ON = "@@"
_SPACED_LETTER = r"[\p{Ll}\p{Lu}\pM\pN\p{Arabic}\p{Hebrew}\p{Hangul}\p{Devanagari}\p{Bengali}\p{Tamil}\p{Telugu}]"


@dataclass(frozen=True)
class Words:
    """Text `i` has the words from `offsets[i]` on. A word is one or more pieces, and one or more of our tokens."""

    texts: Strings  # that `tokens` are of
    tokens: Tokens
    offsets: Array
    token_spans: Array  # (words, 2)
    pieces: Strings  # what the links count
    piece_offsets: Array  # of each word


@dataclass(frozen=True)
class _Pieces:
    given: Strings
    offsets: Array  # of each text
    plain: Strings  # without marks, and after a space unless it joins the piece before
    starts_word: Array

    @classmethod
    def of(cls, texts: Strings) -> _Pieces:
        lists = pc.utf8_split_whitespace(texts.cast(pa.large_string()).fill_null(""))
        is_piece = pc.binary_length(lists.flatten()).to_numpy() > 0
        given = lists.flatten().filter(is_piece)
        offsets = offsets_of(is_piece)[lists.offsets.to_numpy()]
        plain = without_entities(given)
        is_attached = np.zeros(len(given), np.bool_)
        starts_word = ~is_attached
        if holds(texts, f"(^| ){_WORD_START}|{_GOES_ON} ").any():
            has_marks = as_mask(pc.starts_with(texts, _WORD_START))[owners_of(offsets)]
            is_attached = np.where(
                has_marks, ~holds(plain, f"^{_WORD_START}"), np.roll(holds(plain, f".{_GOES_ON}$"), 1)
            )
            is_attached[offsets[:-1][np.diff(offsets) > 0]] = False
            plain = pc.replace_substring_regex(plain, f"^{_WORD_START}|{_GOES_ON}$", "")
            is_same_word = np.roll(holds(plain, f"{_SPACED_LETTER}$"), 1) & holds(plain, f"^{_SPACED_LETTER}")
            starts_word = ~(is_attached & (is_same_word | np.roll(holds(plain, "^$"), 1)))
        nothing = pa.scalar("", pa.large_string())
        spaces = pc.if_else(is_attached, nothing, pa.scalar(" ", pa.large_string()))
        return cls(given, offsets, pc.binary_join_element_wise(spaces, plain, nothing), starts_word)

    @property
    def joined(self) -> Strings:
        data, bounds = string_buffers(self.plain)
        return make_strings(data, bounds[self.offsets])


def without_pieces(texts: Strings) -> Strings:
    return pc.utf8_ltrim_whitespace(_Pieces.of(texts).joined)


def given_words(texts: Strings, tokenizer: Tokenizer) -> Words:
    pieces = _Pieces.of(texts)
    tokens = tokenizer.scan(pieces.joined)
    piece_offsets = np.append(np.flatnonzero(pieces.starts_word), len(pieces.given))
    bounds = np.searchsorted(tokens.stops, string_buffers(pieces.plain)[1][piece_offsets], side="right")
    offsets = offsets_of(pieces.starts_word)[pieces.offsets]
    return Words(
        pieces.joined, tokens, offsets, np.column_stack([bounds[:-1], bounds[1:]]), pieces.given, piece_offsets
    )


def own_words(texts: Strings, tokenizer: Tokenizer) -> Words:
    """In unspaced scripts, a character; it is matched through the runs of characters round it too."""
    tokens = tokenizer.scan(texts)
    is_word = ~tokens.is_run()
    places = np.flatnonzero(is_word)
    spans = np.column_stack([np.append(0, places + 1)[:-1], np.append(places, len(is_word))[1:]])
    offsets = offsets_of(is_word)[tokens.offsets]
    return Words(texts, tokens, offsets, spans, tokens.words(places), np.arange(len(places) + 1))
