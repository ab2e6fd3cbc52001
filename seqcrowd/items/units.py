"""Convert the Gaussian model's standardised estimates to the units of the labels."""

from typing import NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Floats
from seqcrowd.items.gaussian import GaussianState, Numbers

_OUTLIER_FACTOR = 10  # Times the 90th percentile of the labels' distance from the truth.


class Units(NamedTuple):
    """The map from the model's truth to answers: ``offset + factor * truth``."""

    offset: float
    factor: float

    @classmethod
    def of(cls, numbers: Numbers, state: GaussianState) -> Self:
        """Fit the map by least squares.

        Labels cannot show whether all the workers share a bias or a scale. Unless known answers
        settle it, the average label is taken to have neither, as the plain mean takes it: the map
        is the line that best predicts the labels, leaving out outliers such as typing errors.
        """
        if numbers.is_known.any():
            return cls(numbers.centre, numbers.unit)
        truth = state.crowd.mean[numbers.labels.task]
        distance = np.abs(numbers.given - truth)
        usual = distance <= _OUTLIER_FACTOR * np.quantile(distance, 0.9)
        truth, given = truth[usual], numbers.given[usual]
        covariance = np.mean((truth - truth.mean()) * (given - given.mean()))
        slope = covariance / truth.var() if covariance > 1e-20 else 1.0
        intercept = given.mean() - slope * truth.mean()
        return cls(numbers.centre + numbers.unit * intercept, numbers.unit * slope)

    def answers(self, numbers: Numbers, truth: Floats) -> Floats:
        """Return an answer for each task, with the known ones exactly as they were given."""
        _, known = numbers.labels.numbers()
        return np.where(numbers.is_known, known, self.offset + self.factor * truth)

    def describe_workers(self, numbers: Numbers, state: GaussianState) -> dict[str, Floats]:
        """Return each worker's precision, noise, bias at the mean label, and scale."""
        workers = state.workers
        noise = np.sqrt(workers.noise) * numbers.unit
        scale = workers.scale.mean * numbers.unit / self.factor
        bias = workers.bias.amount.mean * numbers.unit - scale * (self.offset - numbers.centre)
        return {"precision": noise**-2, "noise": noise, "bias": bias, "scale": scale}
