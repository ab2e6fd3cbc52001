"""Agreement of all annotators together, by label and by document. No model is involved."""

from collections.abc import Iterator
from math import nan
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.intervals import bootstrap_intervals
from seqcrowd.analysis.token_agreement import (
    count_pairwise,
    count_pooled,
    pairwise_figures,
    pooled_figures,
)
from seqcrowd.analysis.unitizing import count_unitizing, unitizing_alpha
from seqcrowd.analysis.vote_matrix import VoteMatrix, incidence, sum_by
from seqcrowd.data.arrays import Floats
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.tuples import KeywordFields
from seqcrowd.metrics.scores import share


class _Agreement(NamedTuple):
    label: str | None
    spans: int
    exact_f1: float
    overlap_f1: float
    alpha: float


class Agreement(KeywordFields, _Agreement):
    """All pairs of annotators pooled; `label` is None for all labels together.

    A span counts towards `exact_f1` if the other annotator marked the same, and towards
    `overlap_f1` if the other gave its label to any of its tokens. `label_agreement` is the share
    with the same label among spans whose bounds the other marked too. `alpha` and `fleiss_kappa`
    compare the tags of tokens. ``_low`` and ``_high`` bound 95% bootstrap intervals. A figure is
    NaN where nothing compares. Fields after `alpha` have no position in the tuple.
    """

    label_agreement: float = nan
    fleiss_kappa: float = nan
    fleiss_kappa_without_o: float = nan
    unitizing_alpha: float = nan
    exact_f1_low: float = nan
    exact_f1_high: float = nan
    overlap_f1_low: float = nan
    overlap_f1_high: float = nan
    label_agreement_low: float = nan
    label_agreement_high: float = nan
    alpha_low: float = nan
    alpha_high: float = nan
    fleiss_kappa_low: float = nan
    fleiss_kappa_high: float = nan
    fleiss_kappa_without_o_low: float = nan
    fleiss_kappa_without_o_high: float = nan
    unitizing_alpha_low: float = nan
    unitizing_alpha_high: float = nan


class DocumentAgreement(NamedTuple):
    """The figures of `Agreement` on one document, over all labels. `row` is its place.

    Cohen's kappa is NaN unless the document has exactly two votes.
    """

    row: int
    id: DocumentId | None
    votes: int
    spans: int
    exact_f1: float
    overlap_f1: float
    label_agreement: float
    alpha: float
    fleiss_kappa: float
    fleiss_kappa_without_o: float
    unitizing_alpha: float
    cohen_kappa: float
    cohen_kappa_without_o: float


def measure_agreement(
    corpus: Corpus, matrix: VoteMatrix
) -> tuple[list[Agreement], list[DocumentAgreement]]:
    """Return the agreement over all labels and then on each, and that on each document.

    Two annotators are compared only on the labels and stretches of text that both cover.
    """
    n, labels = len(corpus), matrix.candidates.spans.values[:, 2]
    by_candidate = _count_matches(matrix)
    # Along the first axis: counts to be summed, then counts for a document on its own.
    units = np.zeros((2, n, len(corpus.labels), 6))
    by_label = []
    for i, (label, part) in enumerate(_single_labels(corpus)):
        units[:, :, i] = count_unitizing(part)
        spans = sum_by(matrix.documents, [(labels == i) * x for x in by_candidate], n)
        by_label.append(_pool(label, spans, count_pooled(part), units[0, :, i : i + 1]))

    spans, tokens = sum_by(matrix.documents, by_candidate, n), count_pooled(corpus)
    paired = np.flatnonzero(corpus.votes.lengths == 2)
    first = corpus.votes.offsets[paired]
    columns = {
        "row": np.arange(n),
        "id": np.array(corpus.documents.ids, object),
        "votes": corpus.votes.lengths,
        "spans": spans[:, 0].astype(int),
        **_figures(spans, tokens, units[1]),
        **pairwise_figures(count_pairwise(corpus, first, first + 1, paired, n)),
    }
    ordered = (columns[name].tolist() for name in DocumentAgreement._fields)
    return [_pool(None, spans, tokens, units[0]), *by_label], list(map(DocumentAgreement, *ordered))


def span_figures(counts: Floats) -> dict[str, Floats]:
    """Return the shares of compared spans that match, from rows of five counts.

    They count the spans, the comparisons of a span with another vote, and the comparisons that
    find the same span, its label on any of its tokens, and its bounds.
    """
    _, compared, exact, overlapping, same_bounds = counts.T
    return {
        "exact_f1": share(exact, compared),
        "overlap_f1": share(overlapping, compared),
        "label_agreement": share(exact, same_bounds),
    }


def _count_matches(matrix: VoteMatrix) -> list[Floats]:
    """Return the five counts of `span_figures` for each candidate."""
    n, places = len(matrix.candidates), matrix.places
    at_place = incidence(np.arange(n), places, n, n)
    voters = (
        matrix.n_eligible,
        matrix.n_marks,
        matrix.count_marking(*matrix.same_label_overlaps()),
        matrix.count_marking(*(at_place @ at_place.T).nonzero()),
    )
    marks = matrix.n_marks.astype(np.float64)
    return [marks, *(marks * (count - 1) for count in voters)]


def _single_labels(corpus: Corpus) -> Iterator[tuple[str, Corpus]]:
    """Yield each label with the votes of those who looked for it, and its spans alone."""
    for label, looked in zip(corpus.labels, corpus.in_scope.T, strict=True):
        yield label, corpus.with_labels([label]).keep_votes(looked[corpus.votes.values])


def _figures(spans: Floats, tokens: Floats, units: Floats) -> dict[str, Floats]:
    return (
        span_figures(spans) | pooled_figures(tokens) | {"unitizing_alpha": unitizing_alpha(units)}
    )


def _pool(label: str | None, *counts: Floats) -> Agreement:
    totals = [part.sum(axis=0, keepdims=True) for part in counts]
    values = {name: float(value[0]) for name, value in _figures(*totals).items()}
    is_compared = counts[1][:, 0] > 0
    intervals = bootstrap_intervals(_figures, *(part[is_compared] for part in counts))
    return Agreement(label=label, spans=int(totals[0][0, 0]), **values, **intervals)
