"""Mena et al.'s measures of confusion matrices, whose rows are true classes. All lie in [0, 1]."""

from typing import Any

import numpy as np
from scipy.special import entr

from seqcrowd.data.arrays import Floats
from seqcrowd.errors import InputError


def js_divergence(true: Any, estimated: Any) -> float:
    """Return the mean Jensen-Shannon divergence, in bits, between the rows of confusion matrices.

    For a matrix per annotator this is the paper's I-JS, and for the matrix of the whole crowd its
    G-JS. Rows of `true` that hold no probability, of classes that were never met, are left out.
    """
    true, estimated = np.asarray(true, float), np.asarray(estimated, float)
    if true.shape != estimated.shape:
        raise InputError(f"The shapes are {true.shape} and {estimated.shape}", "Make them equal")
    met = true.sum(axis=-1) > 0
    by_row = np.where(met, _row_divergence(true, estimated), 0)
    return float(np.mean(by_row.sum(axis=-1) / np.maximum(met.sum(axis=-1), 1)))


def confusion_entropy(confusion: Any) -> Floats:
    """Return each matrix's mean row entropy, as a share of the most: 1 for uniform guessing."""
    confusion = np.asarray(confusion, float)
    entropy: Floats = _entropy(confusion).mean(axis=-1) / np.log2(confusion.shape[-1])
    return entropy


def identity_similarity(confusion: Any) -> Floats:
    """Return 1 less each matrix's divergence from the identity: 1 for one who is never wrong."""
    confusion = np.asarray(confusion, float)
    similarity: Floats = 1 - _row_divergence(confusion, np.eye(confusion.shape[-1])).mean(axis=-1)
    return similarity


def _entropy(rows: Floats) -> Floats:
    bits: Floats = entr(rows).sum(axis=-1) / np.log(2)
    return bits


def _row_divergence(first: Floats, second: Floats) -> Floats:
    return np.maximum(_entropy((first + second) / 2) - (_entropy(first) + _entropy(second)) / 2, 0)
