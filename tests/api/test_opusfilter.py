import json
import shutil

import numpy as np
import pytest

from cosalign import Model
from support import parallel

opusfilter = pytest.importorskip("opusfilter.opusfilter", reason="needs the opusfilter extra")

GOOD = parallel(100, 1)
PAIRS = [*GOOD, *((fr, en) for (fr, _), (_, en) in zip(GOOD[:20], GOOD[50:], strict=False)), ("", "x")]


def run_steps(folder, *steps, **settings):
    for side, lang in enumerate(("fr", "en")):
        (folder / f"in.{lang}").write_text("".join(f"{pair[side]}\n" for pair in PAIRS))
    ours = {"CosalignFilter": {"model": "model", "languages": ["fr", "en"]} | settings, "module": "cosalign.opusfilter"}
    configured = [
        {"type": kind, "parameters": {"inputs": ["in.fr", "in.en"], "filters": [dict(ours)], **parameters}}
        for kind, parameters in steps
    ]
    opusfilter.OpusFilter({"common": {"output_directory": str(folder)}, "steps": configured}).execute_steps()


def test_opusfilter_scores_and_filters_in_batches(tmp_path, model, monkeypatch):
    shutil.copytree(model, tmp_path / "model")
    expected = Model.load(model).score(*zip(*PAIRS, strict=True), ("fr", "en"))
    calls = []
    score = Model.score
    monkeypatch.setattr(Model, "score", lambda *given, **named: calls.append(len(given[1])) or score(*given, **named))
    run_steps(
        tmp_path,
        ("score", {"output": "scores.jsonl"}),
        ("filter", {"outputs": ["kept.fr", "kept.en"]}),
        ("filter", {"outputs": ["dropped.fr", "dropped.en"], "filterfalse": True}),
        threshold=0.6,
    )
    scores = [json.loads(line)["CosalignFilter"] for line in (tmp_path / "scores.jsonl").read_text().splitlines()]
    np.testing.assert_allclose(scores, expected, atol=1e-6)
    english = np.array([en for _, en in PAIRS])
    assert (tmp_path / "kept.en").read_text().splitlines() == english[expected >= 0.6].tolist()
    assert (tmp_path / "dropped.en").read_text().splitlines() == english[expected < 0.6].tolist()
    assert 90 < (expected >= 0.6).sum() < 103 and calls == [len(PAIRS)] * 3


def test_a_language_that_the_model_lacks_is_a_fault_of_the_configuration(tmp_path, model):
    with pytest.raises(opusfilter.ConfigurationError, match="unknown language 'de'"):
        run_steps(tmp_path, ("score", {"output": "scores.jsonl"}), model=str(model), languages=["de", "en"])
