"""The experiments of Raykar et al. (2010), with synthetic features in place of medical ones."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.common import print_table
from benchmarks.item_data import item_crowd, item_gold
from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.items import MajorityVote, TwoCoin
from seqcrowd.learning import (
    RaykarClassifier,
    RaykarRegressor,
    TwoStageClassifier,
    TwoStageRegressor,
)

SEEDS = range(20)
UNIFORM = {"sensitivity_prior": (1, 1), "specificity_prior": (1, 1)}
# Sensitivities and specificities. The paper only plots the second crowd's, so those are ours.
CROWDS = {
    "Two experts, three novices": ([0.9, 0.8, 0.57, 0.6, 0.55], [0.95, 0.85, 0.62, 0.65, 0.58]),
    "One expert, seven novices": (
        [0.9, 0.57, 0.6, 0.55, 0.6, 0.55, 0.62, 0.58],
        [0.95, 0.62, 0.65, 0.58, 0.55, 0.6, 0.57, 0.6],
    ),
}
PRECISIONS = np.array([0.001, 0.01, 0.1, 1, 10])


def lesions(rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Draw 497 positive and 1,618 negative rows of 27 features, as hard as the paper's."""
    truth = np.repeat([1, 0], [497, 1618])
    return rng.normal(size=(len(truth), 27)) + truth[:, None] * 1.9 / np.sqrt(27), truth


def classification(sensitivity: list[float], specificity: list[float], seed: int) -> pd.DataFrame:
    """Return each method's AUCs, and its error in the annotators' rates."""
    rng = np.random.default_rng(seed)
    (X, truth), (X_test, truth_test) = lesions(rng), lesions(rng)
    chance = np.where(truth[:, None], sensitivity, 1 - np.array(specificity))
    y = (rng.random(chance.shape) < chance).astype(int)
    fits = {
        "Gold": TwoStageClassifier().fit(X, truth),
        "Joint": RaykarClassifier(**UNIFORM).fit(X, y),
        "Decoupled": TwoStageClassifier(aggregator=TwoCoin(**UNIFORM)).fit(X, y),
        "Majority vote": TwoStageClassifier(soft=False).fit(X, y),
    }
    rows = {}
    for name, fit in fits.items():
        inferred = y.mean(axis=1) if name == "Majority vote" else fit.truth_proba_[:, 1]
        rates = fit.confusion_[:, [1, 0], [1, 0]].T
        rows[name] = {
            "Training AUC": roc_auc_score(truth, fit.predict_proba(X)[:, 1]),
            "Test AUC": roc_auc_score(truth_test, fit.predict_proba(X_test)[:, 1]),
            "AUC of the truth": roc_auc_score(truth, inferred),
            "Error of the rates": 0
            if name == "Gold"
            else abs(rates - [sensitivity, specificity]).mean(),
        }
    return pd.DataFrame(rows).T


def regression(seed: int) -> pd.DataFrame:
    """Return each method's test figures on 393 training rows of 60 features, as for the polyps."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(393 + 397, 1)) + 2 * rng.normal(size=(393 + 397, 60))
    truth = 7 + 2 * X.mean(axis=1) + rng.normal(0, 1.9, len(X))
    y = truth[:393, None] + rng.normal(size=(393, len(PRECISIONS))) / np.sqrt(PRECISIONS)
    paper = RaykarRegressor(shared_error=False, bias=False)
    fits = {
        "Gold": TwoStageRegressor().fit(X[:393], truth[:393]),
        "Joint": RaykarRegressor().fit(X[:393], y),
        "Joint, the paper's equations": paper.fit(X[:393], y),
        "Mean": TwoStageRegressor().fit(X[:393], y),
    }
    rows = {
        name: {
            "RMSE": root_mean_squared_error(truth[393:], fit.predict(X[393:])),
            "Correlation": np.corrcoef(truth[393:], fit.predict(X[393:]))[0, 1],
        }
        for name, fit in fits.items()
    }
    return pd.DataFrame(rows).T


def entailment(n_annotators: int, labels: pd.DataFrame, gold: pd.Series) -> list[str]:
    """Return accuracy over 100 draws of annotators. A tie or a task without labels counts half."""
    rng, workers, scores = np.random.default_rng(0), labels["worker"].unique(), []
    for _ in range(100):
        drawn = labels[labels["worker"].isin(rng.choice(workers, n_annotators, replace=False))]
        fits = (model.fit_predict_proba(drawn)[1] for model in (MajorityVote(), TwoCoin()))
        sides = [np.sign(fit.reindex(gold.index, fill_value=0.5) - 0.5) for fit in fits]
        scores.append([50 + 50 * (side * (2 * gold - 1)).mean() for side in sides])
    return [f"{column.mean():.1f} ± {column.std():.1f}" for column in np.transpose(scores)]


def print_means(title: str, frames: list[pd.DataFrame]) -> None:
    """Print the mean of several tables."""
    mean = pd.concat(frames).groupby(level=0, sort=False).mean().map("{:.3f}".format)
    print_table([title, *mean.columns], mean.itertuples())


def main() -> None:
    """Print every table."""
    for title, rates in CROWDS.items():
        print_means(title, [classification(*rates, seed) for seed in SEEDS])
    print_means("Regression", [regression(seed) for seed in SEEDS])
    labels, gold = item_crowd("rte"), item_gold("rte")
    rows = ([n, *entailment(n, labels, gold)] for n in (20, 40, 60, 80, 100, 120, 140, 164))
    print_table(["RTE annotators", "Majority vote", "Two-coin"], rows)


if __name__ == "__main__":
    main()
