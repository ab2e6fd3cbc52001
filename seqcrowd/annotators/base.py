"""The interface of an annotator model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Cells:
    """The distinct things that annotators said: who, after which tag, and what.

    Counts and likelihoods have a row for each cell and a column for each true class, so their
    size follows what was said, not all that could be. Cells are sorted and distinct.

    Attributes
    ----------
    annotator, previous, given : arrays of shape (n_cells,)
        `previous` is the annotator's own previous tag; 0 for a model that is not sequential.
    n_annotators, n_classes : int
    """

    annotator: Ints
    previous: Ints
    given: Ints
    n_annotators: int
    n_classes: int

    @classmethod
    def index(
        cls, annotator: Ints, previous: Ints | int, given: Ints, n_annotators: int, n_classes: int
    ) -> tuple[Self, Ints]:
        """Return the cells that these labels fall in, and the cell of each label."""
        keys = (annotator.astype(np.int64) * n_classes + previous) * n_classes + given
        keys, cell = np.unique(keys, return_inverse=True)
        who, before, said = np.unravel_index(keys, (n_annotators, n_classes, n_classes))
        return cls(who, before, said, n_annotators, n_classes), cell

    @classmethod
    def all(cls, n_annotators: int, n_classes: int) -> Self:
        """Return every pair of annotator and class; values reshape to (annotator, given, true)."""
        annotator, given = np.divmod(np.arange(n_annotators * n_classes), n_classes)
        return cls(annotator, np.zeros_like(given), given, n_annotators, n_classes)

    def __len__(self) -> int:
        return len(self.given)

    @cached_property
    def correct(self) -> tuple[Ints, Ints]:
        """Index of the entries of a table at which the given class is the true one."""
        return np.arange(len(self)), self.given

    @cached_property
    def contexts(self) -> tuple[Ints, Ints]:
        """The first cell of each pair of annotator and previous tag, and each cell's pair."""
        pairs = self.annotator * self.n_classes + self.previous
        _, first, context = np.unique(pairs, return_index=True, return_inverse=True)
        return first, context

    @cached_property
    def unordered(self) -> tuple[Self, Ints]:
        """The cells with the previous tag ignored, and which of them each cell falls in."""
        return self.index(self.annotator, 0, self.given, self.n_annotators, self.n_classes)


def sum_rows(values: Floats, groups: Ints, n_groups: int) -> Floats:
    """Add up the rows of `values` that share a group."""
    width = values.shape[1]
    places = (groups[:, None] * width + np.arange(width)).ravel()
    return np.bincount(places, values.ravel(), n_groups * width).reshape(n_groups, width) * 1.0


class Posterior(NamedTuple):
    """What an annotator model has learnt from counts.

    Attributes
    ----------
    log_likelihood : array of shape (n_cells, n_classes)
        The expected log probability of each cell's label under each true class.
    divergence : float
        KL divergence of the parameters' posterior from their prior.
    state : object
        The model's own, handed back to it in the next round.
    """

    log_likelihood: Floats
    divergence: float
    state: Any = None


@dataclass(frozen=True)
class AnnotatorModel(ABC):
    """How annotators' labels depend on the true ones.

    A model holds only its prior. All that is learnt lies in the counts, of shape (n_cells,
    n_classes): how often each cell's label is expected to have met each true class.

    Parameters
    ----------
    base : float
        Prior count of every answer (the paper's alpha_0).
    bonus : float
        Further prior count of the right answer (epsilon_0).
    """

    base: float = 1.0
    bonus: float = 10.0

    sequential: ClassVar[bool] = False
    """Whether the model tells cells apart by the annotator's previous tag."""

    @abstractmethod
    def posterior(self, cells: Cells, counts: Floats, state: Any = None) -> Posterior:
        """Return the variational posterior, improving on last round's `state` if there is one."""

    @abstractmethod
    def mean(self, cells: Cells, counts: Floats) -> Floats:
        """Return the posterior mean probability of each cell's label under each true class."""
