"""Many small files: `filter` on them against one file of the same rows, and an incremental run on a slow S3 server."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from harness import arguments, learned_model, long_pairs, measured, print_table, recombined

from cosalign.formats.store.storage import Location, for_each

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from formats.store.s3_server import s3_server

LANG = "es"
DELAY = 0.030  # seconds added to each request
REPEATS = 2


def tsv(pairs: list[tuple[str, str]]) -> bytes:
    return "".join(f"{left}\t{right}\n" for left, right in [(LANG, "en"), *pairs]).encode()


def shards(pairs: list[tuple[str, str]], count: int) -> dict[str, bytes]:
    rows = len(pairs) // count
    return {f"{number:05}.tsv": tsv(pairs[number * rows : (number + 1) * rows]) for number in range(count)}


def filter_rows(pairs: list[tuple[str, str]], files: int, model: Path, master: str) -> list[object]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "one.tsv").write_bytes(tsv(pairs))
        (folder / "many").mkdir()
        for name, content in shards(pairs, files).items():
            (folder / "many" / name).write_bytes(content)
        flags = ("--model", model, "--out", folder / "out", "--overwrite", "--master", master)
        runs = [[measured("filter", folder / name, *flags) for name in ("one.tsv", "many")] for _ in range(REPEATS)]
        # A row's neighbours count only within its file, so the kept rows agree only where a threshold silences them.
        by_score = [measured("filter", folder / name, *flags, "--threshold", 0.5) for name in ("one.tsv", "many")]
    assert len({run.report["rows_kept"] for run in by_score}) == 1
    assert {run.report["rows_in"] for both in runs for run in both} == {len(pairs)}
    one, many = (min(run.seconds for run in repeats) for repeats in zip(*runs, strict=True))
    return [f"{len(pairs):,}", master, f"{one:.1f}", f"{many:.1f}", f"{many / one:.2f}"]


def nightly_rows(pairs: list[tuple[str, str]], files: int, model: Path) -> list[list[object]]:
    *old, new = shards(pairs, files + 1).items()
    with s3_server() as server:
        bucket = Location(server.uri)

        def put(shard: tuple[str, bytes]) -> None:
            (bucket / "in" / shard[0]).write_bytes(shard[1])

        def timed(label: str) -> list[object]:
            server.behave(delay=DELAY)
            flags = ("--model", model, "--out", bucket / "out", "--incremental", "--master", "none")
            run = measured("score", bucket / "in", *flags)
            return [label, f"{run.report['inputs']['done']:,}", f"{len(server.behave()):,}", f"{run.seconds:.1f}"]

        for_each(put, old, bucket)
        rows = [timed("the first"), timed("nothing new")]
        put(new)
        return [*rows, timed("one new file")]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--files", type=int, default=2000)
    args = parser.parse_args()
    model = learned_model(args, LANG)
    pairs = list(recombined(long_pairs(args.data, LANG), 100 * args.files))
    few = pairs[: 10 * args.files]
    cases = [(few, "none"), (pairs, "none"), (pairs, "local[*]")]
    header = ["pairs", "master", "one file, s", f"{args.files:,} files, s", "ratio"]
    print_table(header, [filter_rows(rows, args.files, model, master) for rows, master in cases])
    print_table(["run of score --incremental", "files read", "requests", "s"], nightly_rows(few, args.files, model))


if __name__ == "__main__":
    main()
