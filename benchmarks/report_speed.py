"""The time of ``seqcrowd report`` beside that of ``seqcrowd aggregate``, on very large crowds.

Run as ``python -m benchmarks.report_speed``. Both crowds are simulated.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import seqcrowd
from benchmarks.common import print_table
from seqcrowd.simulation.crowds import simulate_crowd
from seqcrowd.simulation.texts import invent_news

# Sentences, annotators, and votes on each sentence.
CROWDS = ((20_000, 20_000, 5), (200, 500, 500))
OUTPUTS = ("report.html", "report.json")


def seconds(command: str, votes: Path, output: str) -> float:
    """Time one command, from file to file."""
    program = Path(sys.executable).with_name("seqcrowd")
    start = time.perf_counter()
    arguments = [program, command, votes, "-o", votes.with_name(output)]
    subprocess.run(arguments, check=True, capture_output=True)
    return time.perf_counter() - start


def measure(n_sentences: int, n_annotators: int, n_votes: int) -> list[str]:
    """Return one row of the table."""
    corpus = simulate_crowd(invent_news(n_sentences), n_annotators, votes_per_document=n_votes)
    with tempfile.TemporaryDirectory() as folder:
        votes = Path(folder, "votes.jsonl")
        seqcrowd.write(corpus, votes)
        # The faster of two, so that compiling the kernels does not flatter the ratio.
        base = min(seconds("aggregate", votes, "consensus.jsonl") for _ in range(2))
        times = [seconds("report", votes, output) for output in OUTPUTS]
    sizes = (f"{n:,}" for n in (n_sentences, n_annotators, n_votes))
    return [*sizes, f"{base:.1f} s", *(f"{x:.1f} s ({x / base:.1f} times)" for x in times)]


if __name__ == "__main__":
    header = ["Sentences", "Annotators", "Votes a sentence", "aggregate", *OUTPUTS]
    print_table(header, (measure(*crowd) for crowd in CROWDS))
