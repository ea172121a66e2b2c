"""Finished work is not done again, and an input that changes under a run is noticed."""

import shutil

import pandas as pd
import pytest

from cosalign.core.train import training
from cosalign.engine import stage
from cosalign.engine.runner import LocalRunner
from cosalign.formats.store.storage import Location
from support import assert_same_rows, fails, parallel, rows_of, run, write_tsv


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def pairs(tmp_path):
    rows = parallel(120, 4)
    return write_tsv(tmp_path / "pairs.tsv", [*rows, *rows[:10], ("", "")])


@pytest.fixture
def commands(pairs, model):
    return {
        "score": ("score", pairs, "--model", model, "--partitions", 3),
        "filter": ("filter", pairs, "--model", model, "--partitions", 3, "--keep-share", 0.5),
        "mine": ("mine", pairs, pairs, "--langs", "fr,en", "--model", model, "--partitions", 3),
    }


@pytest.fixture
def receipts(monkeypatch):
    """Of all the work that is done; `receipts.hook` is called before each is written."""

    class Receipts(list):
        hook = staticmethod(lambda: None)

    written = Receipts()
    dump = stage.dump_receipt

    def counted(value):
        written.hook()
        written.append(value)
        return dump(value)

    monkeypatch.setattr(stage, "dump_receipt", counted)
    return written


@pytest.mark.parametrize("name", ["filter", "mine"])
def test_a_killed_run_goes_on_from_its_last_finished_work(tmp_path, commands, receipts, name):
    # A copy of the output's folder is what a kill at that moment would leave.
    receipts.hook = lambda: shutil.copytree(tmp_path / "whole", tmp_path / f"killed-{len(receipts)}")
    run(*commands[name], "--out", tmp_path / "whole")
    expected = pd.read_parquet(tmp_path / "whole")
    total = len(receipts)
    assert total > 6 and len(expected) > 50
    receipts.hook = lambda: None
    for done in range(total):
        shutil.rmtree(tmp_path / "whole")
        (tmp_path / f"killed-{done}").rename(tmp_path / "whole")
        receipts.clear()
        run(*commands[name], "--out", tmp_path / "whole")
        assert len(receipts) == total - done
        assert_same_rows(pd.read_parquet(tmp_path / "whole"), expected)


@pytest.mark.parametrize("name", ["filter", "mine"])
def test_a_model_that_was_learned_before_a_kill_is_not_learned_again(tmp_path, receipts, monkeypatch, base, name):
    pairs = write_tsv(tmp_path / "pairs.tsv", parallel(600, 4))
    inputs = (pairs,) if name == "filter" else (pairs, pairs, "--langs", "fr,en", "--base", base)
    command = (name, *inputs, "--out", tmp_path / "out", "--epochs", 2)

    def copy_output():
        shutil.rmtree(tmp_path / "killed", ignore_errors=True)
        shutil.copytree(tmp_path / "out", tmp_path / "killed")

    receipts.hook = copy_output
    run(*command)
    expected = pd.read_parquet(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    (tmp_path / "killed").rename(tmp_path / "out")
    receipts.hook = lambda: None
    receipts.clear()
    monkeypatch.setattr(training, "Trainer", None)  # nothing may be trained
    run(*command)
    assert len(receipts) == 1
    assert_same_rows(pd.read_parquet(tmp_path / "out"), expected)


def test_work_is_not_resumed_under_other_settings(tmp_path, commands, receipts):
    def interrupt():
        if len(receipts) == 5:
            raise KeyboardInterrupt

    receipts.hook = interrupt
    assert fails(*commands["filter"], "--out", tmp_path / "out", status=1).endswith("interrupted")
    receipts.hook = lambda: None
    assert "duplicate" not in run(*commands["filter"], "--skip", "duplicate", "--out", tmp_path / "out")["rejected"]


@pytest.mark.parametrize("out", ["out", "out.tsv"])
@pytest.mark.parametrize("name", ["score", "filter", "mine"])
def test_a_rerun_after_an_interrupted_commit_redoes_nothing(tmp_path, commands, monkeypatch, name, out):
    expected = run(*commands[name], "--out", tmp_path / "whole" / out)
    move = Location.move_to

    def interrupted(source, target, size=None):
        move(source, target, size)
        if "_staging" in source.uri and "_staging" not in target.uri:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Location, "move_to", interrupted)
        fails(*commands[name], "--out", tmp_path / "stopped" / out, status=1)
    monkeypatch.setattr(LocalRunner, "_results", None)  # no task may run
    report = run(*commands[name], "--out", tmp_path / "stopped" / out)
    assert report | {"out": "", "seconds": 0} == expected | {"out": "", "seconds": 0}
    whole, stopped = (
        {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
        for folder in (tmp_path / "whole", tmp_path / "stopped")
    )
    assert whole == stopped


def test_too_many_unreadable_rows_late_in_a_run_cost_no_finished_part(tmp_path):
    file = write_tsv(tmp_path / "a.tsv", parallel(90) + [("x",)] * 30)
    ingest = ("ingest", file, "--out", tmp_path / "out", "--partitions", 4)
    assert "30 of 120 rows are unreadable" in fails(*ingest)
    assert run(*ingest, "--max-rejected", 0.5)["parts_resumed"] == 4
    assert len(rows_of(tmp_path / "out")) == 90


@pytest.mark.parametrize("change", ["replaced", "cut", "removed"])
@pytest.mark.parametrize("name", ["score", "filter", "mine"])
@pytest.mark.parametrize("moment", [0, 2])
def test_an_input_that_changes_under_a_run(tmp_path, commands, pairs, receipts, name, change, moment):
    def change_input():
        if len(receipts) != moment:
            return
        content = pairs.read_bytes()
        pairs.unlink()
        if change != "removed":
            pairs.write_bytes(content.replace(b"a", b"e") if change == "replaced" else content[:2000])

    receipts.hook = change_input
    assert f"{pairs}: changed while it was read" in fails(*commands[name], "--out", tmp_path / "out")
    assert not list(tmp_path.glob("out/*.parquet"))
    receipts.hook = lambda: None
    write_tsv(pairs, parallel(7))
    assert run(*commands[name], "--out", tmp_path / "out")["rows_in"] == (14 if name == "mine" else 7)
