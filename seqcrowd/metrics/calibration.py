"""How well probabilities fit what turned out to be true."""

from typing import NamedTuple

import numpy as np

from seqcrowd.data.arrays import Bools, Floats, Ints

N_BINS = 10

# As in Simpson and Gurevych (2019): a true tag that was ruled out costs 230.3.
_LEAST_PROBABILITY = 1e-100


class Bin(NamedTuple):
    """The spans whose confidence is from `low` to under `high`; the last bin includes 1."""

    low: float
    high: float
    spans: int
    confidence: float
    accuracy: float


class Calibration(NamedTuple):
    """The expected calibration error, and those of the ten reliability bins that hold a span."""

    error: float
    bins: list[Bin]


def calibration(confidence: Floats, correct: Bools) -> Calibration | None:
    """Compare confidence with accuracy in bins of equal width; None if there is no span."""
    if not len(confidence):
        return None
    # Rounding keeps a confidence of 0.7 in its bin when it was stored in single precision.
    place = np.minimum(np.round(confidence.astype(np.float64) * N_BINS, 5).astype(int), N_BINS - 1)
    bins = []
    for i in np.unique(place).tolist():
        inside = place == i
        means = float(confidence[inside].mean(dtype=np.float64)), float(correct[inside].mean())
        bins.append(Bin(i / N_BINS, (i + 1) / N_BINS, int(inside.sum()), *means))
    error = sum(b.spans * abs(b.confidence - b.accuracy) for b in bins) / len(confidence)
    return Calibration(error, bins)


def cross_entropy(probabilities: Floats, tags: Ints) -> float:
    """Return the mean over tokens of minus the natural logarithm of the true tag's probability.

    A negative tag is one that has no column in `probabilities`.
    """
    of_truth = np.where(tags >= 0, probabilities[np.arange(len(tags)), tags], 0).astype(np.float64)
    return float(np.mean(-np.log(np.maximum(of_truth, _LEAST_PROBABILITY))))
