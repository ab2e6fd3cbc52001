"""Judge a binary classifier without gold, against an inferred truth (Raykar et al., 2.7)."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import auc, roc_curve

from seqcrowd.data.arrays import Floats
from seqcrowd.errors import InputError


class Judgement(NamedTuple):
    """How a classifier does: at one threshold, and along its ROC curve."""

    sensitivity: float
    specificity: float
    auc: float
    false_positive_rate: Floats
    true_positive_rate: Floats
    thresholds: Floats


def judge(truth: Any, scores: Any, *, threshold: float = 0.5) -> Judgement:
    """Score a classifier, counting each task as positive and negative in part.

    A truth that was inferred with the help of the same classifier flatters it, and one that is
    very uncertain does the opposite.

    Parameters
    ----------
    truth : array of shape (n_samples,) or (n_samples, 2)
        The probability that each task is positive, such as ``probas_`` or ``truth_proba_``.
    scores : array of the same shapes
        The classifier's decisions, or scores that are higher for positive tasks.
    threshold : float
        The score from which a task counts as predicted positive.
    """
    truth, scores = _positive(truth), _positive(scores)
    if len(truth) != len(scores):
        raise InputError(f"There are {len(truth)} tasks and {len(scores)} scores", "Line them up")
    if not ((truth >= 0) & (truth <= 1)).all() or not 0 < truth.sum() < len(truth):
        raise InputError("The truth must be probabilities, with some of each class")
    chosen = scores >= threshold
    classes, weights = np.repeat([1, 0], len(truth)), np.append(truth, 1 - truth)
    false, true, thresholds = roc_curve(classes, np.tile(scores, 2), sample_weight=weights)
    return Judgement(
        sensitivity=float(np.average(chosen, weights=truth)),
        specificity=float(np.average(~chosen, weights=1 - truth)),
        auc=float(auc(false, true)),
        false_positive_rate=false,
        true_positive_rate=true,
        thresholds=thresholds,
    )


def _positive(values: Any) -> Floats:
    array = np.asarray(values, float)
    if array.ndim == 0 or array.shape[1:] not in ((), (2,)) or not np.isfinite(array).all():
        raise InputError(
            f"Cannot judge with an array of shape {array.shape}, or with NaN",
            "Give finite numbers for one class against the rest",
        )
    return array if array.ndim == 1 else array[:, 1]
