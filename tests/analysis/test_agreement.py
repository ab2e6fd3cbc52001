import math
from itertools import combinations, permutations

import numpy as np
import pytest

from seqcrowd.analysis.agreement import measure_agreement
from seqcrowd.analysis.alpha import token_alpha
from seqcrowd.data.spans import spans_to_tags
from seqcrowd.simulation.crowds import simulate_crowd
from seqcrowd.simulation.texts import invent_news
from tests.metrics.building import crowd


@pytest.fixture(scope="module")
def simulated():
    return simulate_crowd(invent_news(30), 5, votes_per_document=(1, 4))


@pytest.mark.parametrize("padding", [0, 500])
def test_a_shorter_span_overlaps_without_agreeing_however_long_the_text(padding):
    rest = " so" * padding
    pooled, pairs = measure_agreement(
        crowd({"a": f"[Velt Labs ORG]{rest}", "b": f"[Velt ORG] Labs{rest}"})
    )
    assert (pooled[0].exact_f1, pooled[0].overlap_f1) == (0, 1)
    assert pairs == [("a", "b", None, 1, 2, 0, 1), ("a", "b", "ORG", 1, 2, 0, 1)]


def test_pairs_agree_with_comparing_sets(simulated):
    marked = {name: {} for name in simulated.annotators}
    for vote in simulated.iter_votes():
        marked[vote.annotator][vote.document] = vote.spans
    found = {pair[:3]: pair for pair in measure_agreement(simulated)[1]}
    for first, second in combinations(simulated.annotators, 2):
        shared = marked[first].keys() & marked[second].keys()
        for label in (None, *simulated.labels):
            a, b = (
                {(d, *x) for d in shared for x in marked[name][d] if label in (None, x[2])}
                for name in (first, second)
            )
            if a or b:
                pair = found.pop((first, second, label))
                assert (pair.documents, pair.spans) == (len(shared), len(a) + len(b))
                assert pair.exact_f1 == pytest.approx(2 * len(a & b) / pair.spans)
                assert pair.overlap_f1 >= pair.exact_f1
    assert not found


def test_alpha_agrees_with_its_definition(simulated):
    units = {}
    for vote in simulated.iter_votes():
        tags = spans_to_tags(vote.spans, simulated.documents.lengths[vote.document])
        for token, tag in enumerate(tags):
            units.setdefault((vote.document, token), []).append(tag)
    units = [unit for unit in units.values() if len(unit) > 1]
    values = np.concatenate(units)
    observed = sum(sum(a != b for a, b in permutations(u, 2)) / (len(u) - 1) for u in units)
    expected = np.sum(values[:, None] != values) / (len(values) - 1)
    assert token_alpha(simulated) == pytest.approx(1 - observed / expected)


def test_alpha_of_krippendorffs_example_with_missing_values():
    rows = {"A": "123321412...", "B": "1233224125.3", "C": ".3332342251.", "D": "12332441251."}
    lines = {
        name: " ".join("?x" if value == "." else f"[x {value}]" for value in row)
        for name, row in rows.items()
    }
    assert token_alpha(crowd(lines)) == pytest.approx(0.743, abs=5e-4)


def test_annotators_are_compared_only_where_both_looked():
    lines = {"a": "[Ivo PER] in Tarnby ?with ?Una", "b": "[Ivo PER] in [Tarnby LOC] with [Una PER]"}
    overall, location, _ = measure_agreement(crowd(lines).with_scopes({"a": ["PER"]}))[0]
    assert (overall.exact_f1, overall.alpha) == (1, 1)
    assert math.isnan(location.exact_f1)
    assert math.isnan(location.alpha)


def test_one_annotator_agrees_with_nobody():
    pooled, pairs = measure_agreement(crowd({"a": "[Ivo PER] left"}))
    assert all(map(math.isnan, pooled[0][2:]))
    assert not pairs
