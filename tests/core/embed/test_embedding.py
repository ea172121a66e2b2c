import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from cosalign import Model
from cosalign.core.embed.embedding import TableEmbedder
from cosalign.core.embed.pooling import Pooling
from cosalign.core.text.tokens import Tokenizer
from cosalign.model.loading import load_model
from support import parallel


def pooled(embedder, texts):
    return embedder.embed(texts, Tokenizer().scan(texts)).pool(Pooling.dct(2))


def test_a_cache_that_overflows_under_threads_changes_nothing(model):
    words = load_model(model).encoder.sources[0]
    texts = pa.array([fr for fr, _ in parallel(400, seed=3)])
    tiny = TableEmbedder(words.table("fr"), cache_bytes=64 * 40)
    with ThreadPoolExecutor(4) as executor:
        vectors = list(executor.map(lambda start: pooled(tiny, texts[start : start + 5]), range(0, 400, 5)))
    np.testing.assert_array_equal(np.concatenate(vectors), pooled(words.embedder("fr"), texts))


def test_a_full_cache_stays_bounded_and_leaves_earlier_results_valid(model):
    table = load_model(model).encoder.sources[0].table("fr")
    tiny = TableEmbedder(table, cache_bytes=table.width * 50)
    # Some batches have more words than the cache has rows, and runs of characters have no vector but take room.
    batches = [[f"mot{n}" for n in range(start, start + size)] for start, size in enumerate([30, 30, 200, 1, 49] * 3)]
    batches += [[chr(0x4E00 + n) + chr(0x4E00 + m) for m in range(10)] for n in range(30)]
    scanned = [Tokenizer().scan(pa.array(batch)) for batch in batches]
    resolved = list(map(tiny.resolve, scanned))
    for tokens, words in zip(scanned, resolved, strict=True):
        vectors = words.vectors[words.rows] * words.scales[words.rows, None]
        np.testing.assert_array_equal(vectors, table.lookup(tokens.words()))
    assert len(resolved[-1].vectors) == 51
    assert resolved[-1].vectors is not resolved[-20].vectors


def test_scores_do_not_depend_on_what_the_cache_holds(model, monkeypatch):
    french, english = zip(*parallel(300, seed=4), strict=True)
    expected = Model.load(model).score(french, english, ("fr", "en"))
    monkeypatch.setattr(TableEmbedder.__init__, "__defaults__", (64 * 4 * 40,))
    loaded = Model.load(model)
    scores = [loaded.score([one], [other], ("fr", "en"))[0] for one, other in zip(french, english, strict=True)]
    np.testing.assert_allclose(scores, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_children_forked_while_another_thread_encodes_get_the_same_vectors(model):
    def texts(number):
        return [f"mot{number}x{n} mot{number + 1}x{n}" for n in range(600)]

    loaded = Model.load(model)
    reference = Model.load(model)
    reference.encode(texts(0), "fr", threads=2)
    done = threading.Event()
    latest = 0

    def encode_new_words():
        nonlocal latest
        while not done.is_set():
            latest += 1
            loaded.encode(texts(latest), "fr", threads=2)

    def child_status():
        if not (child := os.fork()):
            try:
                signal.alarm(60)
                vectors = [one.encode(texts(latest), "fr", threads=2) for one in (loaded, reference)]
                os._exit(int(not np.array_equal(*vectors)))
            finally:
                os._exit(2)
        return os.waitpid(child, 0)[1]

    with ThreadPoolExecutor(1) as executor:
        encoding = executor.submit(encode_new_words)
        try:
            statuses = [child_status() for _ in range(8)]
        finally:
            done.set()
    encoding.result()
    assert statuses == [0] * 8
    assert latest > 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_another_thread_holds_the_cache_can_encode(model):
    loaded = Model.load(model)
    loaded.encode(["un mot"], "fr")
    held = threading.Event()
    done = threading.Event()

    def hold():
        with loaded._fitted.encoder.sources[0].embedder("fr")._lock:
            held.set()
            done.wait()

    threading.Thread(target=hold).start()
    held.wait()
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(int(not loaded.encode(["des mots nouveaux"], "fr").any()))
    done.set()
    assert os.waitpid(child, 0)[1] == 0
