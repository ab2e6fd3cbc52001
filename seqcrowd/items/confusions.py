"""Confusion matrices under other priors: stated for each worker, or learnt from the crowd."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv, digamma

from seqcrowd.annotators import AnnotatorModel, Cells, ConfusionMatrix, Posterior
from seqcrowd.annotators.base import sum_rows
from seqcrowd.data.arrays import Floats
from seqcrowd.errors import InputError

_HYPERPRIOR_RATE = 4.0  # Strong enough to keep the classes apart where workers have few labels.
_EVEN_COUNTS = 2.0


@dataclass(frozen=True, eq=False)
class PriorTableConfusion(ConfusionMatrix):
    """A confusion matrix for each worker, under a table of prior counts.

    Parameters
    ----------
    table : array of shape (n_workers or 1, given, true), optional
        Takes the place of `base` and `bonus`.
    """

    table: Floats | None = None

    def prior_table(self, cells: Cells, counts: Floats) -> Floats:
        """Return prior counts by worker (or one for all), given class and true class."""
        return super().prior_table(cells, counts) if self.table is None else self.table

    def _prior(self, cells: Cells, counts: Floats) -> tuple[Floats, Floats]:
        table = self.prior_table(cells, counts)
        row = cells.annotator % len(table)
        return table[row, cells.given], table.sum(axis=1)[row[cells.contexts[0]]]


class MAPConfusion(PriorTableConfusion):
    """The maximum a posteriori confusion matrix: observed rates, after adding the prior counts.

    That is the mode under a Dirichlet prior whose parameters are one higher. The divergence is
    that prior's log density at its own mode, less that at the estimate.
    """

    def posterior(self, cells: Cells, counts: Floats, state: Any = None) -> Posterior:
        prior, prior_total = self._prior(cells, counts)
        totals = np.add.reduceat(counts, cells.contexts[0])
        with np.errstate(divide="ignore"):
            log_rates = np.log(self.mean(cells, counts))
        return Posterior(
            log_rates, _log_prior_ratio(prior_total, totals) - _log_prior_ratio(prior, counts)
        )

    def intervals(self, cells: Cells, counts: Floats, level: float) -> tuple[Floats, Floats]:
        """Return the ends of central credible intervals, by worker, true class and given class.

        They take the expected counts as observed, and so are somewhat too narrow.
        """
        if not 0 < level < 1:
            raise InputError(f"level is {level!r}", "Give a share between 0 and 1, such as 0.95")
        this = 1 + self.prior_table(cells, counts).swapaxes(1, 2) + dense_counts(cells, counts)
        others = this.sum(axis=2, keepdims=True) - this
        return betaincinv(this, others, (1 - level) / 2), betaincinv(this, others, (1 + level) / 2)


class PooledConfusion(ConfusionMatrix):
    """A confusion matrix for each worker, under a prior that is learnt from all of them.

    A worker with few labels is then taken to be like the rest, and the more alike the
    workers are, the stronger the prior. The state is the model with that prior. Each iteration
    takes a step of Minka's fixed-point update, under a Gamma hyperprior centred on `base` and
    `bonus`.
    """

    def posterior(self, cells: Cells, counts: Floats, state: Any = None) -> Posterior:
        centre = self.prior_table(cells, counts)[0]
        table = centre if state is None else state.table[0]
        prior, prior_total = table[cells.given], table.sum(axis=0)
        totals = np.add.reduceat(counts, cells.contexts[0])
        gain = sum_rows(digamma(prior + counts) - digamma(prior), cells.given, cells.n_classes)
        loss = (digamma(prior_total + totals) - digamma(prior_total)).sum(axis=0)
        table = (table * gain + _HYPERPRIOR_RATE * centre) / (loss + _HYPERPRIOR_RATE)
        cost = _HYPERPRIOR_RATE * (table - centre - centre * np.log(table / centre)).sum()
        learnt = PriorTableConfusion(table=table[None])
        log_likelihood, divergence, _ = learnt.posterior(cells, counts)
        return Posterior(log_likelihood, divergence + float(cost), learnt)


def even_base(base: float | None, n_classes: int) -> float:
    """Return `base`, by default 2 / n_classes, so that a row's prior counts always sum to 2."""
    return _EVEN_COUNTS / n_classes if base is None else base


def dense_counts(cells: Cells, counts: Floats) -> Floats:
    """Lay counts out by worker, true class and given class."""
    dense = np.zeros((cells.n_annotators, cells.n_classes, cells.n_classes))
    dense[cells.annotator, :, cells.given] = counts
    return dense


def mean_confusion(model: AnnotatorModel, cells: Cells, counts: Floats) -> Floats:
    """Return the model's probabilities by worker, true class and given class."""
    dense = dense_counts(cells, counts).swapaxes(1, 2)
    every = Cells.all(cells.n_annotators, cells.n_classes)
    return model.mean(every, dense.reshape(len(every), -1)).reshape(dense.shape).swapaxes(1, 2)


def _log_prior_ratio(prior: Floats, counts: Floats) -> float:
    """Return the sum of ``prior * log((prior + counts) / prior)``."""
    stated = prior > 0
    return float((prior[stated] * np.log1p(counts[stated] / prior[stated])).sum())
