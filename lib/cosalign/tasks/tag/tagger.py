"""A CRF tagger over words' atoms, which tags any language that is coded against the same ones."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pycrfsuite

from cosalign.errors import InputError
from cosalign.formats.store.blobs import Blob, load_blobs, stage_blobs
from cosalign.formats.store.commit import Draft
from cosalign.formats.store.manifest import new_manifest, read_manifest
from cosalign.formats.store.storage import Location
from cosalign.tasks.sparse.codes import Codes
from cosalign.tasks.tag.features import Featuriser, TaggerSettings


class _Opened(threading.local):
    """CRFsuite's own tagger can be neither pickled nor shared between threads."""

    def __init__(self, tagger: Tagger) -> None:
        self.content = tagger.crf.array.tobytes()  # CRFsuite keeps no reference of its own
        self.crf = pycrfsuite.Tagger()
        self.crf.open_inmemory(self.content)
        self.featuriser = Featuriser(tagger.codes, tagger.lang, tagger.settings)


@dataclass(frozen=True)
class Tagger:
    settings: TaggerSettings
    tags: Mapping[str, int]  # with how often it saw each
    crf: Blob
    codes: Codes
    lang: str  # of the text that it is to tag

    def __reduce__(self) -> tuple[Any, ...]:
        return Tagger, (self.settings, self.tags, self.crf, self.codes, self.lang)

    @classmethod
    def load(cls, path: str, codes_path: str | None, lang: str) -> Tagger:
        folder = Location.of(path)
        manifest = read_manifest(folder, "tagger")
        blobs = load_blobs(folder, manifest, verify=True)
        crf = blobs.pop("crf")
        codes = Codes.load(codes_path) if codes_path else Codes.open(manifest["codes"], blobs)
        if codes.atoms_signature != manifest["signature"]:
            raise InputError(
                f"{codes_path}: has other atoms than the tagger was trained on; extend its codes by `sparse code`"
            )
        return cls(TaggerSettings(**manifest["settings"]), manifest["tags"], crf, codes, codes.language(lang))

    def stage(self, staging: Location, sentences: int) -> Draft:
        """With its own copy of the codes' arrays, a tagger works wherever it is taken."""
        manifest = new_manifest(
            "tagger",
            settings=asdict(self.settings),
            signature=self.codes.atoms_signature,
            sentences=sentences,
            words=sum(self.tags.values()),
            tags=self.tags,
            codes=self.codes.manifest,
        )
        return stage_blobs(staging, manifest, {**self.codes.blobs, "crf": self.crf})

    @cached_property
    def _opened(self) -> _Opened:
        return _Opened(self)

    def tag(self, sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        """A tag for each form of each sentence."""
        opened = self._opened
        opened.featuriser.learn(sentences)
        spelled = self.lang == self.settings.lang
        return [opened.crf.tag(opened.featuriser(forms, spelled)) if forms else [] for forms in sentences]
