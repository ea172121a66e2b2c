import os
import pty
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cosalign.cli.commands import COMMANDS
from cosalign.cli.parsing import parse
from cosalign.engine.runner import LocalRunner
from support import ROOT, call, fails, parallel, write_tsv


def python(program, *words, **options):
    return subprocess.run([sys.executable, "-c", program, *map(str, words)], capture_output=True, text=True, **options)


def parsed(name, *words):
    return parse(name, COMMANDS[name], list(map(str, words)))


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name, capsys):
    with pytest.raises(SystemExit):
        parsed(name, "--help")
    assert "--json" in capsys.readouterr().out and name in call("--help")[1]


def test_heavy_libraries_load_only_when_needed(model, unseen):
    program = "import sys; from cosalign.cli import main; assert main() == 0; print(*sys.modules)"
    assert "numpy" not in python(program, "--help", check=True).stdout.split()
    loaded = set(python(program, "evaluate", unseen, "--model", model, check=True).stdout.split())
    assert "numpy" in loaded and not loaded & {"pyspark", "torch", "transformers", "matplotlib", "spams", "sklearn"}


def test_filter_starts_without_pandas_or_scipys_algebra(tmp_path, model, unseen):
    program = "import sys; from cosalign.cli import main; assert main() == 0; print(*sys.modules)"
    for _ in range(2):  # the first may have kernels to compile
        done = python(program, "filter", unseen, "--model", model, "--out", tmp_path / "out", "--overwrite", check=True)
    assert not set(done.stdout.split()) & {"pandas", "scipy.linalg", "cosalign.model.word_differences"}


def test_nanoseconds_are_written_though_they_need_pandas(tmp_path):
    took = pa.array([[1001]], pa.list_(pa.duration("ns")))
    pq.write_table(pa.table({"fr": ["oui"], "en": ["yes"], "took": took}), tmp_path / "a.parquet")
    program = "from cosalign.cli import main; assert main() == 0"
    python(program, "ingest", tmp_path / "a.parquet", "--out", tmp_path / "a.jsonl", check=True)
    assert "00:00:00.000001001" in (tmp_path / "a.jsonl").read_text()


def test_threads_bounds_the_judging_too(tmp_path, model, unseen, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    cores = []
    run_tasks = LocalRunner.map
    monkeypatch.setattr(LocalRunner, "map", lambda self, *task: cores.append(self.cores) or run_tasks(self, *task))
    assert (
        call("filter", unseen, "--model", model, "--out", tmp_path / "out", "--master", "none", "--threads", 1)[0] == 0
    )
    assert set(cores) == {1}


def test_a_missing_extra_is_named(tmp_path, corpus, model, monkeypatch):
    for module in ("torch", "matplotlib", "spams"):
        monkeypatch.setitem(sys.modules, module, None)
    assert "[transformers]" in fails("fit", corpus, "--out", tmp_path / "m", "--transformer", "any")
    assert "[plots]" in fails("evaluate", corpus, "--model", model, "--report", tmp_path / "p.html")
    assert "[sparse]" in fails("sparse", "fit", "--model", model, "--out", tmp_path / "c")


def test_without_java(tmp_path, unseen):
    program = "from cosalign.cli import main; raise SystemExit(main())"
    bare = os.environ | {"JAVA_HOME": str(tmp_path)}
    ended = python(program, "ingest", unseen, "--out", tmp_path / "out", "--master", "local", "--quiet", env=bare)
    assert ended.returncode == 1 and ended.stderr.count("\n") == 1 and "--master none" in ended.stderr
    assert not (tmp_path / "out").exists()
    assert "cure: install OpenJDK" in python(program, "doctor", env=bare).stdout


def test_a_config_file_gives_way_to_flags(tmp_path):
    (config := tmp_path / "job.toml").write_text(
        'inputs = "a"\nout = "b"\ndim = 8\noverwrite = true\nlangs = ["fr", "en"]\n[vectors]\nfr = "x"\n'
    )
    fit = parsed("fit", "--config", config, "--dim", 16)
    assert (fit.inputs, fit.out, fit.overwrite) == (("a",), "b", True)
    assert (fit.settings.dim, fit.settings.vectors, fit.reading.request.langs) == (16, {"fr": "x"}, ("fr", "en"))
    for content, cause in (
        ("dims = 8", "'dims' is not an option"),
        ("dim = -1", "job.toml: --dim must be a whole number of at least 1"),
        ("=", "TOML"),
    ):
        config.write_text(content)
        assert cause in fails("fit", "--config", config)


def test_the_bundled_job_files_parse():
    assert parsed("fit", "--config", ROOT / "conf/fit.toml").min_accuracy == 80
    assert parsed("encode", "--config", ROOT / "conf/nightly.toml").update.incremental


def test_bad_usage():
    assert "vectors import" in fails("vectors")
    assert "--out is required" in fails("ingest", "a.tsv")


def test_plain_reports(tmp_path, model, codes, tagger, unseen, vectors):
    for path, expected in (
        (model, "CSLS P@1"),
        (codes, "penalty"),
        (tagger, "features"),
        (vectors["fr"][3:], "16 values a word"),
    ):
        assert expected in call("info", path)[1]
    assert "fr -> en" in call("evaluate", unseen, "--model", model)[1]
    printed = call("info", write_tsv(tmp_path / "a.tsv", [("\x1b[2Jclear", "x"), *parallel(2)]))[1]
    assert "tsv, utf-8, header on line 1" in printed and "\\x1b[2Jclear" in printed


def test_a_terminal_gets_a_progress_bar(tmp_path, corpus):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cosalign", "ingest", corpus, "--out", tmp_path, "--master", "none"]
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(ours, 1 << 16).decode(errors="replace")
    assert "writing" in shown and "━" in shown
