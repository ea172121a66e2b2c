"""Is a text in the language that it should be?

The language's own words vouch for most texts, and that works for any language. Only the rest are shown to CLD2, which
tells close relatives apart. Where a corpus has rows in stray languages (`strays.py`), their words accuse too.
"""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.embed.embedding import TableEmbedder
from cosalign.core.embed.table import Entries, Table
from cosalign.core.runtime.arrays import Array, Strings, holds, make_strings, one_chunk
from cosalign.core.runtime.hashing import SortedKeys, hash_strings
from cosalign.core.runtime.jit import kernel
from cosalign.core.text.characters import UNSPACED_RUN
from cosalign.core.text.detector import language_family, language_shares
from cosalign.core.text.folding import fold
from cosalign.core.text.tokens import Tokens
from cosalign.core.text.vocabulary import Vocabulary

KNOWN_WORDS = 100_000
# The columns of what is known of a word, and of their sums over a text.
_WORDS, _UNKNOWN, _LIKE_UNRELATED, _LIKE_OTHER, _LIKE_STRAYS, _OTHER_SCRIPT, _TELLING = range(7)
_COLUMNS = 7
_COMMON = 150  # words, which make up much of any text in the language and little of any other
_MOST = 5.0  # in nats, that one word can weigh
PROOF = 8.0  # nats: odds of 3,000 to 1, since words are not independent
HINT = 3.0  # nats that suffice where CLD2 agrees
_FEW_UNKNOWN = 3.5  # words, up to which CLD2 must stand by its verdict when it is told what to expect
_RARE_SCRIPT = 0.15  # of the words: less than this is names, commands and quotations
_LONGEST = 1000  # characters that CLD2 is shown


def is_mostly_other(shares: Mapping[str, int], family: str) -> bool:
    """A text may quote much in another language."""
    return bool(shares) and shares.get(family, 0) < 20


@kernel
def _blanked(data: Array, spans: tuple[Array, Array, Array], is_copied: Array, rows: Array) -> tuple[Array, Array]:
    starts, stops, offsets = spans
    out = np.empty(len(data), np.uint8)
    bounds = np.zeros(len(rows) + 1, np.int64)
    for n, row in enumerate(rows):
        first = starts[offsets[row]] if offsets[row] < offsets[row + 1] else 0
        size = stops[offsets[row + 1] - 1] - first if offsets[row] < offsets[row + 1] else 0
        bounds[n + 1] = bounds[n] + size
        for i in range(size):
            out[bounds[n] + i] = data[first + i]
        for token in range(offsets[row], offsets[row + 1]):
            for i in range(starts[token], stops[token] if is_copied[token] else 0):
                out[bounds[n] + i - first] = 32
    return out, bounds


def uncopied_texts(tokens: Tokens, is_copied: Array, rows: Array) -> list[str]:
    """These texts for CLD2, without the words that the other side has too: names say nothing of the language."""
    blanked = _blanked(tokens.data, (tokens.starts, tokens.stops, tokens.offsets), is_copied, rows)
    texts = make_strings(*blanked).cast(pa.large_binary()).to_pylist()
    return [text.decode(errors="replace")[:_LONGEST] for text in texts]


def stray_odds(counts: Array, expected: Array) -> Array:
    """A word's log odds of a stray language, from its count in that text, and its count if the text were not stray."""
    return np.asarray(np.clip(np.log((counts + 0.5) / (expected + 0.5)), -_MOST, _MOST))


def _initials(words: Strings) -> tuple[list[str], Array]:
    """The distinct ones, and each word's. Arrow takes longer to compile a pattern of Unicode's classes."""
    initials = one_chunk(pc.utf8_slice_codeunits(words, 0, 1)).dictionary_encode()
    return initials.dictionary.to_pylist(), initials.indices.to_numpy()


def _starts_with(words: Strings, *tests: Callable[[str], bool]) -> list[Array]:
    initials, numbers = _initials(words)
    return [np.array(list(map(test, initials)), np.bool_)[numbers] for test in tests]


