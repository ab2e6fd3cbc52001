"""The mixture of annotator groups of Mena et al., on which CMM and C-MoA both rest.

A label's probability is the sum, over groups m and true classes k, of ``gate[annotator, m] *
predictor[task, k] * confusion[m, k, label]``. Its posterior over both is never stored: the sums
that the M step needs are two products with a sparse matrix of tasks by cells.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans

from seqcrowd.annotators.base import sum_rows
from seqcrowd.chain.dirichlet import dirichlet_mean
from seqcrowd.data.arrays import Floats
from seqcrowd.items.em import Iterations
from seqcrowd.items.label_matrix import LabelMatrix
from seqcrowd.learning.gates import Gate
from seqcrowd.learning.training import Trainer

_SMOOTHING = 0.01  # Keeps every label possible, for annotators who come later.
_START_SMOOTHING = 0.05  # Lets a label leave the cluster in which it starts.
_TINY = 1e-300


class ExpectedCounts(NamedTuple):
    """Expected labels, by task and true class, and by cell, group and true class."""

    by_task: Floats
    by_cell: Floats


class Mixture(NamedTuple):
    """The state after an EM iteration.

    `confusion` has shape (n_groups, true class, given class), and `truth` (n_tasks, n_classes).
    """

    confusion: Floats
    gate: Gate
    trainer: Trainer
    truth: Floats
    log_likelihood: float


def profiles_of(votes: LabelMatrix) -> Floats:
    """Return how often each annotator gave each class."""
    cells = votes.cells
    profiles = np.zeros((cells.n_annotators, cells.n_classes))
    profiles[cells.annotator, cells.given] = votes.matrix.sum(axis=0)
    return profiles


def em_iterations(
    votes: LabelMatrix, gate: Gate, trainer: Trainer, by_cell: Floats
) -> Iterations[Mixture]:
    """Run EM from the vote shares, and from first counts by cell, group and true class."""
    cells, n_labels = votes.cells, votes.matrix.sum(axis=1)
    # The gate's input leaves out the label that it is to explain; otherwise, for an annotator with
    # few labels, it could read that label off. Equal profiles are evaluated once.
    others = profiles_of(votes)[cells.annotator] - votes.one_hot(cells.given)
    profiles, profile = np.unique(np.maximum(others, 0), axis=0, return_inverse=True)
    unlabelled = np.flatnonzero((n_labels == 0) & (votes.known >= 0))
    n_labels[unlabelled] = 1  # A known answer counts as one label that cannot be wrong.
    usual = n_labels[n_labels > 0].mean()
    allowed = votes.with_known(np.ones((len(n_labels), cells.n_classes)))
    truth = votes.shares()
    while True:
        by_label = sum_rows(by_cell.reshape(len(cells), -1), cells.given, cells.n_classes)
        confusion = dirichlet_mean(_SMOOTHING, by_label.T.reshape(*by_cell.shape[1:], -1))
        by_profile = sum_rows(by_cell.sum(axis=2), profile, len(profiles))
        gate = gate.learn(profiles, by_profile)
        logs, penalty = trainer.classify(truth * (n_labels / usual)[:, None])
        predicted = np.maximum(np.exp(logs), _TINY) * allowed
        counts, fit = _e_step(votes, gate.probabilities(profiles)[profile], confusion, predicted)
        fit += logs[unlabelled, votes.known[unlabelled]].sum()
        by_task = np.where(counts.by_task.any(axis=1, keepdims=True), counts.by_task, predicted)
        truth, by_cell = dirichlet_mean(0.0, by_task), counts.by_cell
        objective = fit - usual * penalty + _SMOOTHING * np.log(confusion).sum()
        yield Mixture(confusion, gate, trainer, truth, fit), objective


def _e_step(
    votes: LabelMatrix, groups: Floats, confusion: Floats, predicted: Floats
) -> tuple[ExpectedCounts, float]:
    """The E step, given each cell's `groups`: return expected counts and the log likelihood."""
    cells, labels = votes.cells, votes.matrix.tocoo()
    joint = groups[:, :, None] * confusion.transpose(2, 0, 1)[cells.given]
    likelihood = joint.sum(axis=1)
    probability = np.einsum("lk,lk->l", predicted[labels.row], likelihood[labels.col])
    ratio = csr_array(
        (labels.data / probability, votes.matrix.indices, votes.matrix.indptr), labels.shape
    )
    counts = ExpectedCounts(
        predicted * (ratio @ likelihood), joint * (ratio.T @ predicted)[:, None]
    )
    return counts, float(labels.data @ np.log(probability))


def start_by_labels(votes: LabelMatrix, n_groups: int, rng: np.random.Generator) -> Floats:
    """CMM's first counts: cluster labels by their task's vote shares for the other classes."""
    labels, shares = votes.matrix.tocoo(), votes.shares()
    against = shares[labels.row] * (1 - votes.one_hot(votes.cells.given))[labels.col]
    groups = _cluster(against, labels.data, n_groups, rng) * labels.data[:, None]
    joint = (groups[:, :, None] * shares[labels.row, None]).reshape(len(groups), -1)
    return sum_rows(joint, labels.col, len(votes.cells)).reshape(len(votes.cells), n_groups, -1)


def start_by_annotators(votes: LabelMatrix, n_groups: int, rng: np.random.Generator) -> Floats:
    """C-MoA's first counts: cluster annotators by the share of each class in their labels."""
    profiles = profiles_of(votes)
    groups = _cluster(dirichlet_mean(0.0, profiles), profiles.sum(axis=1), n_groups, rng)
    return groups[votes.cells.annotator, :, None] * votes.counts(votes.shares())[:, None]


def _cluster(points: Floats, weights: Floats, n_groups: int, rng: np.random.Generator) -> Floats:
    """Return each point's k-means cluster, as a smoothed one-hot row."""
    distinct, point = np.unique(points.round(9), axis=0, return_inverse=True)
    clusters = np.arange(len(distinct))
    if len(distinct) > n_groups:
        means = KMeans(n_groups, n_init=1, random_state=int(rng.integers(2**31 - 1)))
        clusters = means.fit_predict(distinct, sample_weight=np.bincount(point, weights))
    groups: Floats = (1 - _START_SMOOTHING) * np.eye(n_groups)[clusters[point]]
    return groups + _START_SMOOTHING / n_groups
