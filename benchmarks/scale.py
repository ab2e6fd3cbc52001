"""Time and peak memory as a corpus grows: in documents, and in labels and annotators.

Run as ``python -m benchmarks.scale``, on an idle machine. It writes about 1 GB of scratch files.
"""

import json
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import seqcrowd
from benchmarks.common import crowd, data_path, print_table
from benchmarks.processes import measure
from seqcrowd.simulation.crowds import simulate_crowd
from seqcrowd.simulation.texts import synthetic_gold

COPIES = 10


def write_copies(source: Path, target: Path) -> None:
    """Repeat a corpus under new ids."""
    rows = list(map(json.loads, source.read_text("utf-8").splitlines()))
    with target.open("w") as file:
        for copy in range(COPIES):
            file.writelines(json.dumps(row | {"id": f"{copy}-{row['id']}"}) + "\n" for row in rows)


def rows(folder: Path) -> Iterator[list[str]]:
    """Run the whole ``bsc-seq`` command on each corpus."""
    pico, n_labels = data_path("pico", "crowd.jsonl"), crowd("pico").vote_lengths.sum()
    write_copies(pico, copies := folder / "copies.jsonl")
    wide = simulate_crowd(synthetic_gold(50_000, n_labels=40), 1000, votes_per_document=5)
    seqcrowd.write(wide, simulated := folder / "simulated.jsonl")
    cases = [
        ("PICO", n_labels, pico),
        (f"{COPIES} × PICO", COPIES * n_labels, copies),
        ("40 types, 1,000 annotators", wide.vote_lengths.sum(), simulated),
    ]
    measure("-m", "seqcrowd", "demo", "-o", folder / "demo")  # Compiles the kernels.
    for name, size, path in cases:
        options = "--method", "bsc-seq", "-o", folder / "consensus.jsonl"
        seconds, mebibytes, _ = measure("-m", "seqcrowd", "aggregate", path, *options)
        yield [name, f"{size / 1e6:.1f}", f"{seconds:.1f}", f"{mebibytes:.0f}"]


def main() -> None:
    """Print the table."""
    warnings.simplefilter("ignore", seqcrowd.SeqcrowdWarning)
    with tempfile.TemporaryDirectory() as folder:
        header = ["Corpus", "Million labels", "Seconds", "Peak MiB"]
        print_table(header, rows(Path(folder)))


if __name__ == "__main__":
    main()
