import pytest

from support import fails, rejected_of, rows_of, run


@pytest.fixture
def put(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def ingest(tmp_path):
    def read(*words, langs=("fr", "en")):
        report = run("ingest", *words, "--out", tmp_path / "out", "--overwrite")
        rows = rows_of(tmp_path / "out")
        rejected = rejected_of(tmp_path / "out")
        assert report["rows_in"] == len(rows) + len(rejected)
        return list(zip(*(rows[lang] for lang in langs), strict=True)), rejected

    return read


@pytest.fixture
def refused(tmp_path):
    def refuse(*words):
        message = fails("ingest", *words, "--out", tmp_path / "new/out")
        assert not (tmp_path / "new").exists()
        return message

    return refuse
