"""Precision, recall and F1 of packed spans.

Spans are ragged arrays with a row of (start, end, label) for each document, their labels numbered
alike. Every score goes through *counts*, arrays whose last axis holds the credit that predicted
spans earn, their number, the credit that gold spans earn, and their number. Counts add, so any
subset or resample of documents is scored by summing its rows.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from seqcrowd.data.arrays import Array, Floats, Ragged
from seqcrowd.metrics.matching import covered_share, has_equal

Credit = Callable[[Ragged, Ragged], Array]
PREDICTED_CREDIT, PREDICTED, GOLD_CREDIT, GOLD = range(4)


class Scores(NamedTuple):
    """Precision, recall and F1, from 0 to 1. A score with nothing to count is 0."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def from_counts(cls, counts: Floats) -> Self:
        """Score the sum of all rows of counts."""
        return cls(*np.nan_to_num(ratios(counts.reshape(-1, 4).sum(axis=0))).tolist())


def strict_scores(predicted: Ragged, gold: Ragged) -> Scores:
    """Score exact matches of start, end and label, as CoNLL and seqeval do."""
    return Scores.from_counts(strict_counts(predicted, gold))


def relaxed_scores(predicted: Ragged, gold: Ragged) -> Scores:
    """Score each span by the share of its tokens that have its label on the other side."""
    return Scores.from_counts(relaxed_counts(predicted, gold))


def strict_counts(predicted: Ragged, gold: Ragged) -> Floats:
    """Return the counts behind `strict_scores`, of shape (n_documents, 4)."""
    return tally(has_equal, predicted, gold)


def relaxed_counts(predicted: Ragged, gold: Ragged) -> Floats:
    """Return the counts behind `relaxed_scores`, of shape (n_documents, 4)."""
    return tally(covered_share, predicted, gold)


METRICS = {"strict": strict_counts, "relaxed": relaxed_counts}


def tally(credit: Credit, predicted: Ragged, gold: Ragged, n_labels: int | None = None) -> Floats:
    """Sum each span's `credit` into counts: by document or, given `n_labels`, by label."""
    columns = []
    for spans, others in ((predicted, gold), (gold, predicted)):
        group, n = (
            (spans.owners, len(spans)) if n_labels is None else (spans.values[:, 2], n_labels)
        )
        columns += [np.bincount(group, credit(spans, others), n), np.bincount(group, minlength=n)]
    return np.column_stack(columns).astype(np.float64)


def ratios(counts: Floats) -> Floats:
    """Turn counts of shape (..., 4) into precision, recall and F1, of shape (..., 3).

    Precision is NaN without predicted spans, recall without gold ones, and F1 without either.
    """
    precision = share(counts[..., PREDICTED_CREDIT], counts[..., PREDICTED])
    recall = share(counts[..., GOLD_CREDIT], counts[..., GOLD])
    f1 = np.nan_to_num(share(2 * precision * recall, precision + recall))
    f1 = np.where(np.isnan(precision) & np.isnan(recall), np.nan, f1)
    return np.stack([precision, recall, f1], axis=-1)


def bootstrap_f1(counts: Floats, n_samples: int = 1000) -> Floats:
    """Return the F1 of resamples of the rows. Counts of equal length are resampled alike."""
    draw = np.random.RandomState(0).randint
    totals = [counts[draw(len(counts), size=len(counts))].sum(axis=0) for _ in range(n_samples)]
    return np.nan_to_num(ratios(np.array(totals))[:, 2])


def share(part: ArrayLike, whole: ArrayLike) -> Floats:
    """Divide, giving NaN where `whole` is zero."""
    quotient: Floats = np.divide(part, np.where(np.equal(whole, 0), np.nan, whole))
    return quotient
