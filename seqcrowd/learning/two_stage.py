"""The baselines: aggregate the labels without the features, then train on the result."""

from typing import Any

import numpy as np

from seqcrowd.errors import InputError
from seqcrowd.items.base import Aggregator, ClassAggregator
from seqcrowd.items.label_matrix import LabelMatrix
from seqcrowd.items.labels import Labels
from seqcrowd.items.numbers import Mean
from seqcrowd.items.voting import MajorityVote
from seqcrowd.learning.base import CrowdClassifier
from seqcrowd.learning.regression import CrowdRegressor


class TwoStageClassifier(CrowdClassifier):
    """Aggregate classes, then train on them.

    Parameters
    ----------
    predictor : classifier, optional
        Any that takes sample weights; by default `NewtonLogistic`.
    aggregator : aggregator of classes from `seqcrowd.items`, optional
        By default `MajorityVote`.
    soft : bool
        Train on the probabilities of the classes, not only on the likeliest.
    random_state : int, RandomState or None

    Attributes
    ----------
    aggregator_ : Aggregator
        The fitted copy.
    """

    def __init__(
        self,
        predictor: Any = None,
        *,
        aggregator: ClassAggregator | None = None,
        soft: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.predictor = predictor
        self.aggregator = aggregator
        self.soft = soft
        self.random_state = random_state

    def _fit(self, X: Any, labels: Labels, rng: np.random.Generator) -> None:
        aggregator = self.aggregator or MajorityVote()
        if not isinstance(aggregator, ClassAggregator):
            raise InputError("The aggregator gives numbers", "Use TwoStageRegressor")
        self._record_classes(labels)
        self.aggregator_ = aggregator.unfitted().fit(labels)
        votes, seen = LabelMatrix.of(labels), labels.seen[:, None]
        truth = self.aggregator_.probas_.reindex(columns=labels.values).to_numpy()
        if not self.soft:
            truth = votes.one_hot(truth.argmax(axis=1))
        trainer = self._trainer(X, rng, stepwise=False)
        predicted, _ = trainer.classify(truth * seen)
        self.predictor_ = trainer.predictor
        self._record_truth(labels, votes, np.where(seen, truth, np.exp(predicted)))


class TwoStageRegressor(CrowdRegressor):
    """Aggregate numbers, then train on them.

    Parameters
    ----------
    predictor : regressor, optional
        Any that takes sample weights; by default `NewtonRidge`.
    aggregator : aggregator of numbers from `seqcrowd.items`, optional
        By default `Mean`.
    random_state : int, RandomState or None

    Attributes
    ----------
    aggregator_ : Aggregator
        The fitted copy.
    """

    def __init__(
        self, predictor: Any = None, *, aggregator: Aggregator | None = None, random_state: Any = 0
    ) -> None:
        self.predictor = predictor
        self.aggregator = aggregator
        self.random_state = random_state

    def _fit(self, X: Any, labels: Labels, rng: np.random.Generator) -> None:
        aggregator = self.aggregator or Mean()
        if isinstance(aggregator, ClassAggregator):
            raise InputError("The aggregator gives classes", "Use TwoStageClassifier")
        self.aggregator_ = aggregator.unfitted().fit(labels)
        truth, seen = self.aggregator_.labels_.to_numpy(), labels.seen
        self.offset_, self.factor_ = truth[seen].mean(), truth[seen].std() or 1.0
        trainer = self._trainer(X, rng, stepwise=False)
        standard = np.where(seen, (truth - self.offset_) / self.factor_, 0)
        predicted, _ = trainer.regress(standard, seen.astype(float))
        self.predictor_, self.workers_ = trainer.predictor, self.aggregator_.workers_
        self.truth_ = np.where(seen, truth, self.offset_ + self.factor_ * predicted)
