"""A word's features (itself and its character n-grams), and the fixed vector that a feature has before training."""

from __future__ import annotations

import math
import unicodedata
from typing import Any, NamedTuple

import numpy as np

from cosalign.core.embed.length import word_sizes
from cosalign.core.runtime.arrays import Array, Strings, Utf8
from cosalign.core.runtime.hashing import BASIS, absorb, finish, hash_strings
from cosalign.core.runtime.jit import inlined, kernel
from cosalign.core.runtime.simd import add_signs
from cosalign.core.text.characters import IDEOGRAPH, decode
from cosalign.core.text.folding import Rewriter

# N-grams come from this many characters of a word, so that a long run of letters costs no more than a word.
LONGEST = 40
SIZES = (3, 4, 5)
NO_PREFIX = np.uint64(0)
_EDGE = 0x110000

_CYRILLIC = "абвгдеёжзиклмнопрстуфхцчшщъыьэюяіїєґђјљњћџ"
_AS_LATIN = "a,b,v,g,d,e,e,zh,z,i,k,l,m,n,o,p,r,s,t,u,f,h,c,ch,sh,sh,,i,,e,iu,ia,i,i,e,g,d,j,lj,nj,c,dz"
_GREEK = "αβγδεζηθικλμνξοπρστυφχψω"
_GREEK_AS_LATIN = "a,b,g,d,e,z,i,th,i,k,l,m,n,x,o,p,r,s,t,y,f,ch,ps,o"
_SKELETON: dict[int, str] = dict.fromkeys(range(0x300, 0x370), "")
_SKELETON |= zip(map(ord, _CYRILLIC + _GREEK), f"{_AS_LATIN},{_GREEK_AS_LATIN}".split(","), strict=True)
_SKELETON |= zip(map(ord, "łøđı"), "lodi", strict=True)


# Without accents and in Latin letters, so that names and loan words share n-grams across languages.
skeletons = Rewriter(lambda text: unicodedata.normalize("NFD", text).translate(_SKELETON))


@inlined
def _spell(data: Array, bounds: Array, words: Array, classes: Array) -> tuple[Array, Array]:
    """Each word's characters between two edges, and its offset. One with unspaced characters gets only two places."""
    codes = np.empty((LONGEST + 2) * len(words) + SIZES[-1], np.uint32)
    offsets = np.zeros(len(words) + 1, np.int64)
    for number, word in enumerate(words):
        first = offsets[number]
        codes[np.uint64(first)] = _EDGE
        at = first + 1
        is_unspaced = False
        i = bounds[word]
        stop = bounds[word + 1]
        while i < stop and at - first <= LONGEST:
            code, size = decode(data, i, stop)
            codes[np.uint64(at)] = code
            is_unspaced |= classes[np.uint64(code)] >= IDEOGRAPH
            at += 1
            i += size
        codes[np.uint64(at)] = _EDGE
        offsets[number + 1] = first + 2 if is_unspaced else at + 1
    return codes, offsets


@inlined
def _hash_ngrams(codes: Array, size: int, out: Array) -> None:
    """Called with a constant `size`, so that its loop is unrolled."""
    for place in range(len(out)):
        state = absorb(BASIS, _EDGE + size)
        for j in range(size):
            state = absorb(state, codes[np.uint64(place + j)])
        out[place] = finish(state)


@kernel
def ngrams_of(data: Array, bounds: Array, words: Array, classes: Array) -> tuple[Array, Array, Array]:
    """Of these skeletons, in flat arrays: a loop over each word's own n-grams would mostly mispredict its end.

    Returns each word's offset among the places; how many of SIZES start at each place, since an n-gram ends within its
    word and is shorter than it; and their hashes, as (len(SIZES), places). None starts at a word's last two places.
    """
    codes, offsets = _spell(data, bounds, words, classes)
    places = offsets[-1]
    ngrams = np.empty((len(SIZES), places), np.uint64)
    _hash_ngrams(codes, SIZES[0], ngrams[0])
    _hash_ngrams(codes, SIZES[1], ngrams[1])
    _hash_ngrams(codes, SIZES[2], ngrams[2])
    counts = np.full(places, len(SIZES), np.uint8)
    for word in range(len(offsets) - 1):
        first = offsets[word]
        stop = offsets[word + 1]
        for left in range(SIZES[-1] - 1, 0, -1):
            counts[np.uint64(max(first, stop - left))] = max(0, left + 1 - SIZES[0])
        counts[np.uint64(first)] = min(len(SIZES), max(0, stop - first - SIZES[0]))
    return offsets, counts, ngrams


@inlined
def feature_count(places: int) -> int:
    """Of a word with so many places."""
    count = 1
    for size in SIZES:
        count += (places - size + 1) * (size < places)
    return count


class Features(NamedTuple):
    """Word `i` has those from `offsets[i]`: itself, and then its n-grams, the shortest first."""

    keys: Array
    prefixes: Array  # of each n-gram, the key of the one that lacks its last character; or NO_PREFIX
    offsets: Array
    optional: Array  # which words are runs of unspaced characters: guesses, which count only if training met them


@kernel
def _list_features(wholes: Array, places: Array, counts: Array, ngrams: Array) -> tuple[Array, Array, Array]:
    keys = np.empty(len(wholes) + counts.astype(np.int64).sum(), np.uint64)
    prefixes = np.full(len(keys), NO_PREFIX)
    offsets = np.zeros(len(wholes) + 1, np.int64)
    at = 0
    for word in range(len(wholes)):
        keys[at] = wholes[word]
        at += 1
        for size in range(len(SIZES)):
            place = places[word]
            while counts[place] > size:
                keys[at] = ngrams[size, place]
                if size:
                    prefixes[at] = ngrams[size - 1, place]
                at += 1
                place += 1
        offsets[word + 1] = at
    return keys, prefixes, offsets


def features(words: Strings | Utf8, classes: Array) -> Features:
    """Of folded words."""
    data, bounds = skeletons.utf8(words)
    ngrams = ngrams_of(data, bounds, np.arange(len(bounds) - 1), classes)
    return Features(*_list_features(hash_strings(words), *ngrams), optional=word_sizes(words, classes) == 0)


@inlined
def add_initial(out: Array, key: Any, weight: float) -> None:
    """Add the feature's own vector of length `weight`: signs drawn from its hash, so it need not be stored."""
    size = np.float32(weight / math.sqrt(len(out)))
    for block in range(0, len(out), 32):
        bits = np.uint32(finish(key + np.uint64(block + 1) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))
        if block + 32 <= len(out):
            add_signs(out, block, bits, size)
        else:
            for j in range(len(out) - block):
                out[block + j] += size if (bits >> j) & 1 else -size


@kernel
def initial_rows(keys: Array, weights: Array, rows: Array, out: Array) -> None:
    for i in range(len(keys)):
        add_initial(out[rows[i]], keys[i], weights[i])
