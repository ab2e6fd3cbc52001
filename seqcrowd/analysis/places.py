"""The stretches of text that several annotators marked, with each voter's reading of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seqcrowd.analysis.vote_matrix import VoteMatrix, cells, incidence
from seqcrowd.data.arrays import Bools, Ints, positions
from seqcrowd.data.candidates import overlapping_pairs
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import Documents

#: A reading is the number of a label, or one of these.
OTHER_BOUNDS, UNMARKED = -1, -2
#: Votes are split on a place if at least this share of them differ from the commonest reading.
LEAST_MINORITY = 0.2


@dataclass(frozen=True, eq=False)
class Places:
    """The stretches that at least a fifth of two or more voters marked, under any label.

    Attributes
    ----------
    documents, phrases : array of shape (n_places,)
        A phrase is a sequence of words, whatever their case.
    bounds : array of shape (n_places, 2)
    words : list of tuple of int
        The words of each phrase, as `fold_case` numbers them.
    place, annotator, reading : array of shape (n_readings,)
        What each voter made of each place. The silence of one who abstains is not listed.
    """

    documents: Ints
    bounds: Ints
    phrases: Ints
    words: list[tuple[int, ...]]
    place: Ints
    annotator: Ints
    reading: Ints

    @classmethod
    def from_votes(cls, corpus: Corpus, matrix: VoteMatrix) -> Self:
        """Find the places, and read each vote on them."""
        spans, n_annotators = matrix.candidates.spans.values, len(corpus.annotators)
        order = np.lexsort((-matrix.n_marks, matrix.places))
        commonest = order[np.diff(matrix.places[order], prepend=-1) > 0]
        n_marks = np.bincount(matrix.places, matrix.n_marks)
        n_voters = matrix.n_eligible[commonest]
        rows = commonest[(n_voters > 1) & (n_marks >= LEAST_MINORITY * n_voters)]
        place, annotator = matrix.eligible(rows).nonzero()
        reading = np.where(_marks_rival(matrix, rows, place, annotator), OTHER_BOUNDS, UNMARKED)

        voters = matrix.candidates.voters
        keys = matrix.places[voters.owners] * n_annotators + voters.values
        wanted = matrix.places[rows][place] * n_annotators + annotator
        _, marked, mark = np.intersect1d(wanted, keys, return_indices=True)
        reading[marked] = spans[voters.owners[mark], 2]
        abstains = np.isin(annotator, positions(corpus.abstainers, corpus.annotators))
        counts = ~abstains | (reading != UNMARKED)

        documents, bounds = matrix.documents[rows], spans[rows, :2]
        folded, index = fold_case(corpus.documents), dict[tuple[int, ...], int]()
        stretches = (corpus.documents.offsets[documents, None] + bounds).tolist()
        phrases = [index.setdefault(tuple(folded[a:b].tolist()), len(index)) for a, b in stretches]
        readings = place[counts], annotator[counts], reading[counts]
        return cls(documents, bounds, np.array(phrases, np.int64), list(index), *readings)

    @cached_property
    def counts(self) -> Ints:
        """The votes for each reading, of shape (n_places, n_readings); index it by reading."""
        counts = np.zeros((len(self.phrases), self.reading.max(initial=0) + 3), np.int32)
        np.add.at(counts, (self.place, self.reading), 1)
        return counts

    @cached_property
    def is_split(self) -> Bools:
        """Whether the votes are split on each place."""
        n_votes = self.counts.sum(axis=1)
        split: Bools = n_votes - self.counts.max(axis=1) >= LEAST_MINORITY * n_votes
        return split


def fold_case(documents: Documents) -> Ints:
    """Return a number for every token, which is the same for words that differ only in case."""
    index: dict[str, int] = {}
    numbers = [index.setdefault(word.casefold(), len(index)) for word in documents.vocabulary]
    return np.array(numbers, np.int64)[documents.words.values]


def quote(documents: Documents, document: int, start: int, end: int) -> str:
    """Return the text of a stretch of tokens."""
    bounds = documents.token_bounds(document)
    return documents.texts[document][bounds[start, 0] : bounds[end - 1, 1]]


def _marks_rival(matrix: VoteMatrix, rows: Ints, place: Ints, annotator: Ints) -> Bools:
    """Return whether each annotator marked a span that overlaps the candidate ``rows[place]``.

    A span that somebody marked along with the candidate is nested with it, and does not count.
    """
    n, marks = len(matrix.candidates), matrix.marks
    overlaps = incidence(*overlapping_pairs(matrix.candidates.spans), n, n)
    row, other = (overlaps + overlaps.T)[rows].nonzero()
    is_rival = marks[rows[row]].multiply(marks[other]).sum(axis=1) == 0
    rivals = incidence(row[is_rival], other[is_rival], len(rows), n)
    return cells(rivals @ marks, place, annotator) > 0
