"""seqcrowd, skweak and crowd-kit on the same votes: time, peak memory and F1 on dev gold.

Run as ``python -m benchmarks.speed``, on an idle machine. Each row is a process of its own, and
gives the fastest of a few runs.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import data_path, print_table
from benchmarks.processes import fastest, measure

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


def commands(skweak: float, folder: Path) -> Iterator[list[str]]:
    """Time whole commands, from the file of votes to the file of the consensus."""
    for corpus in ("ner", "pico"):
        for method in ("bsc-seq", "auto"):
            votes, output = data_path(corpus, "crowd.jsonl"), folder / "consensus.jsonl"
            command = "-m", "seqcrowd", "aggregate", votes, "--method", method, "-o", output
            runs = {"": fastest(5 if corpus == "ner" else 2, *command)}
            if corpus == "ner":
                runs[", first run"] = measure(*command, NUMBA_CACHE_DIR=str(folder / method))
            for note, (seconds, mebibytes, _) in runs.items():
                name = f"`{method}` on {corpus.upper()}{note}"
                yield [name, f"{seconds:.2f}", f"{seconds / skweak:.3f}", f"{mebibytes:.0f}"]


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
        print_table(
            ["`seqcrowd aggregate`", "Seconds", "Share of skweak's time on NER", "Peak MiB"],
            commands(fits["skweak HMM"].seconds, Path(folder)),
        )
    ours, empty = (fastest(10, *x, "--help") for x in (("-m", "seqcrowd"), ("-c", _EMPTY_PROGRAM)))
    print(f"\n--help takes {ours.seconds:.2f} s; an empty Typer program's {empty.seconds:.2f} s.")


if __name__ == "__main__":
    main()
