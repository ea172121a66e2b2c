"""A word's features (itself and its character n-grams), and the fixed vector that a feature has before training."""

from __future__ import annotations

import math
import unicodedata
from typing import Any

import numpy as np

from cosalign.core.runtime.arrays import Array, Strings, Utf8
from cosalign.core.runtime.hashing import BASIS, absorb, finish, hash_strings
from cosalign.core.runtime.jit import inlined, kernel
from cosalign.core.runtime.simd import add_signs
from cosalign.core.text.characters import IDEOGRAPH, decode
from cosalign.core.text.folding import Rewriter

# N-grams come from this many characters of a word, so that a long run of letters costs no more than a word.
LONGEST = 40
SIZES = (3, 4, 5)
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
def _add_ngrams(codes: Array, length: int, size: int, keys: Array, count: int) -> int:
    """Called with a constant `size`, so that its loop is unrolled. Returns the new count of keys."""
    ngrams = length - size + 1 if size < length else 0
    for first in range(ngrams):
        state = absorb(BASIS, _EDGE + size)
        for j in range(size):
            state = absorb(state, codes[np.uint64(first + j)])
        keys[np.uint64(count + first)] = finish(state)
    return count + ngrams


@kernel
def _features(wholes: Array, data: Array, bounds: Array, classes: Array) -> tuple[Array, Array, Array]:
    most = 0
    for i in range(len(wholes)):
        most += 1 + len(SIZES) * (min(bounds[i + 1] - bounds[i], LONGEST) + 2)
    keys = np.empty(most, np.uint64)
    offsets = np.zeros(len(wholes) + 1, np.int64)
    optional = np.zeros(len(wholes), np.bool_)
    codes = np.empty(LONGEST + 2, np.int64)
    count = 0
    for word in range(len(wholes)):
        keys[count] = wholes[word]
        count += 1
        codes[0] = _EDGE
        length = 1
        unspaced = 0
        i = bounds[word]
        stop = bounds[word + 1]
        while i < stop and length <= LONGEST:
            code, size = decode(data, i, stop)
            codes[length] = code
            unspaced += classes[code] >= IDEOGRAPH
            length += 1
            i += size
        codes[length] = _EDGE
        length += 1
        optional[word] = unspaced > 1
        if not unspaced:
            count = _add_ngrams(codes, length, SIZES[0], keys, count)
            count = _add_ngrams(codes, length, SIZES[1], keys, count)
            count = _add_ngrams(codes, length, SIZES[2], keys, count)
        offsets[word + 1] = count
    return keys[:count], offsets, optional


def features(words: Strings | Utf8, classes: Array) -> tuple[Array, Array, Array]:
    """Feature hashes of folded words, their offsets, and which words are runs of unspaced characters.

    Such a run is a guess at a word: it counts only if training met it.
    """
    return _features(hash_strings(words), *skeletons.utf8(words), classes)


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
