"""Time reading on one core and on all, and show how much of the work the first process keeps.

python -m benchmarks.reading FILE...
"""

import subprocess
import sys

# Each run is a new process, since importing spaCy is part of the cost.
_RUN = """
import sys, time
from seqcrowd.corpora.importing.tokenising import do_without_torch
from seqcrowd.corpora.importing.workers import Workers
from seqcrowd.corpora.reading import load

do_without_torch()
wall, cpu = time.perf_counter(), time.process_time()
load(sys.argv[1], workers=Workers(int(sys.argv[2])))
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def timed(path: str, n_jobs: int) -> tuple[float, float]:
    """Return the wall time and the first process's CPU time of the fastest of three runs."""
    command = [sys.executable, "-c", _RUN, path, str(n_jobs)]
    runs = [subprocess.check_output(command).split() for _ in range(3)]
    return min((float(wall), float(cpu)) for wall, cpu in runs)


def main() -> None:
    """Print a row for each file."""
    print("| File | One core | All cores | CPU time of the first process |\n|---|---|---|---|")
    for path in sys.argv[1:]:
        (alone, _), (shared, own) = timed(path, 1), timed(path, -1)
        print(f"| {path} | {alone:.2f} s | {shared:.2f} s | {own:.2f} s |")


if __name__ == "__main__":
    main()
