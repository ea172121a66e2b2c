"""Making sparse codes: prepare and map each language's vectors, learn atoms on the pivot's, and code all words."""

from __future__ import annotations

import logging
import math
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosalign.core.embed.pooling import empty_rows
from cosalign.core.runtime.arrays import Array, Floats, Strings, spans
from cosalign.core.runtime.hashing import combine, hash_strings
from cosalign.core.runtime.threads import team
from cosalign.core.sparse import lasso
from cosalign.core.sparse.dictionary import learn_atoms, penalty_for
from cosalign.core.text.characters import class_runs, fold
from cosalign.core.text.vocabulary import Vocabulary
from cosalign.core.train.seeding import FREQUENT, Seeds, fit_word_map, translation_accuracy
from cosalign.core.train.training import Pairs
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.corpus.parquet import TableWriter
from cosalign.formats.store.blobs import Blob, prefixed, word_blobs
from cosalign.formats.store.manifest import new_manifest
from cosalign.formats.store.storage import Location
from cosalign.formats.vectors.table import StoredTable
from cosalign.formats.vectors.wordlist import read_word_pairs
from cosalign.model import Encoder
from cosalign.tasks import progress
from cosalign.tasks.codes import CODE_COLUMNS, Codes, Lexicon, code_rows
from cosalign.tasks.running import Runner, Shared

log = logging.getLogger(__name__)

ATOMS_A_WORD = 3
# The default recipe centres on, and learns atoms from, only the commonest words. Their vectors are the reliable ones,
# and atoms that lie near them carry over to other languages far better.
_COMMON = 3000
PAPER_PENALTY = 0.1
_MOST_WORDS = 200_000
_CHUNK = 4096
_TASK_WORDS = 1 << 17
_FOLDS = 10


@dataclass(frozen=True)
class Seeding:
    files: Mapping[str, str] = field(default_factory=dict)  # by language; "" for all of them
    refine: int | None = None
    encoding: str | None = None


def empty_codes(langs: Sequence[str], pivot: str | None, recipe: str, preprocess: str, mapping: str) -> Codes:
    chosen = languages.choose(pivot or "en", langs)
    if pivot and not chosen:
        raise InputError(f"unknown language {pivot!r} for --pivot: there are {', '.join(langs)}")
    settings = {
        "langs": [],
        "pivot": chosen or langs[-1],
        "recipe": recipe,
        "preprocess": preprocess,
        "mapping": mapping,
    }
    return Codes(new_manifest("codes", settings=settings, lexicons=[]), {"tokenizer": Blob.of(class_runs())})


def _with(codes: Codes, blobs: Mapping[str, Blob], **settings: Any) -> Codes:
    return Codes(codes.manifest | {"settings": codes.settings | settings}, codes.blobs | dict(blobs))


def _leading_vectors(codes: Codes, lang: str, least: int = 0) -> Floats:
    lexicon = codes.lexicon(lang)
    most = _MOST_WORDS if codes.settings["recipe"] == "paper" else max(_COMMON, least)
    return np.concatenate([lexicon.listed(span) for span in spans(min(len(lexicon.words), most), _CHUNK)])


def _add(codes: Codes, lang: str, entry: dict[str, Any], blobs: Mapping[str, Blob]) -> Codes:
    if languages.choose(lang, codes.langs) == lang:
        raise InputError(f"the codes already have {lang!r}")
    number = len(codes.langs)
    codes = _with(codes, blobs, langs=[*codes.langs, lang])
    codes.manifest["lexicons"] = [*codes.manifest["lexicons"], entry]
    if codes.settings["preprocess"] in ("center", "both"):
        centre = _leading_vectors(codes, lang).mean(axis=0, dtype=np.float64)
        codes = _with(codes, {f"lexicon{number}.centre": Blob.of(centre.astype(np.float32))})
    return codes


def add_table(codes: Codes, lang: str, table: StoredTable, limit: int | None) -> Codes:
    name = f"table{len(codes.langs)}"
    return _add(
        codes, lang, {"table": name, "ngrams": table.manifest["ngrams"], "limit": limit}, prefixed(name, table.blobs)
    )


def add_model(codes: Codes, encoder: Encoder, limit: int | None) -> Codes:
    codes = _with(codes, {"tokenizer": encoder.blobs["tokenizer"]})
    for number, lang in enumerate(encoder.langs):
        if encoder.settings["words"] == "pretrained":
            blobs = {
                name.partition(".")[2]: blob
                for name, blob in encoder.blobs.items()
                if name.startswith(f"table{number}.")
            }
            codes = add_table(codes, lang, StoredTable({"ngrams": encoder.settings["ngrams"][number]}, blobs), limit)
            continue
        spelled = encoder.vocabulary(lang)
        folded = Vocabulary.merge([replace(spelled, words=fold(spelled.words))])
        # The row of a word met once or twice is mostly noise; such words are still coded on demand.
        words = folded.words.filter(encoder.table(lang).lists(folded.words))
        blobs = {name: encoder.blobs[name] for name in ("table.keys", "table.rows")}
        blobs |= prefixed(f"lexicon{number}", word_blobs(words if len(words) else folded.words))
        codes = _add(codes, lang, {"table": "table", "ngrams": None, "limit": limit}, blobs)
    return codes


