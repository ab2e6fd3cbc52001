"""The annotator model of the default method: three of the paper's, each with a learnt prior."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from seqcrowd.annotators.accuracy import ConfusionVector
from seqcrowd.annotators.base import AnnotatorModel, Cells, Posterior, sum_rows
from seqcrowd.annotators.confusion import ConfusionMatrix, SequentialConfusionMatrix
from seqcrowd.chain.dirichlet import dirichlet_mean
from seqcrowd.data.arrays import Floats
from seqcrowd.data.tags import OUTSIDE

# Each annotator starts as the crowd's average, which counts as this many of their own labels.
_POOLING = 5.0

# The prior of that average: mostly right, and likelier to miss or mislabel than to garble a span.
_CROWD = {"base": 0.1, "bonus": 5.0}
_MISSES = 1.0
_MISLABELS = 1.0


@dataclass(frozen=True)
class Blend(AnnotatorModel):
    """A weighted product of the mean likelihoods of *seq*, *CV* and *CM*.

    *seq* places boundaries best, but draws almost no evidence from the inside of a long span, and
    so drifts toward whatever a few annotators marked. The token-wise models hold it to the votes.
    `base` and `bonus` are *seq*'s prior inside an annotator's own spans.
    """

    seq_weight: float = 1.0
    cv_weight: float = 0.0
    cm_weight: float = 0.0

    sequential: ClassVar[bool] = True

    def posterior(self, cells: Cells, counts: Floats, state: Any = None) -> Posterior:
        unordered, rows = cells.unordered
        pooled = sum_rows(counts, rows, len(unordered))
        tokenwise = self.cv_weight * np.log(_PooledVector(**_CROWD).mean(unordered, pooled))
        tokenwise += self.cm_weight * np.log(_PooledMatrix(**_CROWD).mean(unordered, pooled))
        table = np.log(self.mean(cells, counts))
        table *= self.seq_weight
        table += tokenwise[rows]
        return Posterior(table, 0.0)

    def mean(self, cells: Cells, counts: Floats) -> Floats:
        return _PooledSequential(self.base, self.bonus).mean(cells, counts)


class _PooledVector(ConfusionVector):
    def _prior(self, outcomes: Floats) -> Floats:
        return _POOLING * dirichlet_mean(super()._prior(outcomes), outcomes.sum(axis=0))


class _PooledMatrix(ConfusionMatrix):
    def prior_table(self, cells: Cells, counts: Floats) -> Floats:
        return _crowd_average(super().prior_table(cells, counts), cells, counts)


class _PooledSequential(SequentialConfusionMatrix):
    def prior_table(self, cells: Cells, counts: Floats) -> Floats:
        crowd = SequentialConfusionMatrix(**_CROWD).prior_table(cells, counts)
        table = super().prior_table(cells, counts)
        table[OUTSIDE] = _crowd_average(crowd, cells, counts)[OUTSIDE]
        return table


def _crowd_average(prior: Floats, cells: Cells, counts: Floats) -> Floats:
    """Return the prior counts that stand for the crowd's confusions, in the shape of `prior`."""
    prior[:, OUTSIDE, 1:] += _MISSES
    n_labels = cells.n_classes // 2
    mislabels = (1 - np.eye(n_labels)) * _MISLABELS / max(n_labels - 1, 1)
    for kind in (slice(1, None, 2), slice(2, None, 2)):  # B for B, and I for I.
        prior[:, kind, kind] += mislabels * (prior[:, kind, kind] > 0)
    n_rows = prior.shape[0] * prior.shape[1]
    totals = sum_rows(counts, cells.previous * cells.n_classes + cells.given, n_rows)
    return _POOLING * dirichlet_mean(prior, totals.reshape(prior.shape), axis=1)
