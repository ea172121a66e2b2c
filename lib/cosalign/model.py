"""A model: a tokeniser, word vectors, a pooling and a map for each language."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa

from cosalign.core.embed.embedding import CACHE_BYTES, Embedded, Embedder, TableEmbedder
from cosalign.core.embed.length import add_lengths
from cosalign.core.embed.maps import Map
from cosalign.core.embed.pooling import Pooling, make_unit
from cosalign.core.embed.tables import LearnedTable, PretrainedTable, Table
from cosalign.core.match.calibration import Calibration
from cosalign.core.match.evidence import Side, evidence
from cosalign.core.runtime.arrays import Floats, Strings, bounded_spans, make_strings, one_chunk, string_buffers
from cosalign.core.runtime.hashing import number_distinct
from cosalign.core.runtime.threads import Team, team
from cosalign.core.text.tokens import TOKENIZER_VERSION, Tokenizer
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.store.blobs import Blob, arrays_under, commit_blobs, load_blobs
from cosalign.formats.store.manifest import MANIFEST, Manifest, read_manifest, signature_of
from cosalign.formats.store.output import writing
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.transformer import TransformerEmbedder

# A chunk's tokens and vectors stay in the processor's cache from one stage to the next.
_CHUNK_ROWS = 2048
_CHUNK_BYTES = 1 << 19


class Encoder:
    """All that a model can do, for the rest of the package. Users get the small `Model` around it."""

    def __init__(self, manifest: Manifest, blobs: Mapping[str, Blob]) -> None:
        self.manifest = manifest
        self.blobs = dict(blobs)
        self.settings = manifest["settings"]
        self.langs: tuple[str, ...] = tuple(self.settings["langs"])
        self.pooling = Pooling(tuple(self.settings["gains"]), self.settings["pooling"] == "mean")
        self.tokenizer = Tokenizer(blobs["tokenizer"].array)
        self._groups = {group: arrays_under(group, blobs) for group in {name.partition(".")[0] for name in blobs}}
        self._made: dict[str, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type[Encoder], tuple[Manifest, dict[str, Blob]]]:
        return Encoder, (self.manifest, self.blobs)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | Location) -> Encoder:
        folder = Location.of(path)
        manifest = read_manifest(folder, "model")
        try:
            if manifest["settings"]["tokenizer"] > TOKENIZER_VERSION:
                raise InputError(f"{folder}: its tokeniser is newer than this cosalign's; upgrade it")
            encoder = cls(manifest, load_blobs(folder, manifest))
            whole = manifest["signature"] == encoder.signature
        except (KeyError, TypeError, AttributeError):
            whole = False
        if not whole:
            raise InputError(f"{folder / MANIFEST}: damaged or edited: it does not match its signature")
        return encoder

    def extended(self, blobs: Mapping[str, Blob], **fields: Any) -> Encoder:
        other = Encoder(self.manifest | fields, self.blobs | dict(blobs))
        other._made = self._made
        other.manifest["signature"] = other.signature
        return other

    @property
    def signature(self) -> str:
        return signature_of([self.settings, {name: blob.digest for name, blob in self.blobs.items()}])

    @property
    def dim(self) -> int:
        matrix = self.map(self.langs[0]).matrix
        return int(self.settings["widths"][0] * self.pooling.coefficients if matrix is None else matrix.shape[1])

    @property
    def _word_width(self) -> int:
        """How much of the shared space single words are compared in: under the paper's recipe, the pivot's own."""
        return min(self.dim, int(self.settings["widths"][self.langs.index(self.settings["pivot"])]))

    def language(self, label: str) -> str:
        found = languages.choose(label, self.langs)
        if found is None:
            raise InputError(f"unknown language {label!r}: the model has {', '.join(self.langs)}")
        return found

    def _arrays(self, kind: str, lang: str) -> dict[str, Any]:
        # By position, since a label may not be fit for a file name.
        return self._groups.get(f"{kind}{self.langs.index(lang)}", {})

    def table(self, lang: str) -> Table:
        if self.settings["words"] == "learned":
            return LearnedTable(self.blobs["table.keys"].array, self.blobs["table.rows"].array, self.tokenizer.classes)
        shortest, longest = self.settings["ngrams"][self.langs.index(lang)]
        return PretrainedTable(self._arrays("table", lang), (shortest, longest), self.settings["recipe"] == "paper")

    def embedder(self, lang: str) -> Embedder:
        kind = self.settings["words"]
        name = f"words in {lang}" if kind == "pretrained" else "words"
        with self._lock:
            if name in self._made:
                pass
            elif kind == "transformer":
                self._made[name] = TransformerEmbedder(self.settings[kind], arrays_under(kind, self.blobs))
            else:
                share = len(self.langs) if kind == "pretrained" else 1
                self._made[name] = TableEmbedder(self.tokenizer, self.table(lang), CACHE_BYTES // share)
            embedder: Embedder = self._made[name]
        return embedder

    def map(self, lang: str) -> Map:
        return Map(**self._arrays("map", lang))

    def vocabulary(self, lang: str) -> Vocabulary:
        arrays = self._arrays("vocabulary", lang)
        return Vocabulary(make_strings(arrays["words"], arrays["word_offsets"]), arrays["counts"])

    def threads(self, asked: int | None) -> int | None:
        """A transformer has threads of its own."""
        return 1 if self.settings["words"] == "transformer" else asked

    def _finish(self, words: Embedded, lang: str, out: Floats | None = None) -> Floats:
        own = self.map(lang)
        usual = self._arrays("length", lang)
        if usual:
            out = words.pool(self.pooling, out)
            add_lengths(out, words.log_lengths() - usual["offset"][0])
            return out
        if own.matrix is None:
            return words.pool(self.pooling, out, unit=True)
        out = own.apply(words.pool(self.pooling, unit=own.shift is not None), out)
        make_unit(out)
        return out

    def pool(self, texts: Strings, lang: str) -> Floats:
        """What the language's map is applied to."""
        pooled = [self.embedder(lang).embed(texts[span]).pool(self.pooling, unit=True) for span in chunks(texts)]
        return np.concatenate(pooled)

    def encode(self, texts: Strings | Sequence[Any], lang: str, threads: int | None = 1) -> Floats:
        embedder = self.embedder(lang)
        out = np.empty((len(texts), self.dim), np.float32)

        def fill(start: int) -> None:
            # Python strings are converted here, so that one thread does it while the others are in kernels.
            strings = as_strings(texts[start : start + _CHUNK_ROWS])
            rows = out[start : start + _CHUNK_ROWS]
            for span in chunks(strings):
                self._finish(embedder.embed(strings[span]), lang, rows[span])

        with team(self.threads(threads)) if len(texts) > _CHUNK_ROWS else nullcontext(Team(None, 1)) as workers:
            workers.map(fill, range(0, len(texts), _CHUNK_ROWS))
        return out

    def _side(self, texts: Strings, lang: str) -> Side:
        embedder = self.embedder(lang)
        own = self.map(lang)
        tokens = self.tokenizer.scan(texts)
        words = embedder.resolve(tokens) if isinstance(embedder, TableEmbedder) else embedder.embed(texts)
        vectors = self._finish(words, lang)
        if own.matrix is not None:
            # The map's first block takes a word to the shared space, as it would a sentence of that one word.
            rows = np.append(0, words.rows)
            numbers, firsts = number_distinct(rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))
            mapped = words.vectors[rows[firsts]] @ own.matrix[: embedder.width, : self._word_width]
            words = Embedded(mapped, numbers[1:], words.offsets)
        return Side(tokens, words, vectors, self._arrays("reference", lang)["vectors"])

    def evidence(self, first: Strings, second: Strings, langs: Sequence[str], threads: int | None = 1) -> Floats:
        def measure(span: slice) -> Floats:
            sides = self._side(first[span], langs[0]), self._side(second[span], langs[1])
            features = evidence(*sides, self.tokenizer.classes)
            features[~(sides[0].vectors.any(axis=1) & sides[1].vectors.any(axis=1))] = np.nan
            return features

        import scipy.linalg  # noqa: F401 - the kernels' BLAS, which must be loaded before its threads can be limited

        with team(self.threads(threads)) as workers:
            return np.concatenate(workers.map(measure, list(chunks(first, second)) or [slice(0, 0)]))

    def check_scoring(self) -> None:
        if "calibration" not in self._groups:
            raise InputError("the model cannot score: too few pairs were held out when it was fitted; fit on more text")

    def score(self, first: Strings, second: Strings, langs: Sequence[str], threads: int | None = 1) -> Floats:
        # Calibration saw the pivot on the right.
        order = sorted(
            range(2), key=lambda side: (langs[side] == self.settings["pivot"], self.langs.index(langs[side]))
        )
        texts = [(first, second)[side] for side in order]
        langs = [langs[side] for side in order]
        arrays = self._arrays("calibration", langs[0]) if langs[1] == self.settings["pivot"] else {}
        arrays = arrays or self._groups.get("calibration", {})
        self.check_scoring()
        return np.nan_to_num(Calibration.of(arrays).probability(self.evidence(texts[0], texts[1], langs, threads)))