def word_pair_keys(left: Strings, right: Strings) -> Array:
    return combine(hash_strings(fold(left)), hash_strings(fold(right)))


def _seed_pairs(
    langs: tuple[str, str], own: Lexicon, pivot: Lexicon, seeding: Seeding, single: bool
) -> tuple[Pairs, str]:
    path = seeding.files.get(languages.choose(langs[0], list(seeding.files)) or "", "identical")
    if path != "identical":
        return read_word_pairs(path, langs, (own.table.lists, pivot.table.lists), single, seeding.encoding), path
    words = own.words[:_MOST_WORDS]
    same = words.filter(np.isin(hash_strings(words), hash_strings(pivot.words[:_MOST_WORDS])))
    return Pairs(same, same), path


def map_language(codes: Codes, lang: str, seeding: Seeding) -> Codes:
    """Fit the language's map into the pivot's space, and judge it on seeds that a trial fit did not see."""
    settings = codes.settings
    number = codes.langs.index(lang)
    own = codes.lexicon(lang)
    pivot = codes.lexicon(settings["pivot"])
    paper = settings["recipe"] == "paper"
    shared = codes.manifest["lexicons"][number]["ngrams"] is None
    kind = "orthogonal" if settings["mapping"] == "shared" and not shared else settings["mapping"]
    if kind in ("none", "shared") and own.table.width != pivot.table.width:
        raise InputError(
            f"{lang} has vectors of {own.table.width} values and the pivot of {pivot.table.width}, so a map is needed"
        )
    if kind == "shared" and not seeding.files:
        return codes
    pairs, origin = _seed_pairs((lang, settings["pivot"]), own, pivot, seeding, single=paper)
    seeds = Seeds(own.vectors(pairs.left), pivot.vectors(pairs.right), hash_strings(fold(pairs.left)))
    usable = ~empty_rows(seeds.left) & ~empty_rows(seeds.right) & (pc.binary_length(pairs.right).to_numpy() > 0)
    seeds = seeds.where(usable)
    report = {"seeds": Location.of(origin).name, "pairs_given": len(pairs), "pairs_used": int(usable.sum())}
    maps = kind in ("linear", "orthogonal")
    if maps and not usable.any():
        raise InputError(
            f"{lang}: none of the {len(pairs):,} seed pairs ({origin}) has both words in the tables; give --seed-words"
        )
    rounds = (0 if paper else 5) if seeding.refine is None else seeding.refine
    held = seeds.words % np.uint64(_FOLDS) == 0
    frequent = [lexicon.listed(slice(0, min(len(lexicon.words), 3 * FREQUENT))) for lexicon in (own, pivot)]
    blobs = {}
    with team() as workers:
        fit = partial(fit_word_map, kind, own=frequent[0], pivot=frequent[1], team=workers)
        trial = fit(seeds.where(~held), rounds=rounds) if maps else own.map
        if held.any() and not held.all():
            report["held_out_words"] = len(set(seeds.words[held]))
            report["held_out_p1"] = accuracy = translation_accuracy(
                trial, seeds.where(held), frequent[0], frequent[1], workers
            )
            if maps and accuracy < 20:
                log.warning(
                    "%s: only %.0f%% of held-out seeds translate right; the map is poor, so give better --seed-words",
                    lang,
                    accuracy,
                )
        if maps:
            blobs["matrix"] = Blob.of(np.asarray(fit(seeds, rounds=rounds).matrix))
            blobs["seeds"] = Blob.of(np.unique(word_pair_keys(pairs.left, pairs.right)[usable]))
            if usable.sum() < own.table.width:
                log.warning("%s: only %d seed pairs for a map of %d dimensions", lang, usable.sum(), own.table.width)
    codes = _with(codes, prefixed(f"lexicon{number}", blobs))
    codes.manifest["maps"] = codes.manifest.get("maps", {}) | {lang: report}
    return codes


