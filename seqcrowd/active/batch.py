"""A round being filled. The rules live here, so that no strategy can break them."""

from typing import NamedTuple

import numpy as np

from seqcrowd.active.situation import Situation
from seqcrowd.data.arrays import Bools
from seqcrowd.errors import InputError, check_choice

UNITS = ("assignments", "tokens")


class Pick(NamedTuple):
    """One choice of a strategy, by position in the corpus and on the roster."""

    document: int
    annotator: int
    score: float
    reason: str


class Batch:
    """The assignments of one round, within its budget and the annotators' capacities.

    Attributes
    ----------
    picks : list of Pick
    left : int
        What remains of the budget.
    free : bool array of shape (n_documents, n_roster)
        The pairs that are still possible: eligible, and not voted, skipped, out or picked.
    reads : bool array of shape (n_documents, n_roster)
        The pairs for which a vote exists or is expected.
    readers : array of shape (n_documents,)
        The number of votes that exist or are expected, also from people not on the roster.
    load : array of shape (n_roster,)
        Each annotator's number of picks.
    """

    def __init__(self, situation: Situation, budget: int, unit: str = "assignments") -> None:
        check_budget(budget, unit)
        corpus = situation.corpus
        lengths = corpus.documents.lengths
        self.picks: list[Pick] = []
        self.left = budget
        self.reads = situation.mark_rows(corpus.votes) | situation.mark(situation.out)
        declined = situation.mark_rows(corpus.skips) | situation.mark(situation.lapsed)
        self.free = ~(self.reads | declined) & (lengths > 0)[:, None]
        if situation.eligible is not None:
            self.free &= situation.eligible
        awaited = np.array([document for document, _ in situation.out], np.int64)
        self.readers = corpus.votes.lengths + np.bincount(awaited, minlength=len(corpus))
        self.load = np.zeros(len(situation.roster), np.int64)
        self._capacity = np.array([np.inf if n is None else n for n in situation.roster.values()])
        self._costs = lengths if unit == "tokens" else np.ones_like(lengths)

    @property
    def has_room(self) -> Bools:
        """Which annotators can take more."""
        return self.load < self._capacity

    @property
    def affordable(self) -> Bools:
        """Which documents fit into what remains of the budget."""
        return self._costs <= self.left

    @property
    def full(self) -> bool:
        """Whether the budget or everybody's capacity is used up."""
        return self.left == 0 or not self.has_room.any()

    @property
    def assignable(self) -> Bools:
        """Which documents somebody could still take, whatever the budget."""
        return np.asarray(self.free[:, self.has_room].any(axis=1))

    def candidates(self, document: int) -> Bools:
        """Return who can be given a document now."""
        able: Bools = self.free[document] & self.has_room & (self._costs[document] <= self.left)
        return able

    def add(self, document: int, annotator: int, score: float, reason: str) -> None:
        """Assign a document to one of its `candidates`."""
        if not self.candidates(document)[annotator]:
            raise ValueError(f"Annotator {annotator} is no candidate for document {document}.")
        self.picks.append(Pick(int(document), int(annotator), float(score), reason))
        self.left -= int(self._costs[document])
        self.free[document, annotator] = False
        self.reads[document, annotator] = True
        self.readers[document] += 1
        self.load[annotator] += 1


def check_budget(budget: int, unit: str) -> None:
    """Refuse a budget that means nothing."""
    check_choice("budget unit", unit, UNITS)
    if not isinstance(budget, int | np.integer) or budget < 0:
        raise InputError(f"The budget is {budget!r}", f"Give a whole number of {unit}")
