"""Times the public calls of whichever cosalign is on the path, on one thread, and prints the seconds as JSON.

usage: time_calls.py MODEL LANG PAIRS.json SINGLE_CALLS
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from cosalign import Model


def main(path: str, lang: str, pairs_file: str, single_calls: str) -> None:
    langs = lang, "en"
    count = int(single_calls)

    def one_by_one(model: Model, sources: list[str], targets: list[str]) -> None:
        for source, target in zip(sources[:count], targets[:count], strict=True):
            model.score([source], [target], langs)

    calls: dict[str, Callable[[Model, list[str], list[str]], object]] = {
        "encode": lambda model, sources, _: model.encode(sources, lang, threads=1),
        "score": lambda model, sources, targets: model.score(sources, targets, langs, threads=1),
        "one pair a call": one_by_one,
    }
    text = Path(pairs_file).read_text()
    seconds = {}
    for name, call in calls.items():
        call(Model.load(path), *(side[:300] for side in json.loads(text)))  # loads the kernels
        model = Model.load(path)
        for state in ("cold", "warm"):
            sides = json.loads(text)
            started = time.perf_counter()
            call(model, *sides)
            seconds[f"{name}, {state}"] = time.perf_counter() - started
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
