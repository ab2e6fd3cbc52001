"""Classifiers learnt from the LabelMe crowd, as in tables 4 and 5 of Mena et al.

The precision of the logistic regression's prior is chosen on the validation split.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import data_path, print_table
from benchmarks.item_data import item_crowd, item_gold
from seqcrowd.data.arrays import Floats
from seqcrowd.learning import NewtonLogistic, js_divergence
from seqcrowd.learning.methods import make_learner

METHODS = "soft-mv", "hard-mv", "ds", "raykar", "cmm", "cmoa"
ANONYMOUS_METHODS = "ds", "raykar", "cmoa"  # The others never see who gave a label.
PRECISIONS = 30, 100, 300, 1000
SEEDS = range(5)


def split(name: str) -> tuple[Floats, pd.Series]:
    """Read the features and the gold of a split."""
    gold = item_gold("labelme", "gold.csv" if name == "train" else f"gold.{name}.csv")
    return np.load(data_path("items", "labelme", f"features.{name}.npy")), gold.sort_index()


def true_confusions(labels: pd.DataFrame, fit: Any) -> tuple[Floats, Floats]:
    """Return each worker's observed confusion with the gold, and the whole crowd's."""
    classes, gold = pd.Index(fit.classes_), split("train")[1][labels["task"]]
    counts = np.zeros(fit.confusion_.shape)
    worker = fit.workers_.index.get_indexer(labels["worker"])
    np.add.at(counts, (worker, classes.get_indexer(gold), classes.get_indexer(labels["label"])), 1)
    each, whole = (
        c / np.maximum(c.sum(axis=-1, keepdims=True), 1) for c in (counts, counts.sum(0))
    )
    return each, whole


def row(method: str, labels: pd.DataFrame, scored: str) -> list[object]:
    """Choose the precision, then score the fits of every seed on the split `scored`."""
    (X, gold), valid, test = split("train"), split("valid"), split(scored)

    def fit(precision: float | None, seed: int = 0) -> Any:
        model = make_learner(method)
        if "n_init" in model.get_params():
            model.set_params(n_init=1)  # So that the seeds show how much the start matters.
        return model.set_params(predictor=NewtonLogistic(precision), random_state=seed).fit(
            X, labels
        )

    tried = {precision: fit(precision) for precision in PRECISIONS}
    best = max(tried, key=lambda precision: tried[precision].score(*valid))
    fits = [tried[best], *(fit(best, seed) for seed in SEEDS[1:])]
    accuracy = 100 * np.array([one.score(*test) for one in fits])
    each, whole = true_confusions(labels, fits[0])
    return [
        method,
        best,
        f"{100 * np.mean([one.score(X, gold) for one in fits]):.1f}",
        f"{accuracy.mean():.1f} ± {accuracy.std():.1f}",
        f"{100 * fit(None).score(*test):.1f}",
        f"{np.mean([js_divergence(each, one.confusion_) for one in fits]):.3f}",
        f"{np.mean([js_divergence(whole, one.global_confusion_) for one in fits]):.3f}",
    ]


def main() -> None:
    """Print the table for the crowd as it is, and for every label coming from someone else."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    scored = parser.parse_args().split
    header = ["Precision", "Train", scored.title(), "Untuned", "I-JS", "G-JS"]
    labels = item_crowd("labelme")
    print_table(["Method", *header], (row(method, labels, scored) for method in METHODS))
    anonymous = labels.assign(worker=range(len(labels)))
    print_table(["Anonymous", *header], (row(m, anonymous, scored) for m in ANONYMOUS_METHODS))
    ideal = NewtonLogistic().fit(*split("train")).score(*split(scored))
    print(f"\nTrained on gold: {100 * ideal:.1f}")


if __name__ == "__main__":
    main()