def are_words(tokens: Strings) -> Array:
    is_word, may_be_run = _starts_with(tokens, str.isalpha, lambda letter: letter.isalpha() and letter >= "ก")
    if may_be_run.any():  # Thai is the first of the unspaced scripts
        is_word[may_be_run] = ~holds(tokens.filter(may_be_run), UNSPACED_RUN)
    return is_word


@cache
def _script(letter: str) -> str:
    """Unicode's name for a letter starts with its script's. Japanese has three, which count as one."""
    script = unicodedata.name(letter[:1] or " ", "CJK").partition(" ")[0]
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA", "IDEOGRAPHIC")) else script


def _scripts(words: Strings) -> tuple[list[str], Array]:
    """Some scripts, and which of them each word starts in."""
    initials, numbers = _initials(words)
    return list(map(_script, initials)), numbers


class LanguageWords:
    def __init__(self, vocabulary: Vocabulary, code: str | None) -> None:
        """`code` is the language's in ISO 639, if it has one."""
        vocabulary = vocabulary.head(KNOWN_WORDS)
        words = vocabulary.take(np.flatnonzero(are_words(vocabulary.words))).folded()
        hashes = hash_strings(words.words)
        order = np.argsort(hashes)
        self._index = SortedKeys(hashes[order])
        self._ranks = np.append(order, len(order))
        total = max(1, words.counts.sum())
        self.total = total
        self._counts = np.append(words.counts, 0)
        # In other text, more words are new than were seen only once here.
        self.new_share = min(0.8, 0.15 + 1.5 * float((words.counts == 1).sum() / total))
        self._common_share = max(0.05, float(words.counts[:_COMMON].sum() / total) * (1 - self.new_share))
        names, numbers = _scripts(words.words)
        by_script: Counter[str] = Counter()
        for name, count in zip(names, np.bincount(numbers, words.counts).tolist(), strict=True):
            by_script[name] += count
        self._scripts = {name for name, count in by_script.items() if count >= _RARE_SCRIPT * total}
        # A language may be written in a script or spelling that CLD2 has not seen it in.
        guesses = language_shares(" ".join(words.words[: 2 * _COMMON].to_pylist())[:_LONGEST])
        self.family = language_family(code) if code and language_family(code) in guesses else None
        self.taken_for = set(guesses)

    def ranks(self, folded: Strings) -> Array:
        return np.asarray(self._ranks[self._index.find(hash_strings(folded))])

    def is_new(self, ranks: Array) -> Array:
        return np.asarray(ranks == self._ranks[-1])

    def is_in_other_script(self, folded: Strings) -> Array:
        names, numbers = _scripts(folded)
        return np.asarray(np.array([name not in self._scripts for name in names], np.bool_)[numbers])

    def counts(self, ranks: Array) -> Array:
        return np.asarray(self._counts[ranks])

    def log_shares(self, ranks: Array) -> Array:
        return np.asarray(np.log(np.maximum(self._counts[ranks], 0.3) / self.total))

    def unrelated_odds(self, ranks: Array) -> Array:
        """The log odds of an unrelated language, in which 4% of the words happen to be common here and 11% known."""
        known_share = max(0.11, 1 - self.new_share - self._common_share)
        doubts = np.where(ranks < _COMMON, math.log(0.04 / self._common_share), math.log(0.11 / known_share))
        return np.where(self.is_new(ranks), math.log(0.85 / self.new_share), doubts)


