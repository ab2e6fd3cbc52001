"""Accuracy of the item aggregators, on real crowds and on simulated ones."""

import itertools

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.item_data import answer, item_crowd, item_gold
from seqcrowd.data.arrays import Floats
from seqcrowd.items import DawidSkene, make_aggregator

CLASS_METHODS = "mv", "ds", "ibcc", "mace", "auto"
NUMBER_METHODS = "mean", "median", "auto"
HABITS = "even errors", "a third spam", "shared confusions"


def anaesthetists() -> None:
    """Print the fit to table 1 of Dawid and Skene (1979)."""
    model = DawidSkene().fit(item_crowd("anaesthetists"))
    rows = [
        ("Class shares", model.class_shares_.round(3).tolist()),
        ("Log likelihood", f"{model.log_likelihood_:.3f}"),
        ("Observer 1's diagonal", np.diag(model.error_rates_.loc[1]).round(2).tolist()),
        ("Classes", "".join(map(str, model.labels_))),
    ]
    print_table(["Anaesthetists", ""], rows)


def score(name: str, method: str, kind: str) -> str:
    """Return the accuracy on a corpus, or for numbers the RMSE."""
    gold = item_gold(name)
    found = make_aggregator(method, kind=kind).fit_predict(item_crowd(name))[gold.index]
    if kind == "number":
        return f"{np.sqrt(((found - gold) ** 2).mean()):#.3g}"
    return f"{100 * (found == gold).mean():.2f}"


def confusions(habit: str, n_workers: int, n_classes: int, rng: np.random.Generator) -> Floats:
    """Draw workers who have one of the `HABITS`."""
    right = np.eye(n_classes)
    if habit == "shared confusions":
        usual = 0.6 * right + 0.25 * np.roll(right, 1, axis=1) + 0.15 / n_classes
        return np.stack([rng.dirichlet(8 * row, n_workers) for row in usual], axis=1)
    accuracy = rng.beta(6, 2.5, (n_workers, 1, 1))
    matrices = accuracy * right + (1 - accuracy) * (1 - right) / (n_classes - 1)
    if habit == "a third spam":
        spams = rng.random(n_workers) < 1 / 3
        matrices[spams] = rng.dirichlet(np.full(n_classes, 0.7), (spams.sum(), 1))
    return matrices


def simulated(habit: str, n_workers: int, n_classes: int, seed: int) -> pd.Series:
    """Return each method's accuracy on 600 tasks with four labels, a few workers giving most."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(n_classes, 600, p=rng.dirichlet(np.full(n_classes, 3)))
    activity = np.arange(1, n_workers + 1) ** -0.8
    worker = [rng.choice(n_workers, 4, False, activity / activity.sum()) for _ in truth]
    matrices = confusions(habit, n_workers, n_classes, rng)
    labels = answer(truth, np.arange(len(truth)).repeat(4), np.concatenate(worker), matrices, rng)
    found = {method: make_aggregator(method).fit_predict(labels) for method in CLASS_METHODS}
    return pd.DataFrame(found).eq(truth, axis=0).mean()


def main() -> None:
    """Print every table."""
    anaesthetists()
    names = "rte", "dog", "web", "labelme"
    rows = [[method, *(score(name, method, "class") for name in names)] for method in CLASS_METHODS]
    rows.append(["auto, as ordinal", "", "", score("web", "auto", "ordinal"), ""])
    print_table(["Accuracy", *names], rows)
    numeric = "movie-reviews", "affect-valence"
    rows = [[m, *(score(name, m, "number") for name in numeric)] for m in NUMBER_METHODS]
    print_table(["RMSE", *numeric], rows)
    crowds = list(itertools.product((8, 60, 1000), (2, 5, 15), (100, 101)))
    means = (np.mean([simulated(habit, *crowd) for crowd in crowds], axis=0) for habit in HABITS)
    print_table(
        ["Simulated accuracy", *CLASS_METHODS],
        (
            [habit, *(f"{100 * x:.1f}" for x in row)]
            for habit, row in zip(HABITS, means, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
