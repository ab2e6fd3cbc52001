"""Krippendorff's alpha, with tokens as units and IOB2 tags as nominal values."""

import numpy as np

from seqcrowd.data.arrays import Ints, Ragged, ranges
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import flatten
from seqcrowd.data.tags import OUTSIDE, label_of, tags_within
from seqcrowd.metrics.scores import share


def token_alpha(corpus: Corpus) -> float:
    """Return alpha, or NaN if no token has two tags to compare or all such tags are the same.

    Where spans of one vote overlap, the longer gives the tag.
    """
    corpus, _ = flatten(corpus)
    n_tokens = corpus.documents.n_tokens
    tokens, votes = _tokens_of(corpus, corpus.spans)
    tags = tags_within(corpus.spans.values)
    given = np.repeat(corpus.votes.lengths, corpus.documents.lengths)
    given -= np.bincount(_missing(corpus, tokens, votes, tags), minlength=n_tokens)

    # O is never listed: it is what remains of the tags given to a token.
    keys, counts = np.unique(tokens * corpus.n_tags + tags, return_counts=True)
    token, tag = np.divmod(keys, corpus.n_tags)
    outside = given - np.bincount(tokens, minlength=n_tokens)
    alike = np.bincount(token, counts**2, n_tokens) + outside**2
    paired = given > 1
    observed = np.sum((given**2 - alike)[paired] / (given[paired] - 1))

    totals = np.bincount(tag, counts * paired[token], corpus.n_tags)
    totals[OUTSIDE] = outside[paired].sum()
    n = totals.sum()
    return float(1 - share((n - 1) * observed, n**2 - np.sum(totals**2)))


def _tokens_of(corpus: Corpus, stretches: Ragged) -> tuple[Ints, Ints]:
    """Return the corpus position of every token in the votes' stretches, and its vote."""
    start, end = stretches.values[:, :2].T
    first = corpus.documents.offsets[corpus.votes.owners[stretches.owners]]
    return ranges(first + start, first + end), np.repeat(stretches.owners, end - start)


def _missing(corpus: Corpus, tokens: Ints, votes: Ints, tags: Ints) -> Ints:
    """Return a token once for each vote on its document that gives it no value.

    Besides gaps, that is an annotator's O where another gave a label outside their scope.
    """
    n_votes = max(corpus.n_votes, 1)
    gap_tokens, gap_votes = _tokens_of(corpus, corpus.gaps)
    missing = gap_tokens * n_votes + gap_votes
    if corpus.scopes:
        documents = corpus.votes.owners[votes]
        voter = corpus.votes.positions(documents)
        mark = np.repeat(np.arange(len(tokens)), corpus.votes.lengths[documents])
        blind = ~corpus.in_scope[corpus.votes.values[voter], label_of(tags[mark])]
        unasked = tokens[mark[blind]] * n_votes + voter[blind]
        missing = np.union1d(missing, np.setdiff1d(unasked, tokens * n_votes + votes))
    return missing // n_votes
