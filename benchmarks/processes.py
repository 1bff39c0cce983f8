"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import NamedTuple

COMMAND = ("-m", "monai_ext.cli")


class Measured(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


def measure(
    *arguments: object, python: str = sys.executable, status: int = 0, variables: Mapping[str, str] | None = None
) -> Measured:
    """Run Python with these arguments, and return its wall time, peak resident memory and standard output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [python, *map(str, arguments)], stdout=output, stderr=errors, env={**os.environ, **(variables or {})}
        )
        _, result, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(result)
        output.seek(0)
        errors.seek(0)
        if process.returncode != status:
            raise SystemExit(f"{process.args} failed:\n{errors.read()[-3000:]}")
        return Measured(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), output.read())
