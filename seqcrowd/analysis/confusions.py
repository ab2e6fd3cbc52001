"""Which labels are given in place of which."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.comparison import Comparison
from seqcrowd.analysis.examples import Example, examples_of
from seqcrowd.metrics.error_kinds import Cases


class Confusion(NamedTuple):
    """`spans` with the right bounds got `given` for `reference`: that `share` of all the latter."""

    reference: str
    given: str
    spans: int
    share: float
    examples: list[Example]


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
