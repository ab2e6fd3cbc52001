"""Every span that anyone marked, and what each vote on its document made of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, triu

from seqcrowd.data.arrays import Bools, Floats, Ints, Ragged
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.coverage import is_covered, spans_by_document
from seqcrowd.metrics.matching import covered_share, find_equal, has_equal


@dataclass(frozen=True, eq=False)
class Ballots:
    """One ballot for each distinct span and each vote that could have marked it.

    Attributes
    ----------
    spans : Ragged of shape (n_documents, ..., 3)
        The distinct spans.
    span, annotator : array of shape (n_ballots,)
    marks : array of shape (n_ballots,)
        Whether the vote holds exactly that span.
    overlaps : array of shape (n_ballots,)
        Whether it holds a span of that label on any of its tokens.
    """

    spans: Ragged
    n_annotators: int
    span: Ints
    annotator: Ints
    marks: Bools
    overlaps: Bools

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        """Put each span of a corpus to all who voted on its document."""
        marked = spans_by_document(corpus)
        spans = marked.where(find_equal(marked, marked) == np.arange(len(marked.values)))
        offered = spans.take(corpus.votes.owners)
        covered = is_covered(corpus, offered)
        offered = offered.where(covered)
        return cls(
            spans=spans,
            n_annotators=len(corpus.annotators),
            span=spans.positions(corpus.votes.owners)[covered],
            annotator=corpus.votes.values[offered.owners],
            marks=has_equal(offered, corpus.spans),
            overlaps=covered_share(offered, corpus.spans) > 0,
        )

    def count(self, which: Bools) -> Ints:
        """Return, for each ballot, how many of the chosen ballots are on its span."""
        return np.bincount(self.span[which], minlength=len(self.spans.values))[self.span]

    def together(self, first: Bools, second: Bools) -> csr_array:
        """Count at ``[a, b]`` the spans with a's ballot in `first` and b's in `second`."""
        shape = len(self.spans.values), self.n_annotators
        a, b = (incidence(self.span[x], self.annotator[x], *shape) for x in (first, second))
        return a.T @ b


def incidence(rows: Ints, columns: Ints, n_rows: int, n_columns: int) -> csr_array:
    """Return a sparse table that counts the given cells."""
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(n_rows, n_columns))


def pairs_in(table: csr_array) -> tuple[Ints, Ints]:
    """Return, in order, the rows and columns of the filled cells above the diagonal."""
    first, second = triu(table, 1, "csr").sorted_indices().nonzero()
    return first, second


def cells(table: csr_array, rows: Ints, columns: Ints) -> Floats:
    """Return the values in the given cells."""
    return np.asarray(table[rows, columns]) if len(rows) else np.empty(0)
