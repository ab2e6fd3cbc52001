"""Setup 1 of Mena et al.: test accuracy against the number of annotators, over five crowds."""

import numpy as np

from benchmarks.common import print_table
from benchmarks.item_data import Gaussians
from seqcrowd.learning import NewtonLogistic, js_divergence
from seqcrowd.learning.methods import make_learner

METHODS = "soft-mv", "hard-mv", "ds", "raykar", "cmm", "cmoa"
N_ANNOTATORS = 100, 500, 1500, 3500, 6000, 10_000
SEEDS = range(5)


def measure(data: Gaussians, method: str, n_annotators: int, seed: int) -> tuple[float, ...]:
    """Return test accuracy, I-JS and G-JS."""
    labels, confusion = data.crowd(n_annotators, seed)
    fit = make_learner(method).set_params(random_state=seed).fit(data.X, labels)
    return (
        100 * fit.score(data.X_test, data.truth_test),
        js_divergence(confusion[fit.workers_.index], fit.confusion_),
        js_divergence(confusion[labels["worker"]].mean(axis=0), fit.global_confusion_),
    )


def main() -> None:
    """Print a table for each measure."""
    data = Gaussians.read()
    means = np.array(
        [
            [np.mean([measure(data, method, n, seed) for seed in SEEDS], 0) for n in N_ANNOTATORS]
            for method in METHODS
        ]
    )
    for i, (title, digits) in enumerate([("Accuracy", 1), ("I-JS", 3), ("G-JS", 3)]):
        cells = np.char.mod(f"%.{digits}f", means[:, :, i])
        print_table([title, *(f"{n:,}" for n in N_ANNOTATORS)], np.column_stack([METHODS, cells]))
    ideal = NewtonLogistic().fit(data.X, data.truth).score(data.X_test, data.truth_test)
    print(f"\nTrained on gold: {100 * ideal:.1f}")


if __name__ == "__main__":
    main()
