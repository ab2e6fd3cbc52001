"""Annotators described by how often they are right, with errors spread evenly."""

from typing import Any

import numpy as np

from seqcrowd.annotators.base import AnnotatorModel, Cells, Posterior, sum_rows
from seqcrowd.chain.dirichlet import dirichlet, dirichlet_mean
from seqcrowd.data.arrays import Floats


class ConfusionVector(AnnotatorModel):
    """*CV*: an accuracy for each annotator and true class."""

    def posterior(self, cells: Cells, counts: Floats, state: Any = None) -> Posterior:
        outcomes = self._outcomes(cells, counts)
        expected, divergence = dirichlet(self._prior(outcomes), outcomes)
        expected[..., 1] -= np.log(max(cells.n_classes - 1, 1))
        return Posterior(_spread(cells, expected), divergence)

    def mean(self, cells: Cells, counts: Floats) -> Floats:
        outcomes = self._outcomes(cells, counts)
        rates = dirichlet_mean(self._prior(outcomes), outcomes)
        rates[..., 1] /= max(cells.n_classes - 1, 1)
        return _spread(cells, rates)

    def _prior(self, outcomes: Floats) -> Floats:
        return np.array([self.base + self.bonus, self.base])

    def _outcomes(self, cells: Cells, counts: Floats) -> Floats:
        """Count right and wrong answers, in shape (n_annotators, n_classes, 2)."""
        right = np.zeros_like(counts)
        right[cells.correct] = counts[cells.correct]
        outcomes = [
            sum_rows(c, cells.annotator, cells.n_annotators) for c in (right, counts - right)
        ]
        return np.stack(outcomes, axis=-1)


class Accuracy(ConfusionVector):
    """*acc*: one accuracy for each annotator."""

    def _outcomes(self, cells: Cells, counts: Floats) -> Floats:
        pooled: Floats = super()._outcomes(cells, counts).sum(axis=1, keepdims=True)
        return pooled


def _spread(cells: Cells, values: Floats) -> Floats:
    """Lay values for right and wrong answers out as a table of cells."""
    values = np.broadcast_to(values, (cells.n_annotators, cells.n_classes, 2))
    table = values[cells.annotator, :, 1]
    table[cells.correct] = values[cells.annotator, cells.given, 0]
    return table
