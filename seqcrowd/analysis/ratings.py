"""Each annotator's span precision, recall and F1 against a reference, and their kinds of error."""

from math import nan
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.comparison import Comparison
from seqcrowd.data.arrays import Ragged
from seqcrowd.data.tuples import KeywordFields
from seqcrowd.metrics.error_kinds import length_error
from seqcrowd.metrics.matching import covered_share
from seqcrowd.metrics.scores import ratios, relaxed_counts, share, strict_counts


class _Rating(NamedTuple):
    annotator: str
    label: str | None
    documents: int
    spans: int
    reference_spans: int
    precision: float
    precision_low: float
    precision_high: float
    recall: float
    recall_low: float
    recall_high: float
    f1: float
    f1_low: float
    f1_high: float
    relaxed_f1: float


class Rating(KeywordFields, _Rating):
    """One annotator's exact-match scores, with 95% intervals; `label` is None for all labels.

    `documents`, `spans` and `reference_spans` are what could be compared. A score with nothing
    to count is NaN. `relaxed_f1` gives credit for part of a span. `coverage`, which has no
    position in the tuple, is the share of the reference's spans that they gave its label to in
    whole or in part.
    """

    coverage: float = nan


def rate(comparison: Comparison) -> list[Rating]:
    """Rate every annotator over all labels, then on each label that is in their scope."""
    corpus, sides = comparison.corpus, (comparison.given, comparison.reference)
    ratings = _rate(comparison, None, *sides)
    for i, (label, looked) in enumerate(zip(corpus.labels, corpus.in_scope.T, strict=True)):
        on_label = _rate(comparison, label, *(x.where(x.values[:, 2] == i) for x in sides))
        ratings += [on_label[annotator] for annotator in np.flatnonzero(looked)]
    return ratings


def _rate(
    comparison: Comparison, label: str | None, given: Ragged, reference: Ragged
) -> list[Rating]:
    hits, n_given, _, n_reference = strict_counts(given, reference).T
    # F1 is no share of trials, but it rises with one that is: matches among all distinct spans.
    jaccard = comparison.shares(hits, n_given + n_reference - hits)
    relaxed = np.zeros((len(jaccard), 4))
    np.add.at(relaxed, comparison.annotators, relaxed_counts(given, reference))
    scores = np.hstack(
        [
            comparison.shares(hits, n_given),
            comparison.shares(hits, n_reference),
            2 * jaccard / (1 + jaccard),
            ratios(relaxed)[:, 2:],
        ]
    )
    counted = np.arange(len(given)), given.owners, reference.owners
    sizes = np.column_stack([comparison.by_annotator(rows) for rows in counted])
    touched = comparison.by_annotator(reference.owners[covered_share(reference, given) > 0])
    columns = sizes.tolist(), scores.tolist(), share(touched, sizes[:, 2]).tolist()
    return [
        Rating(name, label, *size, *score, coverage=coverage)
        for name, size, score, coverage in zip(comparison.corpus.annotators, *columns, strict=True)
    ]


def count_errors(comparison: Comparison) -> list[dict[str, str | int | float]]:
    """Return a row for each annotator, with the count of each error kind and the length error."""
    names = comparison.corpus.annotators
    counts = {
        kind: comparison.by_annotator(cases.rows).tolist()
        for kind, cases in comparison.errors.items()
    }
    given, reference = (
        Ragged.from_owners(side.values, comparison.annotators[side.owners], len(names))
        for side in (comparison.given, comparison.reference)
    )
    return [
        {
            "annotator": name,
            **{kind: counts[kind][i] for kind in counts},
            "length_error": length_error(given[i], reference[i]),
        }
        for i, name in enumerate(names)
    ]
