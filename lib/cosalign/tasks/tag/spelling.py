"""What a tagger of one language sees of a word and of its neighbours: their spelling, and perhaps their atoms."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from cosalign.tasks.tag.features import Features, Featuriser, Roles, word_shape
from cosalign.tasks.tag.splitting import plain_form

_ENDINGS = (1, 2, 3, 4, 5)  # in letters; on Czech, beginnings did harm
_EDGE = Roles(before={"first": 1.0}, itself={}, after={"last": 1.0})


@lru_cache(1 << 16)
def _roles(form: str) -> Roles:
    word = re.sub(r"\d", "0", plain_form(form))
    shape = word_shape(form)
    itself = ["bias", f"word {word}", f"length {min(len(word), 6)}", *shape]
    itself += [f"end {word[-size:]}" for size in _ENDINGS if size < len(word)]
    if "-" in word:
        itself.append("hyphen")
    beside = (f"word {word}", shape[0])
    before = {f"<{name}": 1.0 for name in beside}
    after = {f">{name}": 1.0 for name in beside}
    return Roles(before, dict.fromkeys(itself, 1.0), after)


class SpellingFeaturiser:
    def __init__(self, atoms: Featuriser | None = None) -> None:
        self._atoms = atoms

    def learn(self, sentences: Sequence[Sequence[str]]) -> None:
        if self._atoms:
            self._atoms.learn(sentences)

    def __call__(self, forms: Sequence[str], spelled: bool = True) -> list[Features]:
        roles = [_EDGE, *map(_roles, forms), _EDGE]
        features = [roles[n].before | roles[n + 1].itself | roles[n + 2].after for n in range(len(forms))]
        # A capital says little at the start of a sentence.
        if "title" in features[0]:
            features[0]["first title"] = features[0].pop("title")
        if self._atoms:
            return [coded | own for own, coded in zip(features, self._atoms(forms, spelled=False), strict=True)]
        return features
