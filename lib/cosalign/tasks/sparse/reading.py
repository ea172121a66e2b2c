"""What codes show: the atoms that translations share, and the words that an atom stands for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cosalign.core.embed.pooling import empty_rows
from cosalign.errors import InputError
from cosalign.formats.corpus.export import stored_rows
from cosalign.formats.store.manifest import read_manifest
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.wordlist import read_word_pairs
from cosalign.tasks.sparse.codes import Codes
from cosalign.tasks.sparse.mapping import word_pair_keys


@dataclass(frozen=True)
class Overlap:
    lang: str
    pairs_given: int
    pairs_used: int
    seeds_left_out: int
    coverage: float
    precision: float  # shared atoms over the language's
    recall: float  # over the pivot's
    f: float


@dataclass(frozen=True)
class AtomWords:
    atom: int
    weight: float | None  # in the word that was asked about
    words: Mapping[str, list[str]]  # the strongest in each language


def overlap(codes: Codes, lang: str, path: str, encoding: str | None) -> Overlap:
    """On the pairs of a word list that were no seeds."""
    source = codes.word_list(lang)
    pivot = codes.word_list(codes.settings.pivot)
    listed = [source.table.lists, pivot.table.lists]
    pairs = read_word_pairs(path, (lang, codes.settings.pivot), listed, single=True, encoding=encoding)
    x = source.vectors(pairs.left)
    y = pivot.vectors(pairs.right)
    seeds = codes.blobs.get(f"{codes.group(lang)}.seeds")
    known = ~empty_rows(x) & ~empty_rows(y)
    seen = known & np.isin(word_pair_keys(pairs), seeds.array if seeds else [])
    used = known & ~seen
    if not used.any():
        raise InputError(
            f"{path}: of {len(pairs):,} {lang} pairs, {seen.sum():,} were seeds and the rest are not in the tables"
        )
    source_codes = codes.code(x[used])
    pivot_codes = codes.code(y[used])
    shared = source_codes.multiply(pivot_codes).nnz
    return Overlap(
        lang=lang,
        pairs_given=len(pairs),
        pairs_used=int(used.sum()),
        seeds_left_out=int(seen.sum()),
        coverage=round(100 * float(known.mean()), 2),
        precision=shared / max(1, source_codes.nnz),
        recall=shared / max(1, pivot_codes.nnz),
        f=2 * shared / max(1, source_codes.nnz + pivot_codes.nnz),
    )


def overlaps(path: str, words: str, label: str | None, encoding: str | None) -> list[Overlap]:
    codes = Codes.load(path)
    langs = [lang for lang in ([codes.language(label)] if label else codes.langs) if lang != codes.settings.pivot]
    if not langs:
        raise InputError(f"overlap sets a language beside the pivot, {codes.settings.pivot}; name another")
    return [overlap(codes, lang, words, encoding) for lang in langs]


def _word_atoms(codes: Codes, lang: str, word: str) -> dict[int, float | None]:
    vector = codes.word_list(lang).vectors(pa.array([word]))
    if not vector.any():
        raise InputError(f"{word!r} has no vector in {lang}")
    coded = codes.code(vector)
    return {int(coded.indices[at]): float(coded.data[at]) for at in np.argsort(-coded.data)}


def _strongest_words(folder: Location, langs: Sequence[str], atom: int, top: int) -> dict[str, list[str]]:
    candidates: dict[str, list[tuple[float, str]]] = {lang: [] for lang in langs}
    for rows in stored_rows(folder, read_manifest(folder), "codes"):
        places = np.flatnonzero(rows["atoms"].flatten().to_numpy() == atom)
        weights = rows["weights"].flatten().to_numpy()
        owners = rows["atoms"].value_parent_indices().to_numpy()
        for at in places[np.argsort(-weights[places])[:top]]:
            candidates[rows["lang"][owners[at]].as_py()].append((-weights[at], rows["word"][owners[at]].as_py()))
    return {lang: [word for _, word in sorted(words)[:top]] for lang, words in candidates.items()}


def show_atoms(path: str, word: str | None, label: str | None, atom: int | None, top: int) -> list[AtomWords]:
    """A word's atoms, or one atom."""
    codes = Codes.load(path)
    if word is not None and atom is None:
        weights = _word_atoms(codes, codes.language(label or codes.settings.pivot), word)
    elif word is not None or atom is None:
        raise InputError("give --word or --atom")
    elif atom < len(codes.atoms):
        weights = {atom: None}
    else:
        raise InputError(f"--atom {atom}: the atoms are 0 to {len(codes.atoms) - 1}")
    folder = Location.of(path)
    return [
        AtomWords(atom, weight, _strongest_words(folder, codes.langs, atom, top)) for atom, weight in weights.items()
    ]
