"""Time and peak memory as a corpus grows: in documents, and in labels and annotators.

Run as ``python -m benchmarks.scale``, on an idle machine. It writes about 1 GB of scratch files.
"""

import json
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import seqcrowd
from benchmarks.common import crowd, data_path, print_table
from benchmarks.processes import measure
from seqcrowd.simulation.crowds import simulate_crowd
from seqcrowd.simulation.texts import synthetic_gold

COPIES = 10
# Tokens, entity types and annotators.
SIMULATED = ((1_000_000, 40, 1000), (4000, 200, 10), (40_000, 1000, 10))
_TOKENS_PER_DOCUMENT = 20  # Of `synthetic_gold`.


def write_copies(source: Path, target: Path) -> None:
    """Repeat a corpus under new ids."""
    rows = list(map(json.loads, source.read_text("utf-8").splitlines()))
    with target.open("w") as file:
        for copy in range(COPIES):
            file.writelines(json.dumps(row | {"id": f"{copy}-{row['id']}"}) + "\n" for row in rows)


def write_simulated(n_tokens: int, n_labels: int, n_annotators: int, target: Path) -> int:
    """Write a simulated crowd's votes, five for each document; return their number of labels."""
    gold = synthetic_gold(n_tokens // _TOKENS_PER_DOCUMENT, n_labels=n_labels)
    corpus = simulate_crowd(gold, n_annotators, votes_per_document=5)
    seqcrowd.write(corpus, target)
    return int(corpus.vote_lengths.sum())


def rows(folder: Path) -> Iterator[list[str]]:
    """Run the whole default command on each corpus."""
    pico, n_labels = data_path("pico", "crowd.jsonl"), crowd("pico").vote_lengths.sum()
    write_copies(pico, copies := folder / "copies.jsonl")
    cases = [("PICO", n_labels, pico), (f"{COPIES} × PICO", COPIES * n_labels, copies)]
    for n_tokens, n_types, n_annotators in SIMULATED:
        path = folder / f"{n_types}.jsonl"
        name = f"{n_tokens:,} tokens, {n_types:,} types, {n_annotators:,} annotators"
        cases.append((name, write_simulated(n_tokens, n_types, n_annotators, path), path))
    measure("-m", "seqcrowd", "demo", "-o", folder / "demo")  # Compiles the kernels.
    for name, size, path in cases:
        run = measure("-m", "seqcrowd", "aggregate", path, "-o", folder / "consensus.jsonl")
        yield [name, f"{size / 1e6:.2f}", f"{run.seconds:.1f}", f"{run.mebibytes:.0f}"]


def on_cluster(votes: Path) -> list[str]:
    """Run the command on two Dask workers; return its seconds, and who used the processor."""
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:

        def cluster_seconds() -> float:
            return float(sum(client.run(time.process_time).values())) + time.process_time()

        before = cluster_seconds()  # This process is the scheduler.
        options = "--scheduler", client.scheduler.address, "-o", votes.with_name("consensus.jsonl")
        run = measure("-m", "seqcrowd", "aggregate", votes, *options)
        cluster = cluster_seconds() - before
    share = run.cpu_seconds / (run.cpu_seconds + cluster)
    seconds = (f"{x:.1f}" for x in (run.seconds, run.cpu_seconds, cluster))
    return [f"{COPIES} × PICO", *seconds, f"{share:.0%}"]


def main() -> None:
    """Print the tables."""
    warnings.simplefilter("ignore", seqcrowd.SeqcrowdWarning)
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Corpus", "Million labels", "Seconds", "Peak MiB"], rows(Path(folder)))
        header = ["Two workers", "Seconds", "Client's CPU seconds", "Cluster's", "Client's share"]
        print_table(header, [on_cluster(Path(folder, "copies.jsonl"))])


if __name__ == "__main__":
    main()
