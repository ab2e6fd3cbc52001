"""Train any scikit-learn predictor on soft or weighted targets, once in each EM iteration."""

import warnings
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from seqcrowd.data.arrays import Array, Floats
from seqcrowd.errors import InputError
from seqcrowd.learning.linear import NewtonLogistic, NewtonRidge, log_probabilities

_NEGLIGIBLE_WEIGHT = 1e-3
_LEAST_PROBABILITY = 1e-12
_ROWS_PER_ITERATION = 4000  # Small data get several epochs, or a network would hardly learn.
_MOST_EPOCHS = 20


class Trainer:
    """A copy of a predictor, and the features on which it learns.

    A predictor that learns by epochs, as an MLP does, gets a few of them in each iteration if
    `stepwise`. Any other is fitted again, from its last state if it has ``warm_start`` set. The
    transformers of a pipeline are fitted once, with the first targets.
    """

    def __init__(self, predictor: Any, X: Any, seed: int, *, stepwise: bool = True) -> None:
        predictor = clone(predictor)
        unseeded = [n for n, v in predictor.get_params().items() if _is_seed(n) and v is None]
        predictor.set_params(**dict.fromkeys(unseeded, seed))
        steps: list[Any] = predictor.steps if isinstance(predictor, Pipeline) else [("", predictor)]
        *self._steps, (self._name, self._last) = steps
        if not has_fit_parameter(self._last, "sample_weight"):
            raise InputError(
                f"{type(self._last).__name__} takes no sample weights", "Use a predictor that does"
            )
        if isinstance(self._last, NewtonLogistic | NewtonRidge):
            self._last.set_params(warm_start=True)
        by_epochs = hasattr(self._last, "partial_fit") and hasattr(self._last, "max_iter")
        self._stepwise = stepwise and by_epochs and not getattr(self._last, "early_stopping", False)
        self._X, self._transformed = X, not self._steps

    @property
    def predictor(self) -> Any:
        """The predictor as it stands."""
        return Pipeline([*self._steps, (self._name, self._last)]) if self._steps else self._last

    def branch(self) -> Self:
        """Return an independent trainer that starts from the current weights."""
        other = copy(self)
        other._last = deepcopy(self._last)
        return other

    def classify(self, targets: Floats) -> tuple[Floats, float]:
        """Fit soft `targets`, (n_samples, n_classes); return log probabilities and the penalty."""
        self._transform(targets.argmax(axis=1))
        if isinstance(self._last, NewtonLogistic):
            self._last.fit_soft(self._X, targets)
            scores = self._X @ self._last.coef_.T + self._last.intercept_
            return log_probabilities(scores), self._last.penalty_
        kept, classes = targets > _NEGLIGIBLE_WEIGHT, np.arange(targets.shape[1])
        kept[targets.argmax(axis=0), classes] = True  # The predictor must know of every class.
        rows, labels = np.nonzero(kept)
        weights = np.maximum(targets[kept], _NEGLIGIBLE_WEIGHT)
        self._learn(self._X[rows], labels, weights, classes=classes)
        return np.log(np.maximum(probabilities(self._last, self._X), _LEAST_PROBABILITY)), 0.0

    def regress(self, targets: Floats, weights: Floats) -> tuple[Floats, float]:
        """Fit weighted `targets`, (n_samples,); return the predictions and a penalty of zero."""
        self._transform(targets)
        rows = np.flatnonzero(weights)
        self._learn(self._X[rows], targets[rows], weights[rows] / weights[rows].mean())
        return self._last.predict(self._X), 0.0

    def _transform(self, y: Array) -> None:
        if not self._transformed:
            transformers = Pipeline(self._steps)
            self._X = transformers.fit_transform(self._X, y)
            self._steps, self._transformed = transformers.steps, True

    def _learn(self, X: Any, y: Array, weights: Floats, **classes: Array) -> None:
        with warnings.catch_warnings():
            if getattr(self._last, "warm_start", False):  # It goes on in the next iteration.
                warnings.simplefilter("ignore", ConvergenceWarning)
            if not self._stepwise:
                self._last.fit(X, y, sample_weight=weights)
                return
            for _ in range(np.clip(_ROWS_PER_ITERATION // len(y), 1, _MOST_EPOCHS)):
                self._last.partial_fit(X, y, sample_weight=weights, **classes)


def probabilities(classifier: Any, X: Any) -> Floats:
    """Return class probabilities; for a classifier that has none, the softmax of its scores."""
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X), float)
    return np.exp(log_probabilities(classifier.decision_function(X)))


def _is_seed(name: str) -> bool:
    return name.rpartition("__")[2] == "random_state"
