"""Looking at the start of an input before a long job, for signs that it does not suit the model."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from cosalign.core.runtime.hashing import hash_strings
from cosalign.errors import InputError
from cosalign.formats.corpus.records import Batch, Source
from cosalign.formats.corpus.splits import Split
from cosalign.model import Encoder
from cosalign.tasks.sampling import pair_keys

log = logging.getLogger(__name__)
_LOOKED_AT = 3


def _first_batches(sources: Sequence[Source]) -> list[tuple[Source, Batch]]:
    pairs = [source for source in sources[:_LOOKED_AT] if len(source.texts) == 2]
    return [(source, batch) for source in pairs if (batch := next(Split(source).batches(), None)) and len(batch.rows)]


def check_languages(encoder: Encoder, sources: Sequence[Source]) -> None:
    """Refuse a language that the model lacks, and warn of columns that seem to be the other way round."""
    for source in sources:
        try:
            list(map(encoder.language, filter(None, (text.lang for text in source.texts))))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    for source, batch in _first_batches([source for source in sources if all(text.lang for text in source.texts)]):
        langs = [encoder.language(text.lang or "") for text in source.texts]
        common = [hash_strings(encoder.vocabulary(lang).words[:1000]) for lang in langs]
        tokens = [encoder.tokenizer.scan(batch.text(text)[:500]).hashes for text in source.texts]
        shares = np.array([[np.isin(own, words).sum() / max(1, len(own)) for words in common] for own in tokens])
        if shares[0, 1] > 1.3 * shares[0, 0] and shares[1, 0] > 1.3 * shares[1, 1]:
            log.warning(
                "%s: the text read as %s looks like %s, and the reverse; are the columns swapped?", source, *langs
            )


def warn_if_trained_on(encoder: Encoder, sources: Sequence[Source]) -> None:
    """A model keeps the least keys of its training pairs; among keys as small, a fresh corpus has few of them."""
    known = encoder.blobs["fingerprints"].array
    for source, batch in _first_batches(sources) if encoder.settings["words"] == "learned" else ():
        keys = pair_keys(*(encoder.tokenizer.keys(batch.text(text)) for text in source.texts))
        seen = np.isin(keys[keys <= known[-1]], known)
        if seen.sum() >= 3 and seen.mean() > 0.03:
            log.warning(
                "%s: the model was fitted on about %.0f%% of these pairs, and scores those too high, wrong ones "
                "as well; `cosalign filter` without --model avoids this",
                *(source, 100 * seen.mean()),
            )
