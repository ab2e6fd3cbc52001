"""Annotator models: counts in, expected log likelihoods out."""

from seqcrowd.annotators.accuracy import Accuracy, ConfusionVector
from seqcrowd.annotators.base import AnnotatorModel, Cells, Posterior
from seqcrowd.annotators.confusion import ConfusionMatrix, SequentialConfusionMatrix
from seqcrowd.annotators.spam import Spam

__all__ = [
    "Accuracy",
    "AnnotatorModel",
    "Cells",
    "ConfusionMatrix",
    "ConfusionVector",
    "Posterior",
    "SequentialConfusionMatrix",
    "Spam",
]
