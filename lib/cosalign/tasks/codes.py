"""Sparse codes as stored: the atoms, and for each language the way from a word to the vector that is coded."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.core.embed.maps import Map
from cosalign.core.embed.pooling import empty_rows, make_unit
from cosalign.core.embed.tables import LearnedTable, PretrainedTable
from cosalign.core.runtime.arrays import Array, Floats, Strings, make_strings, spans
from cosalign.core.runtime.threads import team
from cosalign.core.sparse.dictionary import SpamsCoder
from cosalign.core.sparse.lasso import BLOCK, NativeCoder
from cosalign.core.text.characters import expand_runs
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.export import stored_rows
from cosalign.formats.store.blobs import Blob, arrays_under, load_blobs
from cosalign.formats.store.manifest import Manifest, read_manifest, signature_of
from cosalign.formats.store.storage import Location

CODE_COLUMNS = pa.schema(
    {"lang": pa.string(), "word": pa.string(), "atoms": pa.list_(pa.int32()), "weights": pa.list_(pa.float32())}
)


@dataclass(frozen=True)
class Lexicon:
    """One language's words, commonest first, and their vectors."""

    table: LearnedTable | PretrainedTable
    words: Strings
    unit: bool
    centre: Floats | None
    map: Map

    def prepared(self, vectors: Floats) -> Floats:
        """A word with no vector stays zero, and so gets no atom. Blocks round alike in any partitioning."""
        vectors = np.array(vectors, np.float32)
        if self.unit:
            make_unit(vectors)
        if self.centre is not None:
            vectors[~empty_rows(vectors)] -= self.centre
        if self.map.matrix is None:
            return vectors
        out = np.empty((len(vectors), self.map.matrix.shape[1]), np.float32)
        with team(None if len(vectors) > BLOCK else 1) as workers:
            workers.map(lambda span: self.map.apply(vectors[span], out[span]), spans(len(vectors), BLOCK))
        return out

    def vectors(self, words: Strings) -> Floats:
        return self.prepared(self.table.lookup(words))

    def listed(self, span: slice) -> Floats:
        own = self.table
        return self.prepared(own.vectors[span]) if isinstance(own, PretrainedTable) else self.vectors(self.words[span])


class Codes:
    def __init__(self, manifest: Manifest, blobs: Mapping[str, Blob]) -> None:
        self.manifest = manifest
        self.blobs = dict(blobs)
        self.settings = manifest["settings"]
        self.langs: list[str] = self.settings["langs"]

    def __reduce__(self) -> tuple[type[Codes], tuple[Manifest, dict[str, Blob]]]:
        return Codes, (self.manifest, self.blobs)

    @classmethod
    def load(cls, path: str | Location) -> Codes:
        manifest = read_manifest(Location.of(path), "codes")
        return cls(manifest, load_blobs(Location.of(path), manifest))

    @property
    def atoms_signature(self) -> str:
        """Equal for all codes that one tagger can read."""
        return signature_of([self.blobs["atoms"].digest, self.settings["penalty"], self.settings["preprocess"]])

    def language(self, label: str) -> str:
        found = languages.choose(label, self.langs)
        if found is None:
            raise InputError(
                f"unknown language {label!r}: the codes have {', '.join(self.langs)}; `sparse code` adds one"
            )
        return found

    def lexicon(self, lang: str) -> Lexicon:
        number = self.langs.index(lang)
        entry = self.manifest["lexicons"][number]
        own = arrays_under(f"lexicon{number}", self.blobs)
        arrays = arrays_under(entry["table"], self.blobs)
        table: LearnedTable | PretrainedTable
        if entry["ngrams"] is None:
            table = LearnedTable(arrays["keys"], arrays["rows"], expand_runs(self.blobs["tokenizer"].array))
            words = make_strings(own["words"], own["word_offsets"])
        else:
            table = PretrainedTable(arrays, (entry["ngrams"][0], entry["ngrams"][1]))
            words = table.words
        unit = self.settings["preprocess"] in ("unit", "both")
        return Lexicon(table, words[: entry["limit"]], unit, own.get("centre"), Map(own.get("matrix")))

    @cached_property
    def _native(self) -> NativeCoder:
        return NativeCoder(self.blobs["atoms"].array)

    def code(self, vectors: Floats, engine: str = "native") -> Any:
        coder = self._native if engine == "native" else SpamsCoder(self.blobs["atoms"].array)
        return coder.code(vectors, self.settings["penalty"])


def code_rows(lang: str, words: Strings, coded: Any) -> pa.Table:
    lists = (pa.ListArray.from_arrays(coded.indptr.astype(np.int32), values) for values in (coded.indices, coded.data))
    return pa.table([pa.repeat(lang, len(words)), words, *lists], names=CODE_COLUMNS.names).cast(CODE_COLUMNS)


def code_files(manifest: Manifest) -> list[str]:
    return [name for name in manifest["files"] if name.startswith("codes/")]


def strongest_words(folder: Location, codes: Codes, atoms: Array, top: int) -> dict[int, dict[str, list[str]]]:
    found: dict[int, dict[str, list[tuple[float, str]]]] = {
        atom: {lang: [] for lang in codes.langs} for atom in atoms.tolist()
    }
    for rows in stored_rows(folder, codes.manifest, "codes"):
        used = rows["atoms"].flatten().to_numpy()
        weights = rows["weights"].flatten().to_numpy()
        owners = rows["atoms"].value_parent_indices().to_numpy()
        for atom, by_lang in found.items():
            places = np.flatnonzero(used == atom)
            for at in places[np.argsort(-weights[places])[:top]]:
                by_lang[rows["lang"][owners[at]].as_py()].append((-weights[at], rows["word"][owners[at]].as_py()))
    return {
        atom: {lang: [word for _, word in sorted(own)[:top]] for lang, own in by.items()} for atom, by in found.items()
    }
