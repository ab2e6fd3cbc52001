"""The token labels of a corpus that are anything but O after O."""

from typing import NamedTuple

import numpy as np

from seqcrowd.data.arrays import Ints, ranges
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.tags import OUTSIDE, tags_within


class TokenLabels(NamedTuple):
    """Token labels, each with its annotator and the tag that they gave just before."""

    token: Ints
    annotator: Ints
    previous: Ints
    given: Ints


def token_labels(corpus: Corpus) -> TokenLabels:
    """Return the labels in each span and just after it. No vote's spans may overlap."""
    spans, vote = corpus.spans.values, corpus.spans.owners
    document, annotator = corpus.votes.owners[vote], corpus.votes.values[vote]
    first = corpus.documents.offsets[document]
    starts, ends, lengths = first + spans[:, 0], first + spans[:, 1], spans[:, 1] - spans[:, 0]

    given = tags_within(spans)
    last = np.cumsum(lengths) - 1
    touches_next = np.zeros(len(spans), bool)
    touches_next[:-1] = (vote[1:] == vote[:-1]) & (starts[1:] == ends[:-1])
    previous = np.roll(given, 1)
    previous[(last - lengths + 1)[~np.roll(touches_next, 1)]] = OUTSIDE

    then_outside = ~touches_next & (ends < corpus.documents.offsets[document + 1])
    if len(corpus.gaps.values):
        width = corpus.documents.n_tokens + 1
        gap_starts = corpus.gaps.owners * width + corpus.gaps.values[:, 0]
        then_outside &= ~np.isin(vote * width + spans[:, 1], gap_starts)
    return TokenLabels(
        token=np.concatenate([ranges(starts, ends), ends[then_outside]]),
        annotator=np.concatenate([np.repeat(annotator, lengths), annotator[then_outside]]),
        previous=np.concatenate([previous, given[last[then_outside]]]),
        given=np.concatenate([given, np.zeros(then_outside.sum(), given.dtype)]),
    )


def uncovered(corpus: Corpus) -> tuple[Ints, Ints]:
    """Return the token and the annotator of each label that a vote leaves open."""
    (starts, ends), vote = corpus.gaps.values.T, corpus.gaps.owners
    first = corpus.documents.offsets[corpus.votes.owners[vote]]
    return ranges(first + starts, first + ends), np.repeat(corpus.votes.values[vote], ends - starts)
