import unicodedata

import numpy as np
import pyarrow as pa
import pytest

from cosalign import InputError, Model
from support import parallel


def test_encode_in_python(model, mapped_model):
    loaded = Model.load(model)
    text = "Où est l'été à 서울 ?"
    spellings = [text, unicodedata.normalize("NFD", text), text.replace(" ", "\u00a0"), text.upper()]
    found = loaded.encode([*spellings, "", None, " "], lang="French")
    assert found.dtype == np.float32 and found.shape == (7, 128) and not found[4:].any()
    np.testing.assert_allclose(found[:4], found[[0] * 4] / np.linalg.norm(found[0]), atol=1e-6)
    assert not Model.load(mapped_model).encode(["unknown words"], "fr").any()
    many = [fr for fr, _ in parallel(5000)]
    np.testing.assert_array_equal(loaded.encode(many, "fr", threads=2), loaded.encode(pa.array(many), "fr", threads=1))
    assert loaded.encode([], "fr").shape == (0, 128) and loaded.score([], [], ("fr", "en")).shape == (0,)
    for texts, lang in (("one string", "fr"), ([1], "fr"), (["a"], "de")):
        with pytest.raises(InputError):
            loaded.encode(texts, lang)
