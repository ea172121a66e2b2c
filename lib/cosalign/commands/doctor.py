"""cosalign doctor"""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any

from cosalign.commands.report import Report
from cosalign.errors import CosalignError
from cosalign.spark.doctor import NEEDED, Facts, executor_faults, inspect_executors, inspector
from cosalign.spark.runner import known_failures
from cosalign.spark.session import NO_JAVA, Session, find_java, java_version


def _describe(role: str, facts: Facts) -> list[str]:
    packages = ", ".join(f"{name} {version}" for name, version in facts["packages"].items() if version)
    machine = f"{facts['cores']} cores, {facts['threads'] or facts['cores']} threads, {facts['memory_mb']:,} MB"
    return [f"{role} {facts['host']}: Python {facts['python']} ({facts['executable']}), {machine}", f"  {packages}"]


def _spark(args: Namespace, data: dict[str, Any]) -> list[tuple[str, str]]:
    java = find_java()
    data["java"] = java_version(java) if java else None
    if not data["java"]:
        return [("there is no Java that runs", NO_JAVA)]
    try:
        with Session(args.master, args.verbose) as session, known_failures():
            context = session.get().sparkContext
            data |= {"spark": context.version, "master": context.master, "executors": inspect_executors(context)}
            task_cpus = int(context.getConf().get("spark.task.cpus", "1"))
    except CosalignError as error:
        python = os.environ.get("PYSPARK_PYTHON", "python3")
        return [
            (
                str(error),
                f"check --master, and that PYSPARK_PYTHON ({python}) is the driver's Python version on every node",
            )
        ]
    return [fault for executor in data["executors"] for fault in executor_faults(data["driver"], executor, task_cpus)]


def run(args: Namespace) -> Report:
    data: dict[str, Any] = {"driver": inspector()(), "java": None, "spark": None, "executors": []}
    missing = [name for name in (*NEEDED, "scikit-learn") if not data["driver"]["packages"][name]]
    faults = [(f"the driver lacks {name}", f"pip install {name}") for name in missing]
    faults += [] if args.master == "none" else _spark(args, data)
    lines = _describe("driver", data["driver"])
    lines += [f"Java {data['java']}, Spark {data['spark']} on {data['master']}"] if data["spark"] else []
    lines += [line for executor in data["executors"] for line in _describe("executor", executor)]
    lines += [line for fault, cure in faults for line in (f"FAULT: {fault}", f"  cure: {cure}")] or ["no faults"]
    data["faults"] = [{"fault": fault, "cure": cure} for fault, cure in faults]
    return Report(data, lines, f"{len(faults)} fault{'s' * (len(faults) > 1)} found" if faults else None)
