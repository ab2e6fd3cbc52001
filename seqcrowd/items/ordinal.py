"""Ordered grades as a series of yes-or-no questions (Raykar et al. 2010, section 4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqcrowd.data.arrays import Floats
from seqcrowd.items.base import ClassAggregator
from seqcrowd.items.label_matrix import LabelMatrix
from seqcrowd.items.labels import Labels
from seqcrowd.items.two_coin import TwoCoin


@dataclass(kw_only=True, eq=False)
class Ordinal(ClassAggregator):
    """Aggregate grades as binary questions, one per threshold: is the task above this grade?

    ``workers_`` has a ``bias``: by how many grades a worker is above the truth on average.

    Parameters
    ----------
    order : sequence, optional
        The grades, lowest first. Needed unless they are numbers or an ordered categorical.
    binary : ClassAggregator, optional
        Answers each question; by default `TwoCoin`.

    Attributes
    ----------
    thresholds_ : list of ClassAggregator
        The fit for each question, from the lowest.
    """

    order: Sequence[Any] | None = None
    binary: ClassAggregator | None = None

    def _fit(self, labels: Labels) -> None:
        labels = labels.in_order(self.order)
        binary, n_grades = self.binary or TwoCoin(), len(labels.values)
        self.thresholds_ = [
            binary.unfitted().fit(labels.above(grade)) for grade in range(n_grades - 1)
        ]
        above = np.array([fit.probas_.to_numpy()[:, 1] for fit in self.thresholds_])
        posterior = grade_probabilities(above.reshape(-1, len(labels.tasks)).T)
        excess = labels.label - (posterior @ np.arange(n_grades))[labels.task]
        bias = labels.per_worker(excess) / labels.per_worker()
        self._record_classes(labels, LabelMatrix.of(labels), posterior, bias=bias)


def grade_probabilities(above: Floats) -> Floats:
    """Turn P(grade > k), of shape (n_tasks, n_grades - 1), into P(grade = k).

    Separate fits may give P(grade > 3) > P(grade > 2). Sorting each row restores monotonicity,
    and cannot increase its distance from the true, monotone, row.
    """
    cumulative = np.sort(1 - above, axis=1)
    return np.diff(cumulative, axis=1, prepend=0.0, append=1.0)