class _WordFacts(Table):
    """As a table, so that each distinct word is looked at once."""

    width = _COLUMNS

    def __init__(self, own: LanguageWords, other: LanguageWords, strays: LanguageWords | None) -> None:
        self._own = own
        self._other = other
        self._strays = strays

    def lists(self, words: Strings) -> Array:
        return ~self._own.is_new(self._own.ranks(fold(words)))

    def entries(self, words: Strings) -> Entries:
        folded = fold(words)
        ranks = self._own.ranks(folded)
        other_ranks = self._other.ranks(folded)
        is_new = self._own.is_new(ranks)
        # A new word with a capital is most likely a name.
        is_capital, has_case = _starts_with(words, str.isupper, lambda letter: letter.isupper() or letter.islower())
        weights = np.where(is_new & is_capital, 0.3, 1) * are_words(words)
        like_other = np.clip(self._other.log_shares(other_ranks) - self._own.log_shares(ranks), -_MOST, _MOST)
        facts = np.zeros((len(words), _COLUMNS), np.float32)
        facts[:, _WORDS] = weights
        facts[:, _UNKNOWN] = weights * is_new
        facts[:, _LIKE_UNRELATED] = weights * self._own.unrelated_odds(ranks)
        facts[:, _LIKE_OTHER] = weights * np.where(
            self._other.is_new(other_ranks), np.minimum(like_other, 0), like_other
        )
        facts[:, _OTHER_SCRIPT] = weights * self._own.is_in_other_script(folded)
        is_initial = has_case & (pc.utf8_length(words).to_numpy() == 1) & (ranks >= _COMMON)
        facts[:, _TELLING] = weights * ~is_new * ~is_initial
        if self._strays:
            expected = self._own.counts(ranks) * self._strays.total / self._own.total
            odds = stray_odds(self._strays.counts(self._strays.ranks(folded)), expected)
            facts[:, _LIKE_STRAYS] = odds * are_words(words)
        return Entries.of(facts)


@kernel
def _sums(facts: Array, rows: Array, offsets: Array, is_copied: Array) -> Array:
    """For each text, over the words that were not copied."""
    sums = np.zeros((len(offsets) - 1, _COLUMNS), np.float32)
    for text in range(len(sums)):
        for token in range(offsets[text], offsets[text + 1]):
            for column in range(0 if is_copied[token] else _COLUMNS):
                sums[text, column] += facts[rows[token], column]
    return sums


class Verdicts(NamedTuple):
    """Masks of texts. Words that the other side has too do not count."""

    is_foreign: Array
    is_unknown: Array  # it has words, names apart, but none that is known
    is_vouched_for: Array  # by a known word that is more than an initial


class LanguageTest:
    """For one side of pairs. `other` is the other side's language, and `strays` are any that the corpus mixes in."""

    def __init__(self, own: LanguageWords, other: LanguageWords, strays: LanguageWords | None = None) -> None:
        self._own = own
        self._facts = TableEmbedder(_WordFacts(own, other, strays))

    def _is_another(self, text: str, sums: Array) -> bool:
        shares = language_shares(text)
        family = self._own.family
        if not shares or (not family and sums[_OTHER_SCRIPT] > sums[_WORDS] / 2):
            return bool(sums[_LIKE_UNRELATED] > PROOF or sums[_OTHER_SCRIPT] > sums[_WORDS] / 2)
        if family:
            if not is_mostly_other(shares, family):
                return False
            has_evidence = sums[_LIKE_STRAYS] > HINT or sums[_UNKNOWN] > _FEW_UNKNOWN
            return bool(has_evidence) or is_mostly_other(language_shares(text, family), family)
        # CLD2 lacks the language, and takes it for one of its relatives.
        return bool(sums[_LIKE_UNRELATED] > (PROOF if self._own.taken_for & shares.keys() else 0.6 * PROOF))

    def verdicts(self, tokens: Tokens, is_copied: Array) -> Verdicts:
        facts = self._facts.resolve(tokens)
        sums = _sums(facts.vectors, facts.rows, tokens.offsets, is_copied)
        is_foreign = np.maximum(sums[:, _LIKE_OTHER], sums[:, _LIKE_STRAYS]) > PROOF
        is_suspect = sums[:, _UNKNOWN] >= np.maximum(1.5, self._own.new_share * sums[:, _WORDS])
        is_suspect |= (sums[:, _LIKE_STRAYS] > HINT) | (sums[:, _OTHER_SCRIPT] > sums[:, _WORDS] / 2)
        rows = np.flatnonzero(is_suspect & ~is_foreign)
        is_foreign[rows] = list(map(self._is_another, uncopied_texts(tokens, is_copied, rows), sums[rows]))
        return Verdicts(is_foreign, sums[:, _UNKNOWN] >= np.maximum(1, sums[:, _WORDS]), sums[:, _TELLING] > 0)
