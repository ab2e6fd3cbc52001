"""Bring what was learnt of numbers back to the units of the labels."""

from typing import NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Floats
from seqcrowd.items.gaussian import Belief, Numbers

_WILD = 10  # Times the distance from the truth within which nine labels in ten lie.


class Units(NamedTuple):
    """The map from the model's truth to answers: ``offset + factor * truth``."""

    offset: float
    factor: float

    @classmethod
    def of(cls, numbers: Numbers, belief: Belief) -> Self:
        """Find the map.

        Labels cannot show whether all the workers share a bias or a scale. Unless known answers
        settle it, the average label is taken to have neither, as the plain mean takes it: the map
        is the line that best predicts the labels, leaving out wild ones, such as a slip of the key.
        """
        if numbers.is_known.any():
            return cls(numbers.centre, numbers.unit)
        truth = belief.crowd.mean[numbers.labels.task]
        distance = np.abs(numbers.given - truth)
        usual = distance <= _WILD * np.quantile(distance, 0.9)
        truth, given = truth[usual], numbers.given[usual]
        covariance = np.mean((truth - truth.mean()) * (given - given.mean()))
        slope = covariance / truth.var() if covariance > 1e-20 else 1.0
        intercept = given.mean() - slope * truth.mean()
        return cls(numbers.centre + numbers.unit * intercept, numbers.unit * slope)

    def answers(self, numbers: Numbers, truth: Floats) -> Floats:
        """Return an answer for each task, with the known ones exactly as they were given."""
        _, known = numbers.labels.numbers()
        return np.where(numbers.is_known, known, self.offset + self.factor * truth)

    def describe_workers(self, numbers: Numbers, belief: Belief) -> dict[str, Floats]:
        """Return each worker's precision, noise, bias at the mean label, and scale."""
        workers = belief.workers
        noise = np.sqrt(workers.noise) * numbers.unit
        scale = workers.scale.mean * numbers.unit / self.factor
        bias = workers.bias.amount.mean * numbers.unit - scale * (self.offset - numbers.centre)
        return {"precision": noise**-2, "noise": noise, "bias": bias, "scale": scale}
