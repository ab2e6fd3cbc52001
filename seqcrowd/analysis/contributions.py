"""What the consensus would lose or gain without each annotator."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.comparison import Comparison, count_folds
from seqcrowd.analysis.vote_matrix import VoteMatrix, sum_by
from seqcrowd.data.arrays import Floats, Ragged
from seqcrowd.data.candidates import Candidates
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.coverage import is_witnessed, spans_by_document
from seqcrowd.metrics.matching import has_equal
from seqcrowd.metrics.scores import share


class Contribution(NamedTuple):
    """How the consensus changes on an annotator's documents if their votes are left out.

    `spans_lost` leave it and `spans_gained` enter it, and `sole_documents` have no vote left.
    `f1_change` is expected from the probabilities of the spans, and `gold_f1_change` is measured
    on gold. Either is positive if the consensus is better without the annotator.
    """

    annotator: str
    sole_documents: int
    spans_lost: int
    spans_gained: int
    f1_change: float
    gold_f1_change: float


def measure_contributions(
    comparison: Comparison, consensus: Ragged, likely: Candidates, gold: Corpus | None
) -> list[Contribution]:
    """Compare the spans of the consensus with those that the model gives without each vote.

    Votes that were withheld together share their change equally. `likely` gives the probability
    of each span, and `gold` is on the same documents.
    """
    corpus, n = comparison.corpus, len(comparison.corpus.annotators)
    voters, documents = corpus.votes.values, corpus.votes.owners
    present, withheld = consensus.take(documents), comparison.consensus_without
    absent = Ragged.from_owners(withheld.values, comparison.votes[withheld.owners], len(voters))
    weight = np.minimum(count_folds(corpus)[documents] / corpus.votes.lengths[documents], 1)

    def f1_change(truth: Candidates, scope: Corpus | None = None) -> Floats:
        """Score against `truth`, on the text and labels that the votes of `scope` cover."""
        due = np.bincount(truth.spans.owners, truth.probability, len(corpus))[documents]
        counts = []
        for spans in (present, absent):
            if scope is not None:
                spans = spans.where(is_witnessed(scope, spans, documents))
            rows = truth.find(spans_by_document(replace(corpus, spans=spans)))
            right = np.append(truth.probability, 0)[rows]
            counts.append(
                np.array([2 * np.bincount(spans.owners, right, len(due)), spans.lengths + due])
            )
        before, after = counts[0], counts[0] + weight * (counts[1] - counts[0])
        return share(*sum_by(voters, list(after), n).T) - share(*sum_by(voters, list(before), n).T)

    on_gold = np.full(n, np.nan)
    if gold is not None:
        gold = gold.with_labels(corpus.labels)
        truth = Candidates.from_corpus(gold)
        on_gold = f1_change(replace(truth, probability=np.ones(len(truth))), gold)
    is_alone = np.isin(np.arange(len(voters)), comparison.votes, invert=True)
    lost, gained = (
        weight * spans.where(~has_equal(spans, others)).lengths
        for spans, others in ((present, absent), (absent, present))
    )
    counts = sum_by(voters, [is_alone, lost, gained], n).round().astype(int).T.tolist()
    changes = f1_change(likely).tolist(), on_gold.tolist()
    return list(map(Contribution, corpus.annotators, *counts, *changes))


def weigh_votes(matrix: VoteMatrix, f1: Floats) -> Candidates:
    """Give each candidate its share of the votes, each weighted by its annotator's F1 squared.

    This stands in for probabilities under a method that trusts all annotators alike.
    """
    weights = np.nan_to_num(f1, nan=0.5) ** 2
    probability = share(matrix.marks @ weights, matrix.sum_eligible(weights))
    return replace(matrix.candidates, probability=np.nan_to_num(probability))
