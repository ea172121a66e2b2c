"""Starting Spark for a command: quietly, only when it is needed, and with a clear message when it cannot start."""

from __future__ import annotations

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from cosalign.errors import CosalignError, InputError

NO_JAVA = "install OpenJDK 17 or later, set JAVA_HOME, or add --master none to run without Spark"
# Only when we start the JVM ourselves; under spark-submit, its settings stand.
_DEFAULTS: dict[str, Any] = {
    "spark.driver.memory": "2g",
    "spark.ui.showConsoleProgress": False,
    "spark.ui.enabled": False,
}


def is_submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def has_active_session() -> bool:
    """Whether the calling program has started Spark."""
    sql = sys.modules.get("pyspark.sql")
    return sql is not None and sql.SparkSession.getActiveSession() is not None


def find_java() -> str | None:
    """As Spark would; else the one that scripts/setup.sh put beside our Python."""
    bundled = os.path.join(sys.prefix, "java", "lib", "jvm")
    if not os.environ.get("JAVA_HOME") and os.path.isdir(bundled):
        os.environ["JAVA_HOME"] = bundled
    home = os.environ.get("JAVA_HOME")
    return shutil.which(os.path.join(home, "bin", "java") if home else "java")


def java_version(java: str) -> int:
    """0 if it does not run."""
    with suppress(OSError):
        printed = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
        if version := re.search(r'version "(?:1\.)?(\d+)', printed):
            return int(version[1])
    return 0


@contextmanager
def _children_write_to(file: IO[bytes]) -> Iterator[None]:
    """A JVM started meanwhile keeps this file as its standard error and output."""
    sys.stdout.flush()
    saved = {number: os.dup(number) for number in (1, 2)}
    try:
        for number in saved:
            os.dup2(file.fileno(), number)
        yield
    finally:
        for number, copy in saved.items():
            os.dup2(copy, number)
            os.close(copy)


class Session(ExitStack):
    def __init__(self, master: str | None, verbose: bool = False) -> None:
        super().__init__()
        self._master = master
        self._verbose = verbose
        self._spark: Any = None

    def get(self) -> Any:
        if self._spark is None:
            from pyspark.sql import SparkSession

            # A session that the calling program started is used as it is, and left running.
            self._spark = SparkSession.getActiveSession() or self._start()
        return self._spark

    def _start(self) -> Any:
        from pyspark.sql import SparkSession

        builder = SparkSession.Builder().appName("cosalign")
        java = None if is_submitted() else find_java()
        if not is_submitted():
            if java is None:
                raise CosalignError(f"Spark needs Java, and none was found: {NO_JAVA}")
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            builder = builder.config(map=_DEFAULTS)
        if self._master or not is_submitted():
            builder = builder.master(self._master or "local[*]")
        if not self._verbose:
            builder = builder.config("spark.log.level", "OFF")
        output = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - closed with this stack
        try:
            with ExitStack() if self._verbose else _children_write_to(output):
                spark = builder.getOrCreate()
        except Exception as error:
            if java and java_version(java) < 17:
                raise CosalignError(f"{java} is too old for Spark, or does not run: {NO_JAVA}") from None
            output.seek(0)
            told = f"{error}\n{output.read().decode(errors='replace')}"
            cause = next(iter(re.findall(r"(?:Exception|Error): (.+)", told)), str(error))
            kind = InputError if "master" in cause.lower() else CosalignError
            raise kind(f"Spark did not start: {cause}") from None
        self.callback(_stop, spark)
        if not self._verbose:
            # On Ctrl-C, py4j logs a traceback to the root logger, which prints it unless it has a handler.
            logging.getLogger().addHandler(logging.NullHandler())
        if threading.current_thread() is threading.main_thread():
            # PySpark's own handler calls the JVM over the connection that it has just interrupted.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        return spark


def _stop(spark: Any) -> None:
    with suppress(Exception):  # the JVM may be gone already, and the first error is the one to report
        spark.stop()
