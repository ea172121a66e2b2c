import shutil

import numpy as np
import pyarrow as pa
import pytest

from cosalign import Model
from cosalign.core.text.tokens import Tokenizer
from cosalign.model.loading import load_model
from support import LEXICONS, fails, parallel, rows_of, run

torch = pytest.importorskip("torch", reason="needs the transformers extra")
transformers = pytest.importorskip("transformers", reason="needs the transformers extra")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *LEXICONS["en"], *LEXICONS["fr"]]


@pytest.fixture
def tiny(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    network = transformers.BertModel(
        transformers.BertConfig(vocab_size=len(WORDS), max_position_embeddings=24, **sizes)
    )
    network.save_pretrained(tmp_path / "tiny")
    (tmp_path / "tiny/vocab.txt").write_text("\n".join(WORDS))
    return tmp_path / "tiny", network.eval()


def test_token_states_in_windows_from_a_model_that_holds_its_weights(tmp_path, tiny, corpus, unseen):
    folder, network = tiny
    assert "layers 0" in fails("fit", corpus, "--out", tmp_path / "m", "--transformer", folder, "--layer", 3)
    run("fit", corpus, "--out", tmp_path / "m", "--transformer", folder, "--layer", 1)
    shutil.rmtree(folder)
    words = LEXICONS["en"][:50]
    texts = pa.array([" ".join(words), "", words[0]])
    found = load_model(tmp_path / "m").encoder.sources[0].embedder("en").embed(texts, Tokenizer().scan(texts))
    windows = [[2, *map(WORDS.index, own), 3] for own in (words[:20], words[20:40], words[40:], words[:1])]
    expected = [
        network(torch.tensor([ids]), output_hidden_states=True).hidden_states[1][0, 1:-1].detach() for ids in windows
    ]
    np.testing.assert_allclose(found.vectors[found.rows], torch.cat(expected), atol=1e-5)
    assert found.offsets.tolist() == [0, 50, 50, 51]
    assert run("evaluate", unseen, "--model", tmp_path / "m")["mean_p1"]["cosine"] > 10  # chance is 0.5
    run("encode", unseen, "--model", tmp_path / "m", "--out", tmp_path / "out")
    direct = Model.load(tmp_path / "m").encode([parallel(1, 1)[0][0]], "fr")
    np.testing.assert_allclose(rows_of(tmp_path / "out")["fr_vector"][0], direct[0], atol=1e-4)
