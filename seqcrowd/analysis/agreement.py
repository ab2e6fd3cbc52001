"""Agreement between annotators, pair by pair and pooled. No model is involved."""

from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.alpha import token_alpha
from seqcrowd.analysis.ballots import Ballots, cells, incidence, pairs_in
from seqcrowd.data.arrays import Bools, Floats, Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.scores import ratios


class PairAgreement(NamedTuple):
    """Two annotators on the documents that both read; `label` is None for all labels together.

    A span counts towards `exact_f1` if the other marked the same, and towards `overlap_f1` if the
    other gave its label to any of its tokens. `spans` counts those of both.
    """

    first: str
    second: str
    label: str | None
    documents: int
    spans: int
    exact_f1: float
    overlap_f1: float


class Agreement(NamedTuple):
    """All pairs of annotators pooled, and Krippendorff's alpha. NaN where nothing compares."""

    label: str | None
    spans: int
    exact_f1: float
    overlap_f1: float
    alpha: float


class _PairCounts(NamedTuple):
    """The counts, as `metrics.scores` has them, of each pair with a span to compare."""

    first: Ints
    second: Ints
    exact: Floats
    overlap: Floats


def measure_agreement(corpus: Corpus) -> tuple[list[Agreement], list[PairAgreement]]:
    """Return the pooled agreement and that of each pair: over all labels, then for each label.

    Two annotators are compared only on the labels and stretches of text that both cover.
    """
    ballots = Ballots.from_corpus(corpus)
    read = incidence(corpus.votes.owners, corpus.votes.values, len(corpus), len(corpus.annotators))
    shared = read.T @ read
    labels = ballots.spans.values[ballots.span, 2]
    pooled: list[Agreement] = []
    pairs: list[PairAgreement] = []
    for i, label in enumerate([None, *corpus.labels], -1):
        chosen = (labels == i) | (label is None)
        counts = _count_pairs(ballots, chosen)
        alpha = token_alpha(corpus if label is None else _only_label(corpus, i))
        n_spans = int(np.sum(ballots.marks & chosen))
        pooled.append(Agreement(label, n_spans, _f1(counts.exact), _f1(counts.overlap), alpha))
        columns = (
            np.array(corpus.annotators, object)[counts.first],
            np.array(corpus.annotators, object)[counts.second],
            np.full(len(counts.first), label),
            cells(shared, counts.first, counts.second).astype(int),
            counts.exact[:, 1::2].sum(axis=1).astype(int),
            ratios(counts.exact)[:, 2],
            ratios(counts.overlap)[:, 2],
        )
        pairs += map(PairAgreement, *(column.tolist() for column in columns))
    return pooled, pairs


def _count_pairs(ballots: Ballots, chosen: Bools) -> _PairCounts:
    marks = ballots.marks & chosen
    offered = ballots.together(marks, chosen)
    first, second = pairs_in(offered + offered.T)

    def counts(hits: Bools) -> Floats:
        tables = ballots.together(marks, hits), offered
        both_ways = (first, second), (second, first)
        return np.column_stack([cells(table, *way) for way in both_ways for table in tables])

    return _PairCounts(first, second, counts(marks), counts(ballots.overlaps))


def _f1(counts: Floats) -> float:
    # Both ways round, so that the result does not depend on who comes first in the alphabet.
    total = counts.sum(axis=0)
    return float(ratios(total + np.roll(total, 2))[2])


def _only_label(corpus: Corpus, label: int) -> Corpus:
    looked = corpus.in_scope[corpus.votes.values, label]
    return corpus.keep_votes(looked).with_labels([corpus.labels[label]])
