"""Count the votes for each tag at each token."""

import numpy as np

from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.tags import OUTSIDE, decode_spans, encode_spans, label_of
from seqcrowd.sequence.prepared import PreparedShard
from seqcrowd.sequence.token_labels import token_labels, uncovered


def majority_tags(shard: PreparedShard, silence: Floats | None = None) -> Ints:
    """Return the tags that win the vote, as valid IOB2. `count_voters` describes `silence`."""
    offsets = shard.corpus.documents.offsets
    shares = vote_shares(shard, count_voters(shard.corpus, silence))
    return encode_spans(decode_spans(winning_tags(shares), offsets), offsets)


def winning_tags(shares: Floats) -> Ints:
    """Return each token's tag with the largest share. In a tie B beats I, and I beats O."""
    n_tags = shares.shape[1]
    precedence = np.r_[1:n_tags:2, 2:n_tags:2, OUTSIDE]
    return np.where(shares.any(axis=1), precedence[shares[:, precedence].argmax(axis=1)], OUTSIDE)


def vote_shares(shard: PreparedShard, n_voters: Floats | None = None) -> Floats:
    """Return each tag's share of the votes at each token; all zero where there are none.

    A label's share is taken among those who looked for it, and O has what is left.
    """
    corpus = shard.corpus
    n_voters = count_voters(corpus) if n_voters is None else n_voters
    labelled = token_labels(corpus)
    token, given = (
        values[labelled.given != OUTSIDE] for values in (labelled.token, labelled.given)
    )
    shares = np.zeros((corpus.documents.n_tokens, corpus.n_tags), np.float32)
    np.add.at(shares.reshape(-1), token * corpus.n_tags + given, np.float32(1))
    largest = n_voters.max(axis=1, initial=0)
    shares[token, given] *= largest[token] / n_voters[token, label_of(given)]
    shares[:, OUTSIDE] = np.maximum(largest - shares.sum(axis=1), 0)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    known = np.flatnonzero(shard.fixed >= 0)
    shares[known] = 0
    shares[known, shard.fixed[known]] = 1
    return shares


def count_voters(corpus: Corpus, silence: Floats | None = None) -> Floats:
    """Count the annotators who looked for each label at each token.

    Given `silence`, of shape (n_annotators, n_labels), each counts that much where they gave O.
    """
    looked = (
        corpus.in_scope
        if corpus.scopes and corpus.labels
        else np.ones((len(corpus.annotators), 1), bool)
    )
    weights = looked.astype(float) if silence is None else looked * silence
    by_document = np.zeros((len(corpus), weights.shape[1]))
    np.add.at(by_document, corpus.votes.owners, weights[corpus.votes.values])
    n_voters = np.repeat(by_document, corpus.documents.lengths, axis=0)
    token, annotator = uncovered(corpus)
    np.subtract.at(n_voters, token, weights[annotator])
    if silence is not None:
        labelled = token_labels(corpus)
        in_span = labelled.given != OUTSIDE
        np.add.at(
            n_voters, labelled.token[in_span], (looked - weights)[labelled.annotator[in_span]]
        )
    return np.broadcast_to(n_voters, (len(n_voters), max(len(corpus.labels), 1)))
