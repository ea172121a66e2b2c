"""Many small files are put together into tasks and batches, and give the rows that each gives alone."""

import gzip
import json
import logging

import pyarrow as pa
import pytest

from cosalign.engine import progress
from cosalign.engine.job import scratch_job
from cosalign.engine.parts import cut
from cosalign.engine.runner import Execution
from cosalign.formats.corpus.inputs import find_sources
from cosalign.formats.corpus.request import Request
from cosalign.formats.corpus.splits import Split
from support import assert_same_rows, fails, parallel, rows_of, run, write_tsv


def as_files(form, rows):
    """By suffix, the files that hold these rows."""
    if form == "aligned":
        return {lang: "".join(f"{row[side]}\n" for row in rows) for side, lang in enumerate(("fr", "en"))}
    if form == "jsonl":
        return {form: "".join(json.dumps({"fr": fr, "en": en}) + "\n" for fr, en in rows)}
    delimiter = {"tsv": "\t", "csv": ",", "swapped": "\t"}[form]
    lines = [delimiter.join(row[::-1] if form == "swapped" else row) for row in [("fr", "en"), *rows]]
    return {form.replace("swapped", "tsv"): "".join(f"{line}\n" for line in lines)}


SAVINGS = (
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.rstrip("\n").encode(),
    lambda text: text.encode("utf-16"),
    lambda text: gzip.compress(text.encode().replace(b"!", b"\xff")),
)


@pytest.fixture
def folder(tmp_path):
    for number in range(60):
        form = ("tsv", "swapped", "jsonl", "csv", "aligned", "tsv")[number // 10]
        rows = [*parallel(2, number), ("", "blank"), ("oh!", "ah"), *parallel(number % 3 + 1, 100 + number)]
        for suffix, text in as_files(form, rows).items():
            if suffix == "tsv" and number % 4 == 0:
                text = f"A title\n{text}"
            file = tmp_path / f"in/day={number:02}/part.{suffix}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(SAVINGS[number % len(SAVINGS)](text))
    return tmp_path / "in"


def test_small_files_read_together_as_they_do_alone(folder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    sources = find_sources([str(folder)], Request(langs=("fr", "en"), least=2))
    with scratch_job() as job:
        parts = cut(sources, job)
    together = [batch.whole() for part in parts for batch in part.batches()]
    alone = [batch.whole() for source in sources for batch in Split(source).batches()]
    assert len(sources) == 60 and len(parts) <= 5 and len(together) <= 10
    assert [row for table in together for row in table.to_pylist()] == [
        row for table in alone for row in table.to_pylist()
    ]
    assert set(pa.concat_tables(alone, promote_options="default")["cosalign reason"].to_pylist()) == {
        None,
        "empty",
        "invalid_encoding",
    }


def test_small_aligned_files_of_unequal_length_are_still_refused(tmp_path, folder, model):
    (folder / "day=45/part.fr").write_text("une\ndeux\n")
    assert "day=45/part.fr has 2" in fails("filter", folder, "--model", model, "--out", tmp_path / "out")


@pytest.mark.parametrize("flags", [(), ("--partitions", 3)])
def test_filter_gives_the_rows_of_one_file(tmp_path, model, flags):
    rows = parallel(200, 3) + parallel(40, 3)
    for number in range(40):
        file = write_tsv(tmp_path / f"in/{number:02}.tsv.gz", rows[6 * number : 6 * number + 6])
        file.write_bytes(gzip.compress(file.read_bytes()))
    run("filter", write_tsv(tmp_path / "one.tsv", rows), "--model", model, "--out", tmp_path / "one")
    assert run("filter", tmp_path / "in", "--model", model, "--out", tmp_path / "many", *flags)["rows_in"] == 240
    assert len(list(tmp_path.glob("many/*.parquet"))) < 40
    assert_same_rows(*(rows_of(tmp_path / name)[["fr", "en", "score"]] for name in ("one", "many")))


@pytest.mark.parametrize(("count", "shown"), [(1, "1 document, 0 documents"), (2000, "2,000 documents, 200 documents")])
def test_progress_lines_have_units(caplog, monkeypatch, count, shown):
    clock = [0]
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    with caplog.at_level(logging.INFO, "cosalign"), progress.showing("reading", unit="documents"):
        progress.advance(count)
        clock[0] = 10
    assert caplog.messages == [f"reading: {shown} a second"]


def test_a_small_compressed_file_is_spread_when_its_work_is_costly(tmp_path):
    path = write_tsv(tmp_path / "a.tsv", parallel(3000))
    (packed := tmp_path / "b.tsv.gz").write_bytes(gzip.compress(path.read_bytes()))
    with scratch_job(Execution(partitions=4)) as job:
        parts = cut(find_sources([str(packed)], Request()), job, cost=1000)
        assert sum(part.count for part in parts) == 3000 and max(part.count for part in parts) < 1100
