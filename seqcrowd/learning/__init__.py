"""Predictors learnt straight from crowds, as scikit-learn estimators."""

from seqcrowd.learning.base import CrowdClassifier, CrowdEstimator
from seqcrowd.learning.groups import CMM, CMoA, GroupModel
from seqcrowd.learning.judging import Judgement, judge
from seqcrowd.learning.linear import NewtonLogistic, NewtonRidge
from seqcrowd.learning.measures import confusion_entropy, identity_similarity, js_divergence
from seqcrowd.learning.raykar import OrdinalClassifier, RaykarClassifier
from seqcrowd.learning.regression import RaykarRegressor
from seqcrowd.learning.stored import StoredPredictor
from seqcrowd.learning.targets import labels_from_counts
from seqcrowd.learning.text import TextFeatures
from seqcrowd.learning.two_stage import TwoStageClassifier, TwoStageRegressor

__all__ = [
    "CMM",
    "CMoA",
    "CrowdClassifier",
    "CrowdEstimator",
    "GroupModel",
    "Judgement",
    "NewtonLogistic",
    "NewtonRidge",
    "OrdinalClassifier",
    "RaykarClassifier",
    "RaykarRegressor",
    "StoredPredictor",
    "TextFeatures",
    "TwoStageClassifier",
    "TwoStageRegressor",
    "confusion_entropy",
    "identity_similarity",
    "js_divergence",
    "judge",
    "labels_from_counts",
]
