"""Annotators described by the probability of every answer to every true class."""

from typing import Any, ClassVar

import numpy as np

from seqcrowd.annotators.base import AnnotatorModel, Cells, Posterior
from seqcrowd.chain.dirichlet import digamma_and_kl
from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.data.tags import is_inside, legal_moves

# With more classes, a table by three tags is large, and only its rows in use are made.
_MAX_TABLE_CLASSES = 64


class ConfusionMatrix(AnnotatorModel):
    """*CM*: a confusion matrix for each annotator."""

    def posterior(self, cells: Cells, counts: Floats, state: Any = None) -> Posterior:
        first, context = cells.contexts
        prior, prior_total = self._prior(cells, counts)
        entries, entry_share = digamma_and_kl(prior, counts)
        totals, total_share = digamma_and_kl(prior_total, np.add.reduceat(counts, first))
        entries -= totals[context]
        return Posterior(entries, entry_share - total_share)

    def mean(self, cells: Cells, counts: Floats) -> Floats:
        first, context = cells.contexts
        prior, prior_total = self._prior(cells, counts)
        totals = (prior_total + np.add.reduceat(counts, first))[context]
        mean = np.full(counts.shape, 1 / cells.n_classes)
        np.divide(prior + counts, totals, out=mean, where=totals > 0)
        return mean

    def _prior(self, cells: Cells, counts: Floats) -> tuple[Floats, Floats]:
        """Return the prior counts of the cells, and their totals in each context."""
        table = self.prior_table(cells, counts)
        first, _ = cells.contexts
        return table[cells.previous, cells.given], table.sum(axis=1)[cells.previous[first]]

    def prior_table(self, cells: Cells, counts: Floats) -> Floats:
        """Return prior counts by previous tag, given class and true class."""
        return (self.base + self.bonus * np.eye(cells.n_classes))[None]


class SequentialConfusionMatrix(ConfusionMatrix):
    """*seq*: a confusion matrix for each annotator and each tag that they gave just before.

    Classes are IOB2 tags, and illegal moves have no probability. Where the true tag is an I that
    the annotator may not give, the right answer is the B of the same label.
    """

    sequential: ClassVar[bool] = True

    def prior_table(self, cells: Cells, counts: Floats) -> Floats:
        tags = np.arange(cells.n_classes)
        previous, given = np.divmod(np.arange(len(tags) ** 2), len(tags))
        return self._prior_rows(previous, given, len(tags)).reshape(len(tags), len(tags), -1)

    def _prior(self, cells: Cells, counts: Floats) -> tuple[Floats, Floats]:
        is_own_table = type(self).prior_table is SequentialConfusionMatrix.prior_table
        if cells.n_classes <= _MAX_TABLE_CLASSES or not is_own_table:
            return super()._prior(cells, counts)
        n_legal = legal_moves(cells.n_classes).sum(axis=1)[cells.previous[cells.contexts[0]], None]
        rows = self._prior_rows(cells.previous, cells.given, cells.n_classes)
        return rows, self.base * n_legal + self.bonus

    def _prior_rows(self, previous: Ints, given: Ints, n_classes: int) -> Floats:
        """Return the prior counts of pairs of previous and given tag, under each true tag."""
        legal, tags = legal_moves(n_classes), np.arange(n_classes)
        right = tags - (is_inside(tags) & ~legal)
        rows: Floats = self.bonus * (right[previous] == given[:, None]).astype(float)
        rows += self.base * legal[previous, given, None]
        return rows
