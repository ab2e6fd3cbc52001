"""Run a command in a process of its own, so that its time and peak memory are its own."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Run(NamedTuple):
    """What a process took, and what it printed."""

    seconds: float
    cpu_seconds: float
    mebibytes: float
    output: str


def measure(*arguments: object, **environment: str) -> Run:
    """Run Python with these arguments."""
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        # Started by a bare interpreter: a child's peak memory begins at that of its parent.
        launcher = [sys.executable, "-S", __file__, *command]
        subprocess.run(launcher, stdout=output, stderr=messages, env=os.environ | environment)
        output.seek(0)
        *lines, last = output.read().splitlines()
        status, seconds, cpu_seconds, mebibytes = map(float, last.split())
        if status:
            messages.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{messages.read()}")
    return Run(seconds, cpu_seconds, mebibytes, "\n".join(lines))


def fastest(repeats: int, *arguments: object, **environment: str) -> Run:
    """Return the fastest of several runs."""
    return min(measure(*arguments, **environment) for _ in range(repeats))


def _launch(command: list[str]) -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    seconds, cpu_seconds = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"\n{status} {seconds} {cpu_seconds} {usage.ru_maxrss / unit}")


if __name__ == "__main__":
    _launch(sys.argv[1:])
