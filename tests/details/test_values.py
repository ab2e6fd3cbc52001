import numpy as np
import pytest

from seqcrowd import InputError
from tests.details.building import MIRA, VELT, classes_of, project, said, settled

both_ways = pytest.mark.parametrize("method", ["mv", "ibcc"])


def classed(*values):
    """Return a document on which each annotator gives one value; None is no answer."""
    return {
        f"a{i}": said() if value is None else said(classes={"x": value})
        for i, value in enumerate(values)
    }


@both_ways
@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (["jobs", "jobs", "sport"], "single", "jobs"),
        (["jobs", None, None], "single", "jobs"),
        ([3, 3, 10], "single", 3),
        ([False, False, True], "single", False),
        ([True, None, None], "single", None),
        ([["a", "b"], "a", ["a", "b", "c"]], "multiple", ["a", "b"]),
        ([["a"], ["a"], None], "multiple", ["a"]),
        ([["a"], [], []], "multiple", []),
        ([0.5, 0.5, 0.5], "numeric", 0.5),
        ([1.5, 2, 2.5], "numeric", pytest.approx(2, abs=0.01)),
        (
            ["the date is wrong", "see the second line", None],
            "text",
            ["the date is wrong", "see the second line"],
        ),
    ],
)
def test_the_kind_follows_the_values(values, kind, expected, method):
    consensus = settled(project(classed(*values)), method)
    assert consensus.schema.kinds == {"x": kind}
    assert classes_of(consensus[0]).get("x") == expected


def test_declared_kinds():
    def value(*values, **declared):
        return settled(project(classed(*values), **declared))[0].classes["x"]

    assert value(1, 3, 5, kinds={"x": "ordinal"}).value == 3
    assert value("low", "high", "mid", grades={"x": ("low", "mid", "high")}).value == "mid"
    assert value(2, 2, 1, grades={"x": ("3", "2", "1")}).value == 2
    assert value("1", "2", 3, kinds={"x": "numeric"}).value == pytest.approx(2, abs=0.01)
    assert value("ok", "ok", "no", kinds={"x": "text"}) == (["ok", "no"], None)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"kinds": {"x": "numeric"}}, "'low' is not a number"),
        ({"kinds": {"x": "ordinal"}}, "order of its grades"),
        ({"grades": {"x": ("mid", "high")}}, "'low' is not one of"),
        ({"kinds": {"x": "colour"}}, "Choose from single"),
    ],
)
def test_values_that_do_not_fit_their_kind_are_refused(declared, message):
    with pytest.raises(InputError, match=message):
        settled(project(classed("low", "low"), **declared))


@both_ways
def test_an_attribute_is_voted_on_by_those_who_marked_its_span(method):
    longer = (0, 3, "PER")
    votes = {
        "anna": said(attributes=[(MIRA, "link", "Q1"), (VELT, "negated", True)]),
        "bram": said(attributes=[(MIRA, "link", "Q2")]),
        "chen": said(longer, VELT, attributes=[(longer, "link", "Q2")]),
    }
    mira, velt = settled(project(votes), method)[0].spans
    assert mira.attributes["link"].value == "Q2"
    assert mira.attributes["link"].confidence < mira.confidence
    assert not velt.attributes


@pytest.mark.parametrize(
    ("n_values", "declared", "wrap"),
    [(4, {}, str), (500, {}, str), (4, {}, lambda x: [x]), (5, {"kinds": {"x": "ordinal"}}, int)],
    ids=["classes", "links", "multiple", "grades"],
)
def test_the_careful_outweigh_those_who_guess(n_values, declared, wrap):
    rng = np.random.default_rng(0)
    truth = rng.integers(n_values, size=300)
    skills = np.array([0.95, 0.9, 0.3, 0.2, 0.1])
    guesses = (truth[:, None] + rng.integers(-2, 3, size=(300, 5))) % n_values
    given = np.where(rng.random((300, 5)) < skills, truth[:, None], guesses)
    corpus = project(*(classed(*map(wrap, row)) for row in given.tolist()), **declared)

    def accuracy(method):
        found = [classes_of(document)["x"] for document in settled(corpus, method)]
        return np.mean([x == wrap(y) for x, y in zip(found, truth.tolist(), strict=True)])

    assert accuracy("ibcc") > max(0.9, accuracy("mv") + 0.03)


def test_precise_annotators_weigh_more_in_a_number():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=200)
    given = truth[:, None] + rng.normal(size=(200, 3)) * [0.1, 0.3, 2]
    consensus = settled(project(*(classed(*row) for row in given.tolist())))
    found = np.array([document.classes["x"].value for document in consensus])
    assert np.std(found - truth) < np.std(given.mean(axis=1) - truth) / 2


def test_known_values_stay_fixed():
    votes = dict.fromkeys("ab", said(attributes=[(MIRA, "sure", "yes")], classes={"x": "jobs"}))
    answer = said(MIRA, gaps=[(3, 8)], attributes=[(MIRA, "sure", [])], classes={"x": "arts"})
    first, second = settled(project(votes, votes), known=project({"gold": answer}))
    assert (first.classes["x"], dict(first.spans[0].attributes)) == (("arts", 1.0), {})
    assert (second.classes["x"].value, second.spans[0].attributes["sure"].value) == ("jobs", "yes")
