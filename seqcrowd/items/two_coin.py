"""The two-coin model of Raykar et al. (2010), "Learning from crowds", for yes-or-no labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from seqcrowd.annotators import Cells
from seqcrowd.data.arrays import Floats
from seqcrowd.errors import InputError
from seqcrowd.items.base import LatentClassModel
from seqcrowd.items.confusions import MAPConfusion, mean_confusion
from seqcrowd.items.em import Iterations
from seqcrowd.items.label_matrix import EMState, LabelMatrix, em_iterations, map_shares
from seqcrowd.items.labels import Labels

Beta = tuple[float, float]
CoinPrior = Beta | Mapping[Any, Beta]
USUAL_COIN: Beta = (5.0, 2.0)
"""The default Beta prior: its mode is 0.8, and it counts as five labels."""


@dataclass(kw_only=True, eq=False)
class TwoCoin(LatentClassModel):
    """A sensitivity and a specificity for each worker, at the mode of their posterior.

    ``workers_`` has both, with the ends of their credible intervals as ``sensitivity_low``,
    ``sensitivity_high`` and so on.

    Parameters
    ----------
    sensitivity_prior, specificity_prior : (float, float), or mapping of worker to such a pair
        Parameters of a Beta distribution, each at least 1; (1, 1) is uniform. A mapping leaves
        the workers that it does not name at the default.
    prevalence_prior : (float, float)
        Likewise for the share of positive tasks.
    positive : label, optional
        The class to which sensitivity refers; by default the one that sorts last.
    level : float
        The probability that a credible interval holds.
    """

    sensitivity_prior: CoinPrior = USUAL_COIN
    specificity_prior: CoinPrior = USUAL_COIN
    prevalence_prior: Beta = (2.0, 2.0)
    positive: Any = None
    level: float = 0.95

    def _starts(self, labels: Labels, votes: LabelMatrix) -> Iterator[Iterations[EMState]]:
        classes = _pseudo_counts(self.prevalence_prior)
        shares = map_shares(classes[::-1] if self._positive(labels) else classes)
        yield em_iterations(votes, self._coins(labels), shares, votes.shares())

    def _describe_workers(self, labels: Labels) -> dict[str, Floats]:
        counts, positive = self._state.counts, self._positive(labels)
        return describe_coins(self._coins(labels), self._cells, counts, self.level, positive)

    def _coins(self, labels: Labels) -> MAPConfusion:
        priors = self.sensitivity_prior, self.specificity_prior
        return coins(labels, *priors, self._positive(labels))

    def _positive(self, labels: Labels) -> int:
        classes = labels.values.tolist()
        if self.positive is None or len(classes) != 2:
            return 1
        if self.positive not in classes:
            raise InputError(f"No label is {self.positive!r}", f"Choose from {classes}")
        return int(classes.index(self.positive))


def coins(
    labels: Labels, sensitivity: CoinPrior, specificity: CoinPrior, positive: int = 1
) -> MAPConfusion:
    """Return the annotator model that has these Beta priors."""
    if len(labels.values) != 2:
        raise InputError(
            f"Sensitivity and specificity need two classes, and there are {len(labels.values)}",
            "Use a method for any number of classes",
        )
    table = np.empty((len(labels.workers), 2, 2))
    for true, prior in (positive, sensitivity), (1 - positive, specificity):
        table[:, [true, 1 - true], true] = _per_worker(prior, labels.workers)
    return MAPConfusion(table=table)


def describe_coins(
    model: MAPConfusion, cells: Cells, counts: Floats, level: float, positive: int = 1
) -> dict[str, Floats]:
    """Return each worker's sensitivity and specificity, with credible intervals."""
    tables = mean_confusion(model, cells, counts), *model.intervals(cells, counts, level)
    return {
        name + end: table[:, true, true]
        for name, true in (("sensitivity", positive), ("specificity", 1 - positive))
        for end, table in zip(("", "_low", "_high"), tables, strict=True)
    }


def _per_worker(prior: CoinPrior, workers: pd.Index) -> Floats:
    if not isinstance(prior, Mapping):
        return _pseudo_counts(prior)
    if unknown := [worker for worker in prior if worker not in workers]:
        raise InputError(f"There is a prior for {unknown[0]!r}, who gave no label", "Remove it")
    return np.array([_pseudo_counts(prior.get(worker, USUAL_COIN)) for worker in workers])


def _pseudo_counts(prior: Beta) -> Floats:
    counts: Floats = np.asarray(prior, float) - 1
    if counts.shape != (2,) or not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError(f"A Beta prior is {prior!r}", "Give two numbers of at least 1")
    return counts
