"""A CRF tagger: over atoms, for any language that is coded against them; or over spellings, for one language."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import pycrfsuite

from cosalign.core.runtime.arrays import Strings
from cosalign.errors import InputError
from cosalign.formats import languages
from cosalign.formats.store.blobs import Blob, Blobs, load_blobs, stage_blobs
from cosalign.formats.store.commit import Draft
from cosalign.formats.store.manifest import new_manifest, read_manifest
from cosalign.formats.store.storage import Location
from cosalign.tasks.sparse.codes import Codes
from cosalign.tasks.tag.features import PROJECTED, Featuriser, TaggerSettings
from cosalign.tasks.tag.spelling import SpellingFeaturiser
from cosalign.tasks.tag.splitting import split_words


def featuriser_of(codes: Codes | None, lang: str, settings: TaggerSettings) -> Featuriser | SpellingFeaturiser:
    atoms = Featuriser(codes, lang, settings) if codes else None
    return atoms if atoms and settings.recipe != PROJECTED else SpellingFeaturiser(atoms)


class _Opened(threading.local):
    """CRFsuite's own tagger can be neither pickled nor shared between threads."""

    def __init__(self, tagger: Tagger) -> None:
        self.content = tagger.crf.array.tobytes()  # CRFsuite keeps no reference of its own
        self.crf = pycrfsuite.Tagger()
        self.crf.open_inmemory(self.content)
        self.featuriser = featuriser_of(tagger.codes, tagger.lang, tagger.settings)


@dataclass(frozen=True)
class Tagger:
    settings: TaggerSettings
    tags: Mapping[str, int]  # with how often it saw each
    crf: Blob
    codes: Codes | None  # a projected tagger needs none
    lang: str  # of the text that it is to tag

    def __reduce__(self) -> tuple[Any, ...]:
        return Tagger, (self.settings, self.tags, self.crf, self.codes, self.lang)

    @classmethod
    def load(cls, path: str, codes_path: str | None, lang: str) -> Tagger:
        folder = Location.of(path)
        manifest = read_manifest(folder, "tagger")
        blobs = load_blobs(folder, manifest, verify=True)
        crf = blobs.pop("crf")
        settings = TaggerSettings(**manifest["settings"])
        if settings.recipe == PROJECTED and not languages.choose(lang, [settings.lang]):
            raise InputError(f"unknown language {lang!r}: {path} was projected to {settings.lang}, and tags no other")
        if manifest["codes"] is None:
            if codes_path:
                raise InputError(f"{path}: was trained without codes, so it takes no --codes")
            return cls(settings, manifest["tags"], crf, None, settings.lang)
        codes = Codes.load(codes_path) if codes_path else Codes.open(manifest["codes"], blobs)
        if codes.atoms_signature != manifest["signature"]:
            raise InputError(
                f"{codes_path}: has other atoms than the tagger was trained on; extend its codes by `sparse code`"
            )
        return cls(settings, manifest["tags"], crf, codes, codes.language(lang))

    @property
    def blobs(self) -> Blobs:
        return {**(self.codes.blobs if self.codes else {}), "crf": self.crf}

    def stage(self, staging: Location, sentences: int) -> Draft:
        """With its own copy of the codes' arrays, a tagger works wherever it is taken."""
        manifest = new_manifest(
            "tagger",
            settings=asdict(self.settings),
            signature=self.codes.atoms_signature if self.codes else None,
            sentences=sentences,
            words=sum(self.tags.values()),
            tags=self.tags,
            codes=self.codes.manifest if self.codes else None,
        )
        return stage_blobs(staging, manifest, self.blobs)

    @cached_property
    def _opened(self) -> _Opened:
        return _Opened(self)

    def forms_of(self, texts: Strings) -> list[list[str]]:
        """Each text's words, as this tagger takes them."""
        if self.codes is None or self.settings.recipe == PROJECTED:
            return split_words(texts, self.settings.clitics)
        tokens = self.codes.tokenizer.scan(texts).without_runs()
        words = tokens.words().to_pylist()
        return [words[start:stop] for start, stop in pairwise(tokens.offsets.tolist())]

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        """A tag for each form of each sentence."""
        opened = self._opened
        opened.featuriser.learn(sentences)
        spelled = self.lang == self.settings.lang
        return [opened.crf.tag(opened.featuriser(forms, spelled)) if forms else [] for forms in sentences]