def add_atoms(codes: Codes, count: int, penalty: float | None, iterations: int, seed: int) -> Codes:
    vectors = _leading_vectors(codes, codes.settings["pivot"], 3 * count)
    vectors = vectors[~empty_rows(vectors)]
    start = None
    if len(vectors) < 2:
        raise InputError(f"{codes.settings['pivot']}: too few words to learn atoms from")
    log.info("learning %d atoms from %s words", count, f"{len(vectors):,}")
    if penalty is None and codes.settings["recipe"] == "default":
        # How many atoms a penalty leaves depends on the atoms, so it is settled on a rough dictionary.
        some = vectors[:: max(1, len(vectors) // 2000)]
        penalty = 0.15 * float(np.linalg.norm(vectors, axis=1).mean())
        start = learn_atoms(vectors, count, penalty, max(1, iterations // 10), seed)
        penalty = penalty_for(some, start, min(ATOMS_A_WORD, vectors.shape[1] / 2, count / 4))
    penalty = penalty or PAPER_PENALTY
    return _with(
        codes, {"atoms": Blob.of(learn_atoms(vectors, count, penalty, iterations, seed, start))}, penalty=penalty
    )


def _code_span(shared: Shared[Codes], engine: str, staging: Location, job: tuple[str, int, int]) -> tuple[str, int]:
    codes = shared()
    (lang, start, stop) = job
    lexicon = codes.lexicon(lang)
    name = uuid.uuid4().hex
    used = 0
    writer = TableWriter(staging / name, CODE_COLUMNS)
    for at in range(start, stop, _CHUNK):
        span = slice(at, min(stop, at + _CHUNK))
        coded = codes.code(lexicon.listed(span), engine)
        writer.write(code_rows(lang, lexicon.words[span], coded))
        used += coded.nnz
        progress.advance(span.stop - span.start)
    writer.close()
    return name, used


def code_languages(
    codes: Codes, langs: Sequence[str], runner: Runner, staging: Location, engine: str, partitions: int | None
) -> dict[str, str]:
    """Stage every word's code, and note the counts in the manifest. Returns the files' final and staged names."""
    sizes = {lang: len(codes.lexicon(lang).words) for lang in langs}
    total = sum(sizes.values())
    most = (
        math.ceil(total / partitions) if partitions else min(_TASK_WORDS, max(_CHUNK, math.ceil(total / runner.cores)))
    )
    most += -most % lasso.BLOCK
    jobs = [(lang, span.start, span.stop) for lang in langs for span in spans(sizes[lang], most)]
    with progress.stage("coding", total):
        done = runner.map(partial(_code_span, runner.share(codes), engine, staging), jobs)
    for lang, size in sizes.items():
        used = sum(count for job, (_, count) in zip(jobs, done, strict=True) if job[0] == lang)
        codes.manifest["coded"] = codes.manifest.get("coded", {}) | {
            lang: {"words": size, "atoms_a_word": round(used / size, 2)}
        }
        if used < size / 2:
            log.warning("%s: most words have no atom; lower the --penalty", lang)
    return {
        f"codes/part-{codes.langs.index(lang):03}-{start:09}.parquet": name
        for (lang, start, _), (name, _) in zip(jobs, done, strict=True)
    }


def overlap(codes: Codes, lang: str, path: str, encoding: str | None) -> dict[str, Any]:
    """Shared atoms over the language's atoms (precision) and over the pivot's (recall), on pairs that were no seeds."""
    langs = lang, codes.settings["pivot"]
    lexicons = [codes.lexicon(own) for own in langs]
    pairs = read_word_pairs(path, langs, [lexicon.table.lists for lexicon in lexicons], single=True, encoding=encoding)
    x = lexicons[0].vectors(pairs.left)
    y = lexicons[1].vectors(pairs.right)
    seeds = codes.blobs.get(f"lexicon{codes.langs.index(lang)}.seeds")
    known = ~empty_rows(x) & ~empty_rows(y)
    seen = known & np.isin(word_pair_keys(pairs.left, pairs.right), seeds.array if seeds else [])
    if not (used := known & ~seen).any():
        raise InputError(
            f"{path}: of {len(pairs):,} {lang} pairs, {seen.sum():,} were seeds and the rest are not in the tables"
        )
    own = codes.code(x[used])
    other = codes.code(y[used])
    shared = own.multiply(other).nnz
    return {
        "lang": lang,
        "pairs_given": len(pairs),
        "pairs_used": int(used.sum()),
        "seeds_left_out": int(seen.sum()),
        "coverage": round(100 * float(known.mean()), 2),
        "precision": shared / max(1, own.nnz),
        "recall": shared / max(1, other.nnz),
        "f": 2 * shared / max(1, own.nnz + other.nnz),
    }


def word_atoms(codes: Codes, lang: str, word: str) -> dict[int, float]:
    vector = codes.lexicon(lang).vectors(pa.array([word]))
    if not vector.any():
        raise InputError(f"{word!r} has no vector in {lang}")
    coded = codes.code(vector)
    return {int(coded.indices[at]): float(coded.data[at]) for at in np.argsort(-coded.data)}
