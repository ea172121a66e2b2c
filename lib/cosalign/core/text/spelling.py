"""Is a text in a given language? A character model of that language's vocabulary says how likely its spelling is."""

from __future__ import annotations

import numpy as np

from cosalign.core.runtime.arrays import Array, Strings, string_buffers
from cosalign.core.runtime.hashing import BASIS, SortedKeys, absorb, finish, number_distinct
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.characters import SIGN, decode
from cosalign.core.text.folding import fold
from cosalign.core.text.tokens import Tokenizer, Tokens
from cosalign.core.text.vocabulary import Vocabulary

_ORDER = 4
_LONGEST = 24
SPELLED_WORDS = 60_000
# In nats: the most that one word can weigh, and how much doubt proves a text foreign.
_MOST = 6.0
_PROOF = 8.0
_SHARE_OF_USUAL = 0.4


@kernel
def _grams(data: Array, bounds: Array, classes: Array) -> tuple[Array, Array, Array]:
    """For each letter and word end: its word, and by order, hashes of the letters before it, without and with it."""
    most = min(bounds[-1] - bounds[0], _LONGEST * len(bounds)) + len(bounds)
    owners = np.empty(most, np.int64)
    contexts = np.empty((_ORDER, most), np.uint64)
    grams = np.empty((_ORDER, most), np.uint64)
    codes = np.zeros(_ORDER + _LONGEST + 1, np.int64)
    count = 0
    for word in range(len(bounds) - 1):
        i = bounds[word]
        end = _ORDER
        while i < bounds[word + 1] and end < _ORDER + _LONGEST:
            codes[end], size = decode(data, i, bounds[word + 1])
            i = i + size
            end = end + 1
        if end == _ORDER or classes[codes[_ORDER]] == SIGN or 48 <= codes[_ORDER] <= 57:
            continue
        codes[end] = 0
        for at in range(_ORDER, end + 1):
            state = BASIS
            for order in range(_ORDER):
                contexts[order, count] = finish(state)
                grams[order, count] = finish(absorb(finish(state), codes[at]))
                state = absorb(state, codes[at - order - 1] + 1)
            owners[count] = word
            count += 1
    return owners[:count], contexts[:, :count], grams[:, :count]


class _Counts:
    def __init__(self, keys: Array, weights: Array) -> None:
        distinct, numbers = np.unique(keys, return_inverse=True)
        self._index = SortedKeys(distinct)
        self._totals = np.append(np.bincount(numbers, weights), 0)

    def __getitem__(self, keys: Array) -> Array:
        return np.asarray(self._totals[self._index.find(np.ascontiguousarray(keys))])


class Spelling:
    """Interpolated character n-grams (Witten and Bell), against the same letters in any order."""

    def __init__(self, vocabulary: Vocabulary, tokenizer: Tokenizer) -> None:
        self._classes = tokenizer.classes
        owners, contexts, grams = _grams(*string_buffers(fold(vocabulary.words[:SPELLED_WORDS])), self._classes)
        weights = vocabulary.counts[owners].astype(np.float64)
        self._orders = []
        for before, with_it in zip(contexts, grams, strict=True):
            kinds = np.unique(with_it, return_index=True)[1]
            self._orders.append(
                (_Counts(with_it, weights), _Counts(before, weights), _Counts(before[kinds], np.ones(len(kinds))))
            )
        # The rarest letters, 3% of all, are as likely to come from foreign words as from the language's own.
        letters = np.sort(np.bincount(np.unique(grams[0], return_inverse=True)[1], weights, minlength=1))
        self._rare = max(
            1e-4, letters[np.searchsorted(np.cumsum(letters), 0.03 * letters.sum())] / max(1, letters.sum())
        )
        common = vocabulary.counts[:SPELLED_WORDS]
        _, gains, is_word = self.weigh(vocabulary.words[:SPELLED_WORDS])
        self.usual = float(gains @ common / max(1, common[is_word].sum()))

    def weigh(self, words: Strings) -> tuple[Array, Array, Array]:
        """Each word's log probability, its gain over its letters in any order, and whether it has letters."""
        owners, contexts, grams = _grams(*string_buffers(fold(words)), self._classes)
        probabilities = [np.full(len(owners), 1e-4)]
        for (seen, total, kinds), before, with_it in zip(self._orders, contexts, grams, strict=True):
            new = 2 * kinds[before] + 1e-9
            probabilities.append((seen[with_it] + new * probabilities[-1]) / (total[before] + new))
        logs = np.bincount(owners, np.log(probabilities[-1]), len(words))
        chance = np.bincount(owners, np.log(np.maximum(probabilities[1], self._rare)), len(words))
        return logs, np.clip(logs - chance, -_MOST, _MOST), np.bincount(owners, minlength=len(words)) > 0


def is_foreign(tokens: Tokens, ignored: Array, own: Spelling, other: Spelling) -> Array:
    """Which texts are spelled much less like `own` than its words usually are, or more like `other`."""
    numbers, firsts = number_distinct(tokens.hashes)
    words = tokens.words(firsts)
    texts = len(tokens.offsets) - 1
    logs, gains, is_word = own.weigh(words)
    counted = is_word[numbers] & ~ignored
    owners = np.repeat(np.arange(texts), np.diff(tokens.offsets))[counted]
    doubts = _SHARE_OF_USUAL * own.usual - gains, np.clip(other.weigh(words)[0] - logs, -_MOST, _MOST)
    unlike, like_other = (np.bincount(owners, doubt[numbers[counted]], texts) for doubt in doubts)
    return np.asarray((unlike > _PROOF) | (like_other > _PROOF))
