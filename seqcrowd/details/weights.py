"""What was learnt of the annotators, in a form that can be stored and applied to one question.

`seqcrowd.details.fitting` takes these tables from the aggregators of `seqcrowd.items`.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from seqcrowd.data.arrays import Floats


class ErrorRates(Struct):
    """A confusion matrix for each annotator.

    Attributes
    ----------
    shares : list of shape (n_classes,)
        The prior probability of each class.
    rates : dict of str to list of shape (n_classes, n_classes)
        The probability of each answer (rows) given each true class (columns).
    usual : list of shape (n_classes, n_classes)
        The same for an annotator who was not seen in the fit.
    """

    shares: list[float]
    rates: dict[str, list[list[float]]]
    usual: list[list[float]]

    def posterior(self, answers: Sequence[tuple[str, int]]) -> Floats:
        """Return the probability of each class, given pairs of annotator and class."""
        factors = [self.rates.get(name, self.usual)[given] for name, given in answers]
        log_joint = np.log([self.shares, *factors]).sum(axis=0)
        posterior: Floats = np.exp(log_joint - np.logaddexp.reduce(log_joint))
        return posterior


class Precisions(Struct):
    """How precisely each annotator gives a number.

    Attributes
    ----------
    annotators : dict of str to (precision, bias)
    usual : float
        The precision of an annotator who was not seen in the fit.
    spread : float
        The variance of the true numbers.
    """

    annotators: dict[str, tuple[float, float]]
    usual: float
    spread: float

    def mean(self, answers: Sequence[tuple[str, float]]) -> tuple[float, float]:
        """Return the weighted mean, within the range of the answers, and its reliability."""
        given = np.array([number for _, number in answers])
        learnt = [self.annotators.get(name, (self.usual, 0.0)) for name, _ in answers]
        precision, bias = np.array(learnt).T
        mean = np.average(given - bias, weights=precision).clip(given.min(), given.max())
        return float(mean), float(self.spread / (self.spread + 1 / precision.sum()))
