"""Predict the ratings of film reviews from their words, having learnt from a crowd's ratings."""

from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline

from benchmarks.common import data_path, print_table
from benchmarks.item_data import item_crowd, item_gold
from seqcrowd.learning import RaykarRegressor, TwoStageRegressor


def term_counts(split: str) -> list[dict[str, int]]:
    """Read lines of ``N term:count ...``."""
    lines = data_path("items", "movie-reviews", f"features_{split}.txt").read_text().splitlines()
    pairs = ([pair.split(":") for pair in line.split()[1:]] for line in lines)
    return [{term: int(count) for term, count in row} for row in pairs]


def main() -> None:
    """Print the test figures of each method."""
    words = make_pipeline(DictVectorizer(), TfidfTransformer(sublinear_tf=True))
    X, X_test = words.fit_transform(term_counts("train")), words.transform(term_counts("test"))
    truth = np.loadtxt(data_path("items", "movie-reviews", "labels_test.txt"))
    labels, gold = item_crowd("movie-reviews"), item_gold("movie-reviews").sort_index()

    def scores(model: Any, y: Any) -> list[str]:
        predicted = model.fit(X, y).predict(X_test)
        return [f"{score(truth, predicted):.4f}" for score in (root_mean_squared_error, r2_score)]

    rows = [
        ["Workers' mean", *scores(TwoStageRegressor(), labels)],
        ["raykar", *scores(RaykarRegressor(), labels)],
        ["Gold", *scores(TwoStageRegressor(), gold)],
    ]
    print_table(["Trained on", "RMSE", "R²"], rows)


if __name__ == "__main__":
    main()
