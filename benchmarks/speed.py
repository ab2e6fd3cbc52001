"""seqcrowd, skweak and crowd-kit on the same votes: time, peak memory and F1 on dev gold.

Run as ``python -m benchmarks.speed``, on an idle machine. Each row is a process of its own, and
gives the fastest of a few runs. Whole commands are timed beside the first release, which is
installed from the repository's history into a temporary folder.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import data_path, print_table
from benchmarks.processes import Run, fastest, measure

FIRST_RELEASE = "3d50a8c"
_EMPTY_PROGRAM = "import typer; typer.run(lambda: None)"


class Fit(NamedTuple):
    """A fit and decoding in memory."""

    seconds: float
    mebibytes: float
    f1: float


def in_memory(corpus: str, repeats: int, *contender: object) -> Fit:
    """Measure one of `benchmarks.contenders`."""
    run = measure("-m", "benchmarks.contenders", corpus, repeats, *contender)
    *seconds, f1 = map(float, run.output.split())
    return Fit(min(seconds), run.mebibytes, f1)


def print_fits(title: str, fits: dict[str, Fit]) -> None:
    """Print fits beside the first."""
    first = next(iter(fits.values())).seconds
    print_table(
        [title, "Seconds", "Times as fast", "Peak MiB", "F1"],
        (
            [name, f"{seconds:.2f}", f"{first / seconds:.1f}", f"{mebibytes:.0f}", f"{f1:.1f}"]
            for name, (seconds, mebibytes, f1) in fits.items()
        ),
    )


def install_first_release(folder: Path) -> None:
    """Install seqcrowd as it was first released, without its dependencies."""
    source = f"git+{Path(__file__).parents[1].resolve().as_uri()}@{FIRST_RELEASE}"
    options = "--quiet", "--no-deps", "--target", str(folder)
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)


def commands(folder: Path) -> Iterator[list[str]]:
    """Time whole commands, from the file of votes to that of the consensus, in both releases."""
    install_first_release(folder / "release")
    releases = {"first": {"PYTHONPATH": str(folder / "release")}, "this": {}}

    def run_both(corpus: str, method: str, cache: str) -> list[Run]:
        votes, output = data_path(corpus, "crowd.jsonl"), folder / "consensus.jsonl"
        command = "-P", "-m", "seqcrowd", "aggregate", votes, "--method", method, "-o", output
        return [
            measure(*command, NUMBA_CACHE_DIR=str(folder / cache / name), **environment)
            for name, environment in releases.items()
        ]

    def fastest_of(runs: Iterator[list[Run]]) -> list[Run]:
        return [min(of_release) for of_release in zip(*runs, strict=True)]

    def row(name: str, first: float, this: Run) -> list[str]:
        seconds = f"{first:.1f}", f"{this.seconds:.1f}", f"{first / this.seconds:.2f}"
        return [name, *seconds, f"{this.mebibytes:.0f}"]

    cold = fastest_of(run_both("ner", "auto", f"cache{i}") for i in range(3))
    for method in ("auto", "bsc-seq"):
        for corpus, repeats in (("ner", 5), ("pico", 2)):
            warm = fastest_of(run_both(corpus, method, "cache0") for _ in range(repeats))
            yield row(f"`{method}` on {corpus.upper()}", warm[0].seconds, warm[1])
            if (method, corpus) == ("auto", "ner"):
                first, this = (a.seconds - b.seconds for a, b in zip(cold, warm, strict=True))
                yield row("A first run's extra wait", first, cold[1]._replace(seconds=this))


def main() -> None:
    """Print the tables."""
    fits = {
        "skweak HMM": in_memory("ner", 2, "skweak"),
        "crowd-kit Dawid-Skene": in_memory("ner", 3, "crowdkit"),
        "seqcrowd `bsc-seq`": in_memory("ner", 10, "ours", "bsc-seq"),
        "seqcrowd `auto`": in_memory("ner", 3, "ours", "auto"),
    }
    print_fits("NER in memory", fits)
    threads = {str(n): in_memory("pico", 5, "ours", "bsc-seq", n) for n in (1, 2)}
    print_fits("Threads, `bsc-seq` on PICO", threads)
    with tempfile.TemporaryDirectory() as folder:
        header = ["`seqcrowd aggregate`", f"Seconds at {FIRST_RELEASE}", "Seconds"]
        print_table([*header, "Times as fast", "Peak MiB"], commands(Path(folder)))
    ours, empty = (fastest(10, *x, "--help") for x in (("-m", "seqcrowd"), ("-c", _EMPTY_PROGRAM)))
    print(f"\n--help takes {ours.seconds:.2f} s; an empty Typer program's {empty.seconds:.2f} s.")


if __name__ == "__main__":
    main()