def chunks(*columns: Strings) -> Iterator[slice]:
    return bounded_spans(np.sum([string_buffers(texts)[1] for texts in columns], axis=0), _CHUNK_ROWS, _CHUNK_BYTES)


def as_strings(texts: Any) -> Strings:
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return one_chunk(texts) if texts.type in (pa.string(), pa.large_string()) else as_strings(texts.to_pylist())
    try:
        return pa.array(texts, pa.large_string(), from_pandas=True)
    except UnicodeEncodeError:
        return as_strings([text.encode(errors="replace").decode() if isinstance(text, str) else text for text in texts])
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"texts must be strings or None: {error}") from None


def _listed(texts: Iterable[str | None]) -> Any:
    if isinstance(texts, str | bytes):
        raise InputError("texts must be a list of strings, not one string")
    return texts if isinstance(texts, list | tuple | pa.Array | pa.ChunkedArray) else list(texts)


class Model:
    """Encodes and scores text in the languages that it was fitted on. One instance can serve many threads."""

    def __init__(self, encoder: Encoder, path: str | None = None) -> None:
        """Not for users: get a model from `Model.load` or `cosalign.spark.fit`."""
        self._encoder = encoder
        self._path = path

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        return cls(Encoder.load(path), Location.of(path).uri)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        with writing(Location.of(path), overwrite) as output:
            commit_blobs(output, self._encoder.manifest, self._encoder.blobs)
        self._path = output.folder.uri

    @property
    def langs(self) -> tuple[str, ...]:
        return self._encoder.langs

    @property
    def dim(self) -> int:
        return self._encoder.dim

    @property
    def signature(self) -> str:
        """Vectors are comparable only if their models' signatures are equal."""
        return self._encoder.signature

    def __repr__(self) -> str:
        return f"Model(langs={self.langs}, dim={self.dim}, signature={self.signature!r})"

    def encode(self, texts: Iterable[str | None], lang: str, *, threads: int | None = None) -> Floats:
        """float32 (n, dim), with rows of unit length; zero for a text with no usable token."""
        return self._encoder.encode(_listed(texts), self._encoder.language(lang), threads)

    def score(
        self,
        sources: Iterable[str | None],
        targets: Iterable[str | None],
        langs: Sequence[str],
        *,
        threads: int | None = None,
    ) -> Floats:
        """float32 (n,): the probability that each pair's sides are translations; 0 if one has no usable token."""
        first = as_strings(_listed(sources))
        second = as_strings(_listed(targets))
        if len(first) != len(second):
            raise InputError(f"{len(first):,} sources but {len(second):,} targets")
        if isinstance(langs, str) or len(langs) != 2:
            raise InputError('langs must name two languages, as in ("fr", "en")')
        return self._encoder.score(first, second, [self._encoder.language(lang) for lang in langs], threads)
