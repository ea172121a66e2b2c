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
    tiny = TableEmbedder(words.table("fr"), cache_bytes=64 * 4 * 40)
    with ThreadPoolExecutor(4) as executor:
        vectors = list(executor.map(lambda start: pooled(tiny, texts[start : start + 5]), range(0, 400, 5)))
    np.testing.assert_array_equal(np.concatenate(vectors), pooled(words.embedder("fr"), texts))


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
