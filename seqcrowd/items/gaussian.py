"""Numbers from workers who each have a precision, and perhaps a bias and a scale.

Worker j reports ``scale[j] * truth + bias[j]`` with Gaussian noise, all measured from the mean
label (Raykar et al. 2010, section 5). Plain maximum likelihood ends with the truth equal to one
worker's labels and that worker's precision infinite. Two things prevent it here: the truth is
integrated out, so that no worker is credited for agreeing with themselves, and every worker starts
with a few imagined labels as precise as the crowd's. Biases and scales are integrated out too,
under priors whose widths are learnt, so they fade where workers do not differ in them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Bools, Floats
from seqcrowd.errors import InputError
from seqcrowd.items.em import Rounds
from seqcrowd.items.labels import Labels

_LEAST_NOISE = 1e-6  # Where workers agree exactly, their noise would fall for ever.
_LEAST_SPREAD = 1e-12
_USUAL_SPREAD = 0.1  # Of biases and scales, in the one imagined worker that their prior adds.

MeanPrior = Callable[[Floats, Floats], tuple[Floats | float, float]]
"""Learns from weighted estimates of the truth what to expect of a task before its labels.

Returns the expected value, for all tasks or for each, and what its parameters cost the objective.
"""


@dataclass(frozen=True, eq=False)
class Numbers:
    """Labels and known answers (NaN if none), less their `centre` and in units of their spread."""

    labels: Labels
    given: Floats
    known: Floats
    centre: float
    unit: float

    @classmethod
    def of(cls, labels: Labels) -> Self:
        """Take the values of labels as numbers."""
        given, known = labels.numbers()
        size = np.abs(given).max() or 1.0  # Keeps squares from overflowing.
        centre, unit = (given / size).mean() * size, (given / size).std() * size or 1.0
        return cls(labels, (given - centre) / unit, (known - centre) / unit, centre, unit)

    @property
    def is_known(self) -> Bools:
        """Which tasks have a known answer."""
        return ~np.isnan(self.known)


class Estimate(NamedTuple):
    """A Gaussian for each task, or for each worker."""

    mean: Floats
    variance: Floats

    @property
    def square(self) -> Floats:
        """The expected square."""
        return self.mean**2 + self.variance


class Effect(NamedTuple):
    """A way in which workers differ: each one's amount of it, and its variance among them."""

    amount: Estimate
    spread: float = _USUAL_SPREAD

    def learn(self, evidence: Floats, precision: Floats) -> "Effect":
        """Update from each worker's precision-weighted evidence, and its precision."""
        variance = 1 / (precision + 1 / self.spread)
        amount = Estimate(evidence * variance, variance)
        return Effect(amount, (amount.square.sum() + _USUAL_SPREAD) / (len(variance) + 1))

    def cost(self) -> float:
        """Return the divergence from the prior; nothing for an effect that is not in use."""
        if not self.amount.variance.any():
            return 0.0
        widths = np.append(self.amount.variance, _USUAL_SPREAD) / self.spread
        return _divergence(widths) + float((self.amount.mean**2).sum()) / (2 * self.spread)


class Workers(NamedTuple):
    """Each worker's noise variance, bias and stretch (their scale less 1), and the usual noise."""

    noise: Floats
    bias: Effect
    stretch: Effect
    usual_noise: float

    @property
    def scale(self) -> Estimate:
        """Each worker's scale."""
        return Estimate(1 + self.stretch.amount.mean, self.stretch.amount.variance)


class Belief(NamedTuple):
    """What a round has learnt.

    Attributes
    ----------
    workers : Workers
    crowd : Estimate
        What a task's labels alone say of it.
    posterior : Estimate
        What they say together with the prior.
    spread : float
        Variance of the truth around the prior's mean.
    """

    workers: Workers
    crowd: Estimate
    posterior: Estimate
    spread: float


