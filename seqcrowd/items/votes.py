"""Class labels as a sparse matrix of tasks by cells, and the rounds that infer the truth from it.

A cell is a worker and an answer. One product with the matrix gives the counts that an annotator
model learns from, and one more gives each task's log likelihood under every class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from seqcrowd.annotators import AnnotatorModel, Cells
from seqcrowd.chain.dirichlet import dirichlet, dirichlet_mean
from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.execution.shards import LocalShards
from seqcrowd.items.em import Rounds
from seqcrowd.items.labels import Labels

_BLOCK = 25_000

ClassPrior = Callable[[Floats], tuple[Floats, float]]
"""Learns from the tasks' posteriors what to expect of a task before its labels are seen.

Returns log probabilities, for all tasks or for each, and what its parameters cost the objective.
"""


class _Block(NamedTuple):
    tasks: slice
    matrix: csr_array


@dataclass(frozen=True, eq=False)
class Votes:
    """How often each task got each cell's label, and the true class of each task or -1."""

    matrix: csr_array
    cells: Cells
    known: Ints

    @classmethod
    def of(cls, labels: Labels) -> Self:
        """Index labels, taking their values as classes."""
        n_workers, n_classes = len(labels.workers), len(labels.values)
        # Hashing first leaves only the distinct pairs to be sorted.
        pair, pairs = pd.factorize(labels.worker * n_classes + labels.label)
        cells, cell = Cells.index(pairs // n_classes, 0, pairs % n_classes, n_workers, n_classes)
        places = labels.task.astype(np.int32), cell.astype(np.int32)[pair]
        matrix = csr_array((np.ones(len(labels)), places), shape=(len(labels.tasks), len(cells)))
        return cls(matrix, cells, labels.known)

    def counts(self, posterior: Floats) -> Floats:
        """Return how often each cell's label is expected to have met each true class."""
        counts: Floats = self._blocks.sum(lambda block: block.matrix.T @ posterior[block.tasks])
        return counts

    def accuracy(self, posterior: Floats) -> Floats:
        """Return the expected share of each worker's labels that are right."""
        counts, cells = self.counts(posterior), self.cells
        right, given = counts[cells.correct], counts.sum(axis=1)
        return np.bincount(cells.annotator, right) / np.bincount(cells.annotator, given)

    def tally(self) -> Floats:
        """Return each task's votes for each class."""
        tally: Floats = self.matrix @ self.one_hot(self.cells.given)
        return tally

    def shares(self) -> Floats:
        """Return each task's share of votes for each class, or its known answer."""
        return self.fixed(dirichlet_mean(0.0, self.tally()))

    def drawn(self, rng: np.random.Generator) -> Ints:
        """Draw a class for each task, in proportion to its votes."""
        cumulative = self.shares().cumsum(axis=1)
        drawn: Ints = (cumulative > rng.random((len(cumulative), 1)) * cumulative[:, -1:]).argmax(1)
        return drawn

    def one_hot(self, classes: Ints) -> Floats:
        """Return distributions that are certain of the given classes."""
        return np.asarray(classes[:, None] == np.arange(self.cells.n_classes), float)

    def fixed(self, posterior: Floats) -> Floats:
        """Put the known answers into `posterior`, and return it."""
        rows = np.flatnonzero(self.known >= 0)
        posterior[rows] = self.one_hot(self.known[rows])
        return posterior

    def posterior(self, log_likelihood: Floats, log_prior: Floats) -> tuple[Floats, float]:
        """Return each task's class probabilities, and the log probability of all that was seen."""
        shape = self.cells.n_classes, len(self.known)
        priors = np.broadcast_to(np.atleast_2d(log_prior).T, shape)
        posterior = np.empty(shape)  # With classes as rows, every step runs along memory.

        def fill(block: _Block) -> float:
            joint, known = posterior[:, block.tasks], self.known[block.tasks]
            joint[:] = (block.matrix @ log_likelihood).T
            joint += priors[:, block.tasks]
            rows = np.flatnonzero(known >= 0)
            joint[:, rows] = np.where(self.one_hot(known[rows]).T, joint[:, rows], -np.inf)
            peak = joint.max(axis=0)
            joint -= peak
            np.exp(joint, out=joint)
            total = joint.sum(axis=0)
            joint /= total
            return float(peak.sum() + np.log(total).sum())

        return posterior.T, self._blocks.sum(fill)

    @cached_property
    def _blocks(self) -> LocalShards[_Block]:
        """Runs of tasks for threads to share. Their size is fixed, and so are all sums."""
        runs = (slice(i, i + _BLOCK) for i in range(0, len(self.known), _BLOCK))
        return LocalShards([_Block(tasks, self.matrix[tasks]) for tasks in runs])


class Belief(NamedTuple):
    """What a round has learnt: the tasks' classes, and the counts and model that led to them."""

    posterior: Floats
    counts: Floats
    log_evidence: float
    annotators: AnnotatorModel


def rounds(
    votes: Votes, annotators: AnnotatorModel, class_prior: ClassPrior, posterior: Floats
) -> Rounds[Belief]:
    """Learn the annotators from the truth and the truth from the annotators, in turn."""
    state = None
    while True:
        counts = votes.counts(posterior)
        log_likelihood, divergence, state = annotators.posterior(votes.cells, counts, state)
        log_prior, cost = class_prior(posterior)
        posterior, evidence = votes.posterior(log_likelihood, log_prior)
        learnt = state if isinstance(state, AnnotatorModel) else annotators
        yield Belief(posterior, counts, evidence, learnt), evidence - divergence - cost


def likeliest_shares(pseudo_counts: Floats | float) -> ClassPrior:
    """Take the class shares to be the observed ones, after adding `pseudo_counts`."""

    def learn(posterior: Floats) -> tuple[Floats, float]:
        shares = dirichlet_mean(pseudo_counts, posterior.sum(axis=0))
        with np.errstate(divide="ignore"):
            log_shares = np.log(shares)
        return log_shares, -float((pseudo_counts * np.where(shares > 0, log_shares, 0)).sum())

    return learn


def variational_shares(prior: float) -> ClassPrior:
    """Give the class shares a symmetric Dirichlet prior."""
    return lambda posterior: dirichlet(prior, posterior.sum(axis=0))
