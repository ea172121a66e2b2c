"""cosalign doctor"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from cosalign.cli.options import command
from cosalign.cli.printing import Report
from cosalign.cli.shared import MASTER


def _describe(role: str, facts: Mapping[str, Any]) -> list[str]:
    packages = ", ".join(f"{name} {version}" for name, version in facts["packages"].items() if version)
    machine = f"{facts['cores']} cores, {facts['threads'] or facts['cores']} threads, {facts['memory_mb']:,} MB"
    return [f"{role} {facts['host']}: Python {facts['python']} ({facts['executable']}), {machine}", f"  {packages}"]


def run(args: Namespace) -> Report:
    from cosalign.spark.doctor import diagnose

    diagnosis = diagnose(args.master, args.verbose)
    lines = _describe("driver", diagnosis.driver)
    if diagnosis.spark:
        lines.append(f"Java {diagnosis.java}, Spark {diagnosis.spark} on {diagnosis.master}")
    for executor in diagnosis.executors:
        lines += _describe("executor", executor)
    for fault in diagnosis.faults:
        lines += [f"FAULT: {fault.fault}", f"  cure: {fault.cure}"]
    if not diagnosis.faults:
        return Report(asdict(diagnosis), [*lines, "no faults"])
    count = len(diagnosis.faults)
    return Report(asdict(diagnosis), lines, "1 fault found" if count == 1 else f"{count} faults found")


COMMAND = command("Check Java, Spark, Python and the packages, on the driver and the executors", run, MASTER)
