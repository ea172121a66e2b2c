"""The word lists that `--dictionary` adds to a table's training."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from cosalign.core.runtime.arrays import Array, Strings
from cosalign.core.runtime.hashing import hash_strings
from cosalign.core.text.folding import fold
from cosalign.core.text.pairs import KeyedPairs, Langs, Pairs
from cosalign.core.text.tokens import Tokenizer
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.records import is_blank
from cosalign.formats.vectors.wordlist import read_word_pairs
from cosalign.tasks.fit.sampling import words_in


def _is_among(vocabulary: Vocabulary | None, words: Strings) -> Array:
    if vocabulary is None:
        return np.ones(len(words), np.bool_)
    return np.isin(hash_strings(fold(words)), hash_strings(fold(vocabulary.words)))


def read_word_lists(paths: Mapping[str, str], pivot: str, vocabularies: Mapping[str, Vocabulary]) -> dict[Langs, Pairs]:
    """Each with the pivot's words on the right."""
    word_lists = {}
    for label, path in paths.items():
        lang = languages.choose(label, list(vocabularies)) or label
        if lang == pivot:
            raise InputError(f"--dictionary names the language beside the pivot, {pivot}, and not the pivot itself")
        pairs = read_word_pairs(path, (lang, pivot), [partial(_is_among, vocabularies.get(of)) for of in (lang, pivot)])
        word_lists[lang, pivot] = pairs.where(~is_blank(pairs.left) & ~is_blank(pairs.right))
    return word_lists


def with_listed_words(
    vocabularies: Mapping[str, Vocabulary], word_lists: Mapping[Langs, Pairs], tokenizer: Tokenizer
) -> dict[str, Vocabulary]:
    """A language that has no text has only the words of its list."""
    listed = words_in({langs: KeyedPairs.of(pairs, tokenizer) for langs, pairs in word_lists.items()}, tokenizer)
    return {**listed, **vocabularies}
