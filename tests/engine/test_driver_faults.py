"""Whenever a run dies, a plain reader sees whole files and no row twice, and a rerun gives every row once."""

import errno
import json
import resource
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from cosalign.formats.store.output import writing
from cosalign.formats.store.storage import Location
from support import fails, parallel, rows_of, run, write_tsv

# For each output folder in turn, a child runs the command and is killed one storage operation later than the last.
KILLER = """
import json, os, signal, sys
from cosalign.cli import main
from cosalign.formats.store.storage import Location
words, folders = json.loads(sys.argv[1])
os.environ["OMP_NUM_THREADS"] = "1"  # so that the moments are the same in every child
main([*words, "--out", folders[0] + "-warm"])  # so that no child has to load anything
for moment, folder in enumerate(folders):
    if not (child := os.fork()):
        def counted(operation):
            def call(*args):
                global moment
                if (moment := moment - 1) < 0:
                    os.kill(os.getpid(), signal.SIGKILL)
                return operation(*args)
            return call
        for name in ("move_to", "delete_file", "delete_folder"):
            setattr(Location, name, counted(getattr(Location, name)))
        os._exit(main([*words, "--out", folder]))
    if not os.waitpid(child, 0)[1]:
        print(moment)
        break
"""


@pytest.mark.parametrize("mode", ["--overwrite", "--incremental"])
def test_sigkill_at_every_step(tmp_path, model, mode):
    write_tsv(tmp_path / "in/kept.tsv", parallel(10, 1))
    changed = write_tsv(tmp_path / "in/changed.tsv", [*parallel(20, 2), ("", "")])
    words = [
        "encode",
        str(tmp_path / "in"),
        "--model",
        str(model),
        "--master",
        "none",
        "--partitions",
        "3",
        "--quiet",
        mode,
    ]
    run(*words, "--out", tmp_path / "old")
    write_tsv(changed, [*parallel(25, 3), ("", "")])
    folders = [shutil.copytree(tmp_path / "old", tmp_path / str(moment)) for moment in range(40)]
    killer = [sys.executable, "-c", KILLER, json.dumps([words, list(map(str, folders))])]
    moments = int(subprocess.run(killer, capture_output=True, check=True).stdout.split()[-1])
    resumed = 0
    for folder in folders[:moments]:
        assert not run("info", folder)["finished"] or folder == folders[moments - 1]
        if files := list(folder.glob("*.parquet")):
            assert not pd.concat(map(pd.read_parquet, files)).duplicated(["source_file", "source_line"]).any()
        resumed += run(*words, "--out", folder)["parts_resumed"]
        assert rows_of(folder)["fr"].tolist() == [fr for fr, _ in parallel(25, 3) + parallel(10, 1)]
        assert run("info", folder)["finished"] and len(pd.read_parquet(folder / "_rejected")) == 1
    assert moments > 10 and resumed > 2


def test_a_full_disk_leaves_the_old_output_and_a_rerun_resumes(tmp_path, model, unseen, corpus, monkeypatch):
    encode = ("encode", "--model", model, "--out", tmp_path / "out", "--overwrite", "--partitions", 4)
    run(*encode, unseen)
    create = Location.create
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def until_full(location):
        if len(list(tmp_path.glob("out/_staging/*.receipt"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        return create(location)

    with monkeypatch.context() as patch:
        patch.setattr(Location, "create", until_full)
        assert "No space left" in fails(*encode, corpus, status=1)
    assert len(rows_of(tmp_path / "out")) == 200 and not run("info", tmp_path / "out")["finished"]
    assert run(*encode, corpus)["parts_resumed"] == 2 and len(rows_of(tmp_path / "out")) == 2000


def test_a_write_that_fails_in_the_middle_of_a_file(tmp_path, model, corpus):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    command = [
        sys.executable,
        "-m",
        "cosalign",
        "encode",
        corpus,
        "--model",
        model,
        "--out",
        tmp_path,
        "--master",
        "none",
        "--quiet",
    ]
    ended = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1) and not list(tmp_path.glob("*.parquet"))
    assert run(*command[3:])["rows_stored"] == len(rows_of(tmp_path)) == 2000


def test_an_overwrite_that_fails_on_its_input_changes_nothing(tmp_path, unseen):
    run("ingest", unseen, "--out", tmp_path / "out")
    before = {file: file.read_bytes() for file in (tmp_path / "out").rglob("*")}
    fails(
        "ingest",
        write_tsv(tmp_path / "bad.tsv", parallel(90) + [("x",)] * 30),
        "--out",
        tmp_path / "out",
        "--overwrite",
    )
    assert {file: file.read_bytes() for file in (tmp_path / "out").rglob("*")} == before


def test_two_runs_cannot_both_write(tmp_path, unseen):
    with writing(Location.of(tmp_path)):
        assert "another run" in fails("ingest", unseen, "--out", tmp_path, status=1)
