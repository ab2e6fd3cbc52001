"""Annotators who either know the answer or give one that ignores the item."""

from typing import Any

import numpy as np

from seqcrowd.annotators.base import AnnotatorModel, Cells, Posterior
from seqcrowd.chain.dirichlet import dirichlet, dirichlet_mean
from seqcrowd.data.arrays import Floats

_MAX_STEPS = 200
_TOLERANCE = 1e-8


class Spam(AnnotatorModel):
    """*spam*, the model of MACE: a competence and a spamming distribution for each annotator.

    Each label has a latent indicator of whether it was spam, so the bound is exact. A wrong
    label certainly was; the state is the share of each cell's right labels that were not.
    """

    def posterior(self, cells: Cells, counts: Floats, state: Any = None) -> Posterior:
        honest = np.full(len(cells), 0.5) if state is None else state
        right, given = counts[cells.correct], counts.sum(axis=1)
        for _ in range(_MAX_STEPS):
            outcomes, spammed = _attribute(cells, right * honest, given)
            competence, competence_divergence = dirichlet(self._prior(), outcomes)
            habits, habit_divergence = dirichlet(self.base, spammed)
            knew = competence[cells.annotator, 0]
            guessed = competence[cells.annotator, 1] + habits[cells.annotator, cells.given]
            either = np.logaddexp(knew, guessed)
            before, honest = honest, np.exp(knew - either)
            if np.allclose(honest, before, rtol=0, atol=_TOLERANCE):
                break
        table = _table(cells, either, guessed)
        return Posterior(table, competence_divergence + habit_divergence, honest)

    def mean(self, cells: Cells, counts: Floats) -> Floats:
        competence, habits = self.parameters(cells, counts)
        knew = competence[cells.annotator]
        guessed = (1 - knew) * habits[cells.annotator, cells.given]
        return _table(cells, knew + guessed, guessed)

    def parameters(self, cells: Cells, counts: Floats) -> tuple[Floats, Floats]:
        """Return each annotator's mean competence and mean spamming distribution."""
        honest = counts[cells.correct] * self.posterior(cells, counts).state
        outcomes, spammed = _attribute(cells, honest, counts.sum(axis=1))
        return dirichlet_mean(self._prior(), outcomes)[:, 0], dirichlet_mean(self.base, spammed)

    def _prior(self) -> Floats:
        return np.array([self.base + self.bonus, self.base])


def _attribute(cells: Cells, honest: Floats, given: Floats) -> tuple[Floats, Floats]:
    """Count each annotator's honest and spam labels, and the spam labels by class."""
    spammed = np.zeros((cells.n_annotators, cells.n_classes))
    spammed[cells.annotator, cells.given] = np.maximum(given - honest, 0)
    known = np.bincount(cells.annotator, honest, cells.n_annotators)
    return np.column_stack([known, spammed.sum(axis=1)]), spammed


def _table(cells: Cells, right: Floats, wrong: Floats) -> Floats:
    table = np.repeat(wrong[:, None], cells.n_classes, axis=1)
    table[cells.correct] = right
    return table
