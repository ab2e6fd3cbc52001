"""What annotators make of the spans of each label, and which labels they give in its place."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.clusters import Cluster
from seqcrowd.analysis.comparison import Comparison
from seqcrowd.analysis.examples import Example, examples_of
from seqcrowd.data.arrays import positions
from seqcrowd.metrics.error_kinds import Cases

_OUTCOMES = "exact_match", "wrong_type", "partial_match", "missed_span", "false_positive"


class Confusion(NamedTuple):
    """`spans` with the right bounds got `given` for `reference`: that `share` of all the latter."""

    reference: str
    given: str
    spans: int
    share: float
    examples: list[Example]


class Outcomes(NamedTuple):
    """What a group of annotators made of the reference's `spans` of one label.

    Each is `exact`, has the right bounds under an `other_label`, is marked with `other_bounds`,
    or is `missed`. `extra` counts the group's spans of that label where the reference has none.
    `cluster` is None if annotators are not grouped.
    """

    cluster: int | None
    label: str
    spans: int
    exact: int
    other_label: int
    other_bounds: int
    missed: int
    extra: int


def count_outcomes(comparison: Comparison, clusters: list[Cluster]) -> list[Outcomes]:
    """Return a row for each group and each label that it met or used."""
    labels, names = comparison.corpus.labels, comparison.corpus.annotators
    group = np.zeros(len(names), np.int64)
    for i, cluster in enumerate(clusters):
        group[positions(cluster.annotators, names)] = i
    numbers: list[int | None] = [cluster.number for cluster in clusters] or [None]
    counts = np.zeros((len(numbers), len(labels), len(_OUTCOMES)), np.int64)
    for column, kind in enumerate(_OUTCOMES):
        cases = comparison.errors[kind]
        if kind == "false_positive":
            spans = comparison.given.values[cases.predicted]
        else:
            spans = comparison.reference.values[cases.gold]
        np.add.at(counts[:, :, column], (group[comparison.annotators[cases.rows]], spans[:, 2]), 1)
    return [
        Outcomes(
            numbers[i], labels[label], int(counts[i, label, :-1].sum()), *counts[i, label].tolist()
        )
        for i, label in np.argwhere(counts.any(axis=2)).tolist()
    ]


def find_confusions(comparison: Comparison) -> list[Confusion]:
    """Return the crowd's confusions, commonest first."""
    labels = comparison.corpus.labels
    totals = np.bincount(comparison.reference.values[:, 2], minlength=len(labels)).tolist()
    confusions = [
        Confusion(
            reference=labels[true],
            given=labels[given],
            spans=len(cases.rows),
            share=len(cases.rows) / totals[true],
            examples=examples_of(comparison, cases),
        )
        for true, given, cases in swaps(comparison)
    ]
    return sorted(confusions, key=lambda confusion: -confusion.spans)


def swaps(comparison: Comparison) -> Iterator[tuple[int, int, Cases]]:
    """Yield each pair of reference label and wrong label that occurs, with its cases."""
    cases = comparison.errors["wrong_type"]
    true = comparison.reference.values[cases.gold, 2]
    given = comparison.given.values[cases.predicted, 2]
    for a, b in np.unique(np.column_stack([true, given]), axis=0).tolist():
        yield a, b, cases.where((true == a) & (given == b))
