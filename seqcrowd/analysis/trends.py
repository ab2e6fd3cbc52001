"""How each annotator's agreement with the others changes from their first votes to their last."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from seqcrowd.analysis.intervals import FALSE_ALARMS, share_intervals
from seqcrowd.analysis.vote_matrix import VoteMatrix, cells, sum_by
from seqcrowd.data.arrays import Bools, Floats, Ints, offsets_of
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.scores import share

_PERIODS = 3
_LEAST_DOCUMENTS = 5  # with a span, in the first period and in the last
_LEAST_CHANGE = 0.1
_LEAST_BASELINE = 0.2  # comparisons among the others, for each of the annotator's own


class Trend(NamedTuple):
    """An annotator's exact F1 with the other votes, in each third of their work.

    `ordered_by` is "time", or "document" unless all their votes have times. `trend` is "falls",
    "rises" or None.
    """

    annotator: str
    early_agreement: float
    middle_agreement: float
    late_agreement: float
    ordered_by: str
    trend: str | None


def find_trends(corpus: Corpus, matrix: VoteMatrix) -> list[Trend]:
    """Return each annotator's trend.

    It counts if it is ten points or more, beyond chance, and at least twice the change among the
    others on the same documents, which may simply have grown harder. Where there are no two others
    to tell, the votes must have times.
    """
    voters, n = corpus.votes.values, len(corpus.annotators)
    is_timed = np.bincount(voters, np.isnan(corpus.times), n) == 0
    own, others = _count_agreement(corpus, matrix)
    groups = voters * _PERIODS + _periods(corpus, is_timed)
    f1, low, high = share_intervals(own[0], own[1], groups, n * _PERIODS).reshape(n, _PERIODS, 3).T
    totals = sum_by(groups, [*others, own[1], own[1] > 0], n * _PERIODS).reshape(n, _PERIODS, 4)
    their_matches, their_spans, own_spans, n_documents = totals.T
    their_f1 = share(their_matches, their_spans * (their_spans >= _LEAST_BASELINE * own_spans))

    change, their_change = f1[-1] - f1[0], their_f1[-1] - their_f1[0]
    is_tested = n_documents[[0, -1]].min(axis=0) >= _LEAST_DOCUMENTS
    standard_error = np.hypot(*(high - low)[[0, -1]]) / (2 * ndtri(0.975))
    least = standard_error * ndtri(1 - FALSE_ALARMS / (2 * max(is_tested.sum(), 1)))
    is_own = np.where(np.isnan(their_change), is_timed, share(their_change, change) <= 0.5)
    has_trend = is_tested & is_own & (np.abs(change) >= np.maximum(least, _LEAST_CHANGE))
    columns = (
        *f1,
        np.where(is_timed, "time", "document"),
        np.where(has_trend, np.where(change < 0, "falls", "rises").astype(object), np.array(None)),
    )
    return list(map(Trend, corpus.annotators, *(column.tolist() for column in columns)))


def _periods(corpus: Corpus, is_timed: Bools) -> Ints:
    """Return in which third of its annotator's work each vote lies."""
    voters = corpus.votes.values
    order = np.lexsort((np.where(is_timed[voters], corpus.times, 0), voters))
    n_votes = np.bincount(voters, minlength=len(is_timed))
    periods: Ints = _PERIODS * (np.argsort(order) - offsets_of(n_votes)[voters]) // n_votes[voters]
    return periods


def _count_agreement(corpus: Corpus, matrix: VoteMatrix) -> tuple[Floats, Floats]:
    """Count matches and comparisons of spans, each result of shape (2, n_votes).

    The first is between each vote and the others on its document, the second among those others.
    """
    documents, n = corpus.votes.owners, len(matrix.candidates)
    n_marks, n_eligible = matrix.n_marks, matrix.n_eligible

    def by_vote(values: Floats | Ints, table: csr_array) -> Floats:
        by_document = csr_array((values, (matrix.documents, np.arange(n))), (len(corpus), n))
        return cells(by_document @ table, documents, corpus.votes.values)

    totals = [n_marks, n_marks * (n_marks - 1), n_marks * (n_eligible - 1)]
    marked, *everyone = sum_by(matrix.documents, totals, len(corpus))[documents].T
    matched = by_vote(2 * (n_marks - 1), matrix.marks)
    compared = by_vote(n_eligible - 2, matrix.marks) + marked - by_vote(n_marks, matrix.excused)
    own = np.array([matched, compared])
    return own, np.array(everyone) - own
