import doctest

import pytest
from sklearn import exceptions

import seqcrowd
from seqcrowd import items, learning

USES = {
    "labels_": lambda: items.MajorityVote().labels_,
    "error_rates_": lambda: items.DawidSkene().error_rates_,
    "predict": lambda: learning.RaykarRegressor().predict([[0]]),
    "predict_proba": lambda: learning.OrdinalClassifier().predict_proba([[0]]),
    "predict_groups": lambda: learning.CMoA().predict_groups([[0]], [[0]]),
    "confusion_": lambda: learning.CMM().confusion_,
    "intervals": lambda: learning.RaykarClassifier().confusion_intervals(),
    "linear": lambda: learning.NewtonLogistic().predict([[0]]),
    "store": lambda: learning.StoredPredictor.of(learning.TwoStageClassifier()),
}


@pytest.mark.parametrize("caught", [seqcrowd.NotFittedError, exceptions.NotFittedError])
@pytest.mark.parametrize("use", USES)
def test_either_class_catches_use_before_fit(use, caught):
    with pytest.raises(caught, match="not fitted"):
        USES[use]()


def test_a_fitted_aggregator_lacks_an_attribute_in_the_usual_way():
    with pytest.raises(AttributeError, match="no attribute 'trace_'"):
        _ = items.MajorityVote().fit([("a", "anna", "cat")]).trace_


@pytest.mark.parametrize("module", [items.base, items.methods, learning.base])
def test_the_docstrings_examples(module):
    result = doctest.testmod(module)
    assert (result.failed, result.attempted > 0) == (0, True)
