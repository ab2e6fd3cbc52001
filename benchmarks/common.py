"""What the benchmarks share: where the corpora are, and how results are printed."""

import os
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import seqcrowd


def data_path(*parts: str) -> Path:
    """Return a path in the folder of real corpora, which ``SEQCROWD_DATA`` names."""
    default = Path(__file__).parents[2] / "shared" / "data"
    path = Path(os.environ.get("SEQCROWD_DATA", default), *parts)
    if not path.exists():
        sys.exit(f"{path} is missing. Point SEQCROWD_DATA at the corpora; see docs/benchmarks.md.")
    return path


@cache
def crowd(name: str) -> seqcrowd.Corpus:
    """Read the votes of a span corpus."""
    return seqcrowd.read(data_path(name, "crowd.jsonl"))


@cache
def gold(name: str, split: str) -> seqcrowd.Corpus:
    """Read the gold of a span corpus."""
    return seqcrowd.read(data_path(name, f"gold.{split}.jsonl"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row at a time."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
