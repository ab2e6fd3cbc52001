"""The ways of learning, and the built-in predictors, by name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seqcrowd.errors import check_choice
from seqcrowd.items import DawidSkene
from seqcrowd.items.methods import look_up
from seqcrowd.learning.base import CrowdEstimator
from seqcrowd.learning.groups import CMM, CMoA
from seqcrowd.learning.linear import NewtonLogistic, NewtonRidge
from seqcrowd.learning.raykar import RaykarClassifier
from seqcrowd.learning.regression import RaykarRegressor
from seqcrowd.learning.two_stage import TwoStageClassifier, TwoStageRegressor

Maker = Callable[[], CrowdEstimator]

_CLASSIFIERS: dict[str, Maker] = {
    "raykar": RaykarClassifier,
    "cmm": CMM,
    "cmoa": CMoA,
    "hard-mv": partial(TwoStageClassifier, soft=False),
    "soft-mv": TwoStageClassifier,
    "ds": lambda: TwoStageClassifier(aggregator=DawidSkene(smoothing=0.01)),
}
_METHODS: dict[str, Mapping[str, Maker]] = {
    "class": _CLASSIFIERS,
    "ordinal": _CLASSIFIERS,
    "number": {"raykar": RaykarRegressor, "mean": TwoStageRegressor},
}


def make_learner(method: str, kind: str = "class") -> CrowdEstimator:
    """Return an unfitted estimator; for grades, the one that is to learn each threshold."""
    return look_up(_METHODS, kind, method)()


def make_predictor(
    name: str, kind: str = "class", *, sparse: bool = False, penalty: float | None = None
) -> Any:
    """Return a built-in predictor, ``linear`` or ``mlp``, with a weight on its squared weights."""
    check_choice("predictor", name, ("linear", "mlp"))
    if name == "linear":
        return (NewtonRidge if kind == "number" else NewtonLogistic)(penalty)
    network = MLPRegressor if kind == "number" else MLPClassifier
    mlp = network(hidden_layer_sizes=(64,), alpha=0.1 if penalty is None else penalty)
    return mlp if sparse else make_pipeline(StandardScaler(), mlp)