@dataclass(frozen=True)
class GaussianWorkers:
    """The prior of the workers: how many imagined labels each has, and what may differ."""

    strength: float
    bias: bool
    scale: bool

    def __post_init__(self) -> None:
        if not 0 < self.strength < np.inf:
            raise InputError(f"prior_labels is {self.strength!r}", "Give a number above 0")

    def start(self, n_workers: int) -> Workers:
        """Return workers who are all alike."""

        def effect(in_use: bool) -> Effect:
            return Effect(Estimate(np.zeros(n_workers), np.full(n_workers, _USUAL_SPREAD * in_use)))

        return Workers(np.ones(n_workers), effect(self.bias), effect(self.scale), 1.0)

    def learn(self, numbers: Numbers, truth: Estimate, workers: Workers) -> Workers:
        """Regress each worker's labels on the truth."""
        labels, noise = numbers.labels, workers.noise
        n, truth = labels.per_worker(), Estimate(*(part[labels.task] for part in truth))
        if self.scale:
            unbiased = numbers.given - workers.bias.amount.mean[labels.worker]
            evidence = labels.per_worker(unbiased * truth.mean - truth.square)
            precision = labels.per_worker(truth.square)
            stretch = workers.stretch.learn(evidence / noise, precision / noise)
            workers = workers._replace(stretch=stretch)
        if self.bias:
            errors = numbers.given - workers.scale.mean[labels.worker] * truth.mean
            bias = workers.bias.learn(labels.per_worker(errors) / noise, n / noise)
            workers = workers._replace(bias=bias)
        squares = labels.per_worker(_squared_errors(numbers, workers, truth))
        noise = (squares + self.strength * workers.usual_noise) / (n + self.strength)
        noise = np.maximum(noise, _LEAST_NOISE)
        return workers._replace(noise=noise, usual_noise=1 / float(np.mean(1 / noise)))

    def cost(self, workers: Workers) -> float:
        """Return what the workers' distance from their prior takes off the objective."""
        noise = self.strength * _divergence(workers.usual_noise / workers.noise)
        return noise + workers.bias.cost() + workers.stretch.cost()


def rounds(
    numbers: Numbers, model: GaussianWorkers, mean_prior: MeanPrior, *, exact: bool = False
) -> Rounds[Belief]:
    """Learn the workers from the truth and the truth from the workers, in turn.

    If `exact`, the truth is taken to be just what `mean_prior` expects.
    """
    workers, spread = model.start(len(numbers.labels.workers)), _LEAST_SPREAD if exact else 1.0
    seen = numbers.labels.seen
    while True:
        crowd, fit = _pool(numbers, workers)
        weights = 1 / (spread + crowd.variance)
        expected, cost = mean_prior(crowd.mean, weights)
        gap, trust = crowd.mean - expected, spread * weights
        posterior = Estimate(expected + trust * gap, spread * np.maximum(1 - trust, 0))
        fit += _log_density(gap[seen] ** 2, 1 / weights[seen])
        yield Belief(workers, crowd, posterior, spread), fit - cost - model.cost(workers)
        workers = model.learn(numbers, posterior, workers)
        if not exact:
            scatter = ((trust * gap) ** 2 + posterior.variance)[seen].mean()
            spread = max(float(scatter), _LEAST_SPREAD)


def common_mean(estimates: Floats, weights: Floats) -> tuple[float, float]:
    """Expect the same of every task."""
    return float(np.average(estimates, weights=weights)), 0.0


def _pool(numbers: Numbers, workers: Workers) -> tuple[Estimate, float]:
    """Return the precision-weighted mean of each task, and the log density of labels around it."""
    labels, who = numbers.labels, numbers.labels.worker
    unbiased = numbers.given - workers.bias.amount.mean[who]
    precision = labels.per_task((workers.scale.square / workers.noise)[who])
    inferred = (precision > 0) & ~numbers.is_known
    mean, doubt = np.nan_to_num(numbers.known), np.where(numbers.is_known, 0, np.inf)
    doubt[inferred] = 1 / precision[inferred]
    total = labels.per_task((workers.scale.mean / workers.noise)[who] * unbiased)
    mean[inferred] = total[inferred] * doubt[inferred]
    squares = _squared_errors(numbers, workers, Estimate(mean[labels.task], np.zeros(len(labels))))
    fit = _log_density(squares, workers.noise[who]) - _log_density(0.0, doubt[inferred])
    return Estimate(mean, doubt), fit


def _squared_errors(numbers: Numbers, workers: Workers, truth: Estimate) -> Floats:
    """Return the expected square of each label's noise, given the truth behind each label."""
    who, bias, scale = numbers.labels.worker, workers.bias.amount, workers.scale
    errors = numbers.given - bias.mean[who] - scale.mean[who] * truth.mean
    doubt = scale.square[who] * truth.variance + scale.variance[who] * truth.mean**2
    return errors**2 + doubt + bias.variance[who]


def _log_density(squares: Floats | float, variance: Floats) -> float:
    return float(-0.5 * (np.log(2 * np.pi * variance) + squares / variance).sum())


def _divergence(ratios: Floats) -> float:
    """Return the KL divergence between centred Gaussians whose variances are in these ratios."""
    return float((ratios - 1 - np.log(ratios)).sum() / 2)
