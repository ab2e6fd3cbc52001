"""Majority vote, token by token."""

from dataclasses import dataclass

import numpy as np

from seqcrowd.chain.model import Decoding
from seqcrowd.data.arrays import Floats, Ints, Ragged
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.tags import OUTSIDE, decode_spans, encode_spans, label_of
from seqcrowd.errors import warn
from seqcrowd.sequence.assembly import Proposals, assemble
from seqcrowd.sequence.base import Job, SpanModel
from seqcrowd.sequence.marks import marks_of, uncovered
from seqcrowd.sequence.parts import Part


@dataclass(kw_only=True, eq=False)
class MajorityVote(SpanModel):
    """Give each token the tag that most annotators gave it.

    In a tie B beats I, I beats O, and the label first in the alphabet wins. A stray I becomes B.
    A tag's or a span's confidence is the share of those who could have given it that did; a
    document's is the product of its tokens'.
    """

    def describe(self) -> str:
        return "majority vote"

    def _fit(self, job: Job) -> None:
        if job.tune_on or job.prior:
            warn("Majority vote learns nothing, so it has no use for tuning answers or a prior.")
        self.labels_, self.annotators_ = job.labels, tuple(sorted(job.survey.annotators))

    def _decode(self, part: Part) -> Consensus:
        corpus, documents = part.corpus, part.corpus.documents
        electorate = _electorate(corpus)
        shares = vote_shares(part, electorate)
        winners = _winners(shares)
        spans = decode_spans(winners, documents.offsets)
        tags = encode_spans(spans, documents.offsets)

        # The votes for a stray I go to the B that it became.
        strays = np.flatnonzero((tags != winners) & (tags != OUTSIDE))
        shares[strays, tags[strays]] += shares[strays, winners[strays]]
        shares[strays, winners[strays]] = 0
        shares[~shares.any(axis=1)] = 1 / corpus.n_tags

        proposals = Proposals.of(corpus)

        def support(candidates: Ragged) -> Floats:
            token = documents.offsets[candidates.owners] + candidates.values[:, 0]
            could = np.maximum(electorate[token, candidates.values[:, 2]], 1)
            share = proposals.voters_of(corpus, candidates).lengths / could
            if not len(part.fixed):
                return share
            return np.where(part.fixed[token] >= 0, candidates is spans, share)

        log_shares = np.log(shares[np.arange(len(tags)), tags], dtype=float)
        certainty = np.exp(np.bincount(documents.words.owners, log_shares, len(documents)))
        candidates = proposals.spans, support(proposals.spans)
        decoding = Decoding(tags, spans, support(spans), certainty, shares, *candidates)
        return assemble(corpus, proposals, decoding)


def majority_tags(part: Part) -> Ints:
    """Return the tags that win the vote, as valid IOB2."""
    offsets = part.corpus.documents.offsets
    return encode_spans(decode_spans(_winners(vote_shares(part)), offsets), offsets)


def _winners(shares: Floats) -> Ints:
    n_tags = shares.shape[1]
    precedence = np.r_[1:n_tags:2, 2:n_tags:2, OUTSIDE]
    return np.where(shares.any(axis=1), precedence[shares[:, precedence].argmax(axis=1)], OUTSIDE)


def vote_shares(part: Part, electorate: Ints | None = None) -> Floats:
    """Return each tag's share of the votes at each token; all zero where there are none.

    A label's share is taken among those who looked for it, and O has what is left.
    """
    corpus = part.corpus
    electorate = _electorate(corpus) if electorate is None else electorate
    marks = marks_of(corpus)
    token, given = (values[marks.given != OUTSIDE] for values in (marks.token, marks.given))
    shares = np.zeros((corpus.documents.n_tokens, corpus.n_tags), np.float32)
    np.add.at(shares.reshape(-1), token * corpus.n_tags + given, np.float32(1))
    largest = electorate.max(axis=1, initial=0)
    if corpus.scopes:
        shares[token, given] *= largest[token] / electorate[token, label_of(given)]
    shares[:, OUTSIDE] = np.maximum(largest - shares.sum(axis=1), 0)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    known = np.flatnonzero(part.fixed >= 0)
    shares[known] = 0
    shares[known, part.fixed[known]] = 1
    return shares


def _electorate(corpus: Corpus) -> Ints:
    """Count the annotators who looked for each label at each token."""
    looked = corpus.in_scope if corpus.scopes else np.ones((len(corpus.annotators), 1), bool)
    by_document = np.zeros((len(corpus), looked.shape[1]), np.int32)
    np.add.at(by_document, corpus.votes.owners, looked[corpus.votes.values])
    electorate = np.repeat(by_document, corpus.documents.lengths, axis=0)
    token, annotator = uncovered(corpus)
    np.subtract.at(electorate, token, looked[annotator])
    return np.broadcast_to(electorate, (len(electorate), max(len(corpus.labels), 1)))
