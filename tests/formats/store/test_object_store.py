"""The storage module against a local S3-compatible server."""

import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pyarrow.parquet as pq
import pytest

from cosalign import CosalignError
from cosalign.formats.store import lock
from cosalign.formats.store.output import writing
from cosalign.formats.store.storage import Location
from support import fails, parallel, rows_of, run, write_tsv


@pytest.fixture(scope="module")
def bucket():
    boto3 = pytest.importorskip("boto3")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server, pytest.MonkeyPatch.context() as patch:
        settings = {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
        for name, value in (settings | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}).items():
            patch.setenv(f"AWS_{name}", value)
        patch.setenv("NO_PROXY", "127.0.0.1")
        try:
            for _ in range(300):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            boto3.client("s3").create_bucket(Bucket="corpora")
            yield Location("s3://corpora")
        finally:
            server.terminate()


def test_inputs_models_and_outputs_by_uri(bucket, corpus, tmp_path):
    Location.of(corpus).copy_to(bucket / "in/date=1/a b.tsv")
    run("fit", "s3a://corpora/in", "--out", bucket / "model", "--dim", 32, "--epochs", 1)
    encode = ("encode", bucket / "in", "--model", bucket / "model", "--out", bucket / "out", "--incremental")
    assert run(*encode, "--partitions", 2)["rows_stored"] == 2000
    Location.of(write_tsv(tmp_path / "b.tsv", parallel(7))).copy_to(bucket / "in/date=2/b.tsv")
    assert run(*encode)["inputs"] == {"done": 1, "unchanged": 1, "removed": 0}
    (bucket / "in/date=1/a b.tsv").delete_file()
    run(*encode, "--allow-removal")
    *others, name = (bucket / "out").files()
    run("encode", f"file://{tmp_path}/b.tsv", "--model", bucket / "model", "--out", f"file://{tmp_path}/out")
    stored = pq.read_table((bucket / "out" / name).open_native())
    assert others == ["_manifest.json"] and stored["date"].to_pylist() == ["2"] * 7
    np.testing.assert_allclose(stored["fr_vector"].to_pylist(), np.stack(rows_of(tmp_path / "out")["fr_vector"]))
    assert "no file matches" in fails("info", bucket / "in/*/*.csv")


def test_a_live_lease_excludes_and_a_dead_one_lapses(bucket, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 3.0)
    with writing(bucket / "locked"), pytest.raises(CosalignError, match="another run"), writing(bucket / "locked"):
        pass
    (bucket / "locked/_lock-dead").create().close()
    with writing(bucket / "locked"):
        assert "_lock-dead" not in (bucket / "locked").children()
