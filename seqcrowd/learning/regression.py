"""Regression from several workers' numbers."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from seqcrowd.data.arrays import Floats
from seqcrowd.items.em import run_em
from seqcrowd.items.gaussian import GaussianWorkers, Numbers, em_iterations
from seqcrowd.items.labels import Labels
from seqcrowd.items.units import Units
from seqcrowd.learning.base import CrowdEstimator
from seqcrowd.learning.linear import NewtonRidge
from seqcrowd.learning.targets import crowd_labels, row_ids


class CrowdRegressor(RegressorMixin, CrowdEstimator):  # type: ignore[misc]
    """A regressor learnt from several workers' numbers.

    Attributes
    ----------
    truth_ : array of shape (n_samples,)
        The inferred truth of the training rows.
    offset_, factor_ : float
        `predictor_` works in standard units: a prediction is ``offset_ + factor_ * its output``.
    """

    offset_: float
    factor_: float

    def predict(self, X: Any) -> Floats:
        """Return the expected value."""
        features = self._features(X)
        return np.asarray(self.offset_ + self.factor_ * self.predictor_.predict(features), float)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions on the labels, which may be gold or a crowd's."""
        labels = crowd_labels(y, row_ids(X))
        weights = None if sample_weight is None else np.asarray(sample_weight)[labels.task]
        predicted = self.predict(X)[labels.task]
        return float(r2_score(labels.numbers()[0], predicted, sample_weight=weights))

    def _default_predictor(self) -> Any:
        return NewtonRidge()


class RaykarRegressor(CrowdRegressor):
    """A regressor, the workers' precisions and the truth, learnt jointly (Raykar et al. 2010).

    Parameters
    ----------
    predictor : regressor, optional
        Any that takes sample weights; by default `NewtonRidge`.
    shared_error : bool
        Model the regressor's residual as one term shared by all of a task's workers. Their
        precisions can then be estimated even where the features predict little. False
        merges it into each worker's noise, which gives equations 10 and 11 of the paper.
    bias, scale : bool
        Learn and remove each worker's bias and scale, as `seqcrowd.items.WeightedMean` does.
    prior_labels : float
        The number of pseudo-labels of each worker, at the crowd's usual precision.
    max_iter, tol
        The most EM iterations, and the change in the objective per label at which to stop.
    random_state : int, RandomState or None

    Attributes
    ----------
    trace_, n_iter_, converged_
        As for `RaykarClassifier`; the trace leaves out the predictor's penalty.
    """

    def __init__(
        self,
        predictor: Any = None,
        *,
        shared_error: bool = True,
        bias: bool = True,
        scale: bool = False,
        prior_labels: float = 5.0,
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.predictor = predictor
        self.shared_error = shared_error
        self.bias = bias
        self.scale = scale
        self.prior_labels = prior_labels
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit(self, X: Any, labels: Labels, rng: np.random.Generator) -> None:
        numbers, trainer = Numbers.of(labels), self._trainer(X, rng)
        model = GaussianWorkers(self.prior_labels, self.bias, self.scale)
        steps = em_iterations(numbers, model, trainer.regress, exact=not self.shared_error)
        run = run_em([steps], self, len(labels))
        units = Units.of(numbers, run.state) if self.scale else Units(numbers.centre, numbers.unit)
        self.predictor_, (self.offset_, self.factor_) = trainer.predictor, units
        self.truth_ = units.answers(numbers, run.state.posterior.mean)
        self.workers_ = labels.worker_table(units.describe_workers(numbers, run.state))
        self._record_run(run)
