"""The error for an unfitted model, which both seqcrowd's class and scikit-learn's catch."""

from typing import Any

from sklearn import exceptions
from sklearn.utils.validation import check_is_fitted

from seqcrowd import errors


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """An item aggregator or a predictor was asked for results before it was fitted."""


def check_fitted(model: Any) -> None:
    """Raise `NotFittedError` unless the model has been fitted."""
    try:
        check_is_fitted(model)
    except exceptions.NotFittedError:
        name = type(model).__name__
        raise NotFittedError(f"This {name} is not fitted yet. Call fit first.") from None
