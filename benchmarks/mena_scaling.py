"""Time, memory and parameters against the number of annotators, on Setup 1 of Mena et al."""

import time
import tracemalloc

from benchmarks.common import print_table
from benchmarks.item_data import Gaussians
from seqcrowd.learning.methods import make_learner

METHODS = "raykar", "cmm", "cmoa"
N_ANNOTATORS = 100, 1500, 10_000
ROUNDS = 50


def measure(data: Gaussians, method: str, n_annotators: int) -> list[object]:
    """Return a row of the table. Memory is traced in a second fit, since tracing takes time."""
    labels, _ = data.crowd(n_annotators, seed=0)
    model = make_learner(method).set_params(max_iter=ROUNDS, tol=0, n_init=1)
    start = time.perf_counter()
    model.fit(data.X, labels)
    milliseconds = 1000 * (time.perf_counter() - start) / ROUNDS
    tracemalloc.start()
    model.fit(data.X, labels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    if method == "raykar":
        n_parameters = model.confusion_[:, :, 1:].size
    else:
        n_parameters = model.candidates_["n_parameters"].item()
    return [
        method,
        f"{n_annotators:,}",
        f"{milliseconds:.1f}",
        f"{peak / 1e6:.1f}",
        f"{n_parameters:,}",
    ]


def main() -> None:
    """Print the table."""
    data = Gaussians.read()
    make_learner("cmm").fit(data.X, data.truth)  # What is loaded on first use is not timed.
    print_table(
        ["Method", "Annotators", "ms a round", "Peak MB", "Annotator parameters"],
        (measure(data, method, n) for method in METHODS for n in N_ANNOTATORS),
    )


if __name__ == "__main__":
    main()
