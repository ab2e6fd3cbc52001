"""What a vote has a say on: the labels in its annotator's scope, outside its gaps."""

import numpy as np

from seqcrowd.data.arrays import Bools, Ints, Ragged
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.matching import overlapping_pairs


def is_covered(corpus: Corpus, spans: Ragged, votes: Ints | None = None) -> Bools:
    """Return whether a vote could have marked each span; rows belong to `votes`, or to all."""
    votes = np.arange(corpus.n_votes) if votes is None else votes
    annotators = corpus.votes.values[votes][spans.owners]
    covered: Bools = corpus.in_scope[annotators, spans.values[:, 2]]
    if len(corpus.gaps.values):
        covered[overlapping_pairs(spans, corpus.gaps.take(votes))[0]] = False
    return covered


def is_witnessed(corpus: Corpus, spans: Ragged, documents: Ints) -> Bools:
    """Return whether any vote could have marked each span; rows belong to `documents`."""
    rows = np.repeat(np.arange(len(documents)), corpus.votes.lengths[documents])
    covered = is_covered(corpus, spans.take(rows), corpus.votes.positions(documents))
    return np.bincount(spans.positions(rows)[covered], minlength=len(spans.values)) > 0


def spans_by_document(corpus: Corpus) -> Ragged:
    """Return the spans of all votes, with a row for each document."""
    return Ragged(corpus.spans.values, corpus.spans.offsets[corpus.votes.offsets])
