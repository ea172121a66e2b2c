"""Is a text in a given language? A character model of that language's vocabulary says how likely its spelling is."""

from __future__ import annotations

import numpy as np

from cosalign.core.arrays import Array, Floats, Strings, string_buffers
from cosalign.core.characters import SIGN, fold
from cosalign.core.hashing import BASIS, SortedKeys, absorb, finish, number_distinct
from cosalign.core.jit import kernel
from cosalign.core.tokens import Tokenizer, Tokens, decode
from cosalign.core.vocabulary import Vocabulary

_ORDER, _LONGEST, _WORDS = 4, 24, 60_000


@kernel
def _grams(data: Array, bounds: Array, classes: Array) -> tuple[Array, Array, Array]:
    """For each letter and word end: its word, and by order, hashes of the letters before it, without and with it."""
    most = min(bounds[-1] - bounds[0], _LONGEST * len(bounds)) + len(bounds)
    owners, contexts, grams = np.empty(most, np.int64), np.empty((_ORDER, most), np.uint64), np.empty((_ORDER, most), np.uint64)
    codes, count = np.zeros(_ORDER + _LONGEST + 1, np.int64), 0
    for word in range(len(bounds) - 1):
        i, end = bounds[word], _ORDER
        while i < bounds[word + 1] and end < _ORDER + _LONGEST:
            codes[end], size = decode(data, i, bounds[word + 1])
            i, end = i + size, end + 1
        if end == _ORDER or classes[codes[_ORDER]] == SIGN or 48 <= codes[_ORDER] <= 57:
            continue
        codes[end] = 0
        for at in range(_ORDER, end + 1):
            state = BASIS
            for order in range(_ORDER):
                contexts[order, count], grams[order, count] = finish(state), finish(absorb(finish(state), codes[at]))
                state = absorb(state, codes[at - order - 1] + 1)
            owners[count] = word
            count += 1
    return owners[:count], contexts[:, :count], grams[:, :count]


class _Counts:
    def __init__(self, keys: Array, weights: Array) -> None:
        distinct, numbers = np.unique(keys, return_inverse=True)
        self._index, self._totals = SortedKeys(distinct), np.append(np.bincount(numbers, weights), 0)

    def __getitem__(self, keys: Array) -> Array:
        return np.asarray(self._totals[self._index.find(np.ascontiguousarray(keys))])


class Spelling:
    """Interpolated character n-grams (Witten and Bell), against the same letters in any order."""

    def __init__(self, vocabulary: Vocabulary, tokenizer: Tokenizer) -> None:
        self._classes = tokenizer.classes
        owners, contexts, grams = _grams(*string_buffers(fold(vocabulary.words[:_WORDS])), self._classes)
        weights = vocabulary.counts[owners].astype(np.float64)
        self._orders = []
        for before, with_it in zip(contexts, grams, strict=True):
            kinds = np.unique(with_it, return_index=True)[1]
            self._orders.append((_Counts(with_it, weights), _Counts(before, weights), _Counts(before[kinds], np.ones(len(kinds)))))
        gains, is_word = self._word_evidence(vocabulary.words[:_WORDS])
        # What a word of the language itself gains, on average.
        self.usual = float(gains @ vocabulary.counts[:_WORDS] / max(1, vocabulary.counts[:_WORDS][is_word].sum()))

    def _word_evidence(self, words: Strings) -> tuple[Array, Array]:
        owners, contexts, grams = _grams(*string_buffers(fold(words)), self._classes)
        probabilities = [np.full(len(owners), 1e-4)]
        for (seen, total, kinds), before, with_it in zip(self._orders, contexts, grams, strict=True):
            new = 2 * kinds[before] + 1e-9
            probabilities.append((seen[with_it] + new * probabilities[-1]) / (total[before] + new))
        # A letter that the language hardly uses is foreign, whatever stands before it.
        gains = np.where(probabilities[1] < 2e-6, -2, np.log(probabilities[-1] / probabilities[1]))
        letters = np.bincount(owners, minlength=len(words))
        return np.clip(np.bincount(owners, gains, len(words)), -6, 6), letters > 0

    def fit(self, tokens: Tokens, ignore: Array) -> tuple[Floats, Array]:
        """For each text, the log odds that its words are this language's, and how many words were weighed."""
        numbers, firsts = number_distinct(tokens.hashes)
        gains, is_word = self._word_evidence(tokens.words(firsts))
        counted, texts = is_word[numbers] & ~ignore, len(tokens.offsets) - 1
        owners = np.repeat(np.arange(texts), np.diff(tokens.offsets))[counted]
        return np.bincount(owners, gains[numbers[counted]], texts).astype(np.float32), np.bincount(owners, minlength=texts)
