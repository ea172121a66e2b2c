"""What the benchmarks share: text that does not repeat, and timing a command with its memory."""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "reproduce"))
from corpora import LANGS, arguments, cosalign, learned_model, news_test, print_table, read

__all__ = ["LANGS", "arguments", "cosalign", "learned_model", "news_test", "print_table", "read"]


def long_pairs(data: Path, lang: str) -> list[tuple[str, str]]:
    """The distinct training pairs of news, commentary and parliament."""
    files = [
        file
        for file in sorted(data.glob(f"parallel/train/en-{lang}/*"))
        if not file.name.startswith(("tatoeba", "multi30k"))
    ]
    tables = [read(file, [lang, "en"]) for file in files]
    return list(
        {
            a: (a, b) for table in tables for a, b in zip(table[lang].to_pylist(), table["en"].to_pylist(), strict=True)
        }.values()
    )


def recombined(pairs: list[tuple[str, str]], count: int, seed: int = 0) -> Iterator[tuple[str, str]]:
    """Distinct pairs, each the first half of one real pair and the second half of another."""

    def halves(text: str) -> tuple[str, str]:
        middle = text.find(" ", len(text) // 2, len(text) // 2 + 20)
        return (text[:middle], text[middle:]) if middle > 0 else (text[: len(text) // 2], text[len(text) // 2 :])

    cut = [(*halves(a), *halves(b)) for a, b in pairs if len(b) > 60]
    random.Random(0).shuffle(cut)
    for n in range(count):
        first = cut[n % len(cut)]
        second = cut[(n + 1 + n // len(cut) + 1000 * seed) % len(cut)]
        yield first[0] + second[1], first[2] + second[3]


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


@dataclass
class Measured:
    report: dict
    seconds: float
    megabytes: dict[str, int]  # resident, at the peak: the driver, a worker, the JVM, and all of them together


def measured(*words: object) -> Measured:
    """Run a cosalign command, watching every process under it."""
    peaks = dict.fromkeys(("driver", "worker", "JVM", "all"), 0)
    started = time.perf_counter()
    with tempfile.TemporaryFile() as out:
        driver = psutil.Popen([sys.executable, "-m", "cosalign", *map(str, words), "--json", "--quiet"], stdout=out)
        while driver.poll() is None:
            with suppress(psutil.Error, OSError):
                total = 0
                for process in (driver, *driver.children(recursive=True)):
                    status = dict(
                        line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
                    )
                    role = "driver" if process is driver else "JVM" if process.name() == "java" else "worker"
                    peaks[role] = max(peaks[role], int(status.get("VmHWM", "0").split()[0]) >> 10)
                    total += int(status.get("VmRSS", "0").split()[0]) >> 10
                peaks["all"] = max(peaks["all"], total)
            time.sleep(0.2)
        if driver.returncode:
            raise subprocess.CalledProcessError(driver.returncode, words)
        out.seek(0)
        return Measured(json.load(out), time.perf_counter() - started, peaks)
