"""Dawid-Skene against crowd-kit's: the same frame, the same rounds, from the frame to labels."""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene as PeerDawidSkene

from benchmarks.common import print_table
from benchmarks.item_data import answer
from seqcrowd.items import DawidSkene

N_CLASSES, N_WORKERS, LABELS_A_TASK = 4, 1000, 5


def crowd(n_labels: int) -> pd.DataFrame:
    """Simulate workers who are right between 40% and 90% of the time."""
    rng = np.random.default_rng(0)
    truth = rng.integers(N_CLASSES, size=n_labels // LABELS_A_TASK)
    skill = rng.uniform(0.2, 0.87, (N_WORKERS, 1, 1))
    confusion = skill * np.eye(N_CLASSES) + (1 - skill) / N_CLASSES
    task = np.arange(len(truth)).repeat(LABELS_A_TASK)
    return answer(truth, task, rng.integers(N_WORKERS, size=len(task)), confusion, rng)


def timed(model: Any, labels: pd.DataFrame) -> tuple[float, pd.Series]:
    """Return the seconds that a fit takes, and its answers."""
    start = time.perf_counter()
    answers = model.fit_predict(labels)
    return time.perf_counter() - start, answers.sort_index()


def main() -> None:
    """Print both times, their ratio, and how far the answers agree."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    labels = crowd(options.labels)
    ours = DawidSkene(max_iter=options.rounds, tol=0)
    peer = PeerDawidSkene(n_iter=options.rounds, tol=-np.inf)
    (our_time, our_answers), (peer_time, peer_answers) = timed(ours, labels), timed(peer, labels)
    rows = [
        ("crowd-kit", len(peer.loss_history_), f"{peer_time:.2f}", "1.0"),
        ("seqcrowd", ours.n_iter_, f"{our_time:.2f}", f"{peer_time / our_time:.1f}"),
    ]
    print_table([f"{len(labels):,} labels", "Rounds", "Seconds", "Times as fast"], rows)
    print(f"\nThe answers agree on {(our_answers == peer_answers).mean():.3%} of the tasks.")


if __name__ == "__main__":
    main()
