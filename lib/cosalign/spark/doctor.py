"""What the driver and the executors run on, and what is wrong with it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

Facts = dict[str, Any]
NEEDED = ("numpy", "scipy", "pyarrow", "pandas", "numba", "langcodes", "threadpoolctl", "python-crfsuite")
_WORKER_MEGABYTES = 1024


def inspector() -> Any:
    """A function that needs nothing of cosalign, so that it also runs on an executor that lacks it."""
    names = (*NEEDED, "cosalign", "scikit-learn", "pyspark", "spams-bin", "torch", "transformers", "matplotlib")

    def inspect(_: object = None) -> Facts:
        import os
        import platform
        import sys
        from importlib import metadata

        return {
            "host": platform.node(),
            "python": platform.python_version(),
            "executable": sys.executable,
            "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
            "threads": os.environ.get("OMP_NUM_THREADS"),
            "memory_mb": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20,
            "packages": {
                name: next((own.version for own in metadata.distributions(name=name)), None) for name in names
            },
        }

    return inspect


def inspect_executors(context: Any) -> list[Facts]:
    tasks = 2 * context.defaultParallelism
    found = context.parallelize(range(tasks), tasks).map(inspector()).collect()
    return list({(own["host"], own["executable"]): own for own in found}.values())


def executor_faults(driver: Facts, executor: Facts, task_cpus: int) -> Iterator[tuple[str, str]]:
    """Each fault with its cure."""
    where = f"executor {executor['host']}"
    pack = "ship one environment, from scripts/package.sh, with --archives"
    if missing := [name for name in NEEDED if not executor["packages"][name]]:
        yield f"{where} lacks {', '.join(missing)}", pack
    for name in ("numpy", "pyarrow"):
        own = executor["packages"][name]
        ours = driver["packages"][name]
        if own and own.split(".")[0] != ours.split(".")[0]:
            yield f"{where} has {name} {own}, and the driver {ours}", pack
    if executor["threads"] != str(task_cpus):
        yield (
            f"{where} runs {executor['threads'] or 'all'} threads in a task of {task_cpus} cores",
            "unset spark.executorEnv.OMP_NUM_THREADS",
        )
    if executor["memory_mb"] < _WORKER_MEGABYTES * executor["cores"] // task_cpus:
        yield (
            f"{where} has under {_WORKER_MEGABYTES} MB for each Python worker",
            "lower spark.executor.cores, or raise spark.task.cpus",
        )
