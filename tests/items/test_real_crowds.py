import numpy as np
import pandas as pd
import pytest

from seqcrowd.items import DawidSkene, make_aggregator


def found_and_gold(real_data, name, method, kind):
    folder = real_data / "items" / name
    gold = pd.read_csv(folder / "gold.csv", index_col="task")["label"]
    found = make_aggregator(method, kind=kind).fit_predict(pd.read_csv(folder / "crowd.csv"))
    return found[gold.index], gold


def test_the_anaesthetists_of_dawid_and_skene(real_data):
    model = DawidSkene().fit(pd.read_csv(real_data / "items" / "anaesthetists" / "crowd.csv"))
    assert model.class_shares_.round(3).tolist() == [0.4, 0.422, 0.112, 0.067]
    assert model.log_likelihood_ == pytest.approx(-192.891, abs=5e-4)
    assert np.diag(model.error_rates_.loc[1]).round(2).tolist() == [0.89, 0.88, 0.66, 0.44]
    assert "".join(map(str, model.labels_)) == "142222132243121111222222112111131224233111212"


@pytest.mark.parametrize(
    ("method", "floors"),
    [
        ("ds", {"rte": 91.75, "dog": 83.3, "web": 81.9}),
        ("ibcc", {"rte": 91.75, "dog": 82.9, "web": 74.1}),
        ("mace", {"rte": 90.6, "dog": 82.5, "web": 78.3}),
        ("auto", {"rte": 92.5, "dog": 83.8}),
    ],
)
def test_accuracy_on_classes(real_data, method, floors):
    for name, floor in floors.items():
        found, gold = found_and_gold(real_data, name, method, "class")
        assert 100 * (found == gold).mean() >= floor


def test_accuracy_on_grades(real_data):
    found, gold = found_and_gold(real_data, "web", "auto", "ordinal")
    assert (found == gold).mean() >= 0.84


@pytest.mark.parametrize(("name", "most"), [("movie-reviews", 0.064), ("affect-valence", 27.4)])
def test_error_on_numbers(real_data, name, most):
    found, gold = found_and_gold(real_data, name, "auto", "number")
    assert np.sqrt(((found - gold) ** 2).mean()) <= most
