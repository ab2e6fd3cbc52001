"""All that a strategy may know when it chooses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from seqcrowd.data.arrays import Bools, Ints, Ragged, positions
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus

Roster = Mapping[str, int | None]
"""Who can work, and the most assignments that each takes in a round (None for no limit)."""

Pair = tuple[int, str]
"""A document's position and an annotator's name."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Situation:
    """The state of a project before a round. A strategy numbers annotators in roster order.

    Attributes
    ----------
    corpus : Corpus
        Every document, labelled or not, with the votes given so far.
    roster : mapping of str to int or None
    consensus : Consensus or None
        On every document. None until somebody has marked a span.
    out : sequence of (document, annotator)
        Assignments whose votes are still expected.
    lapsed : sequence of (document, annotator)
        Assignments that are no longer expected, and are not to be made again.
    eligible : bool array of shape (n_documents, n_roster), optional
        Who could annotate which document. By default anybody could.
    """

    corpus: Corpus
    roster: Roster
    consensus: Consensus | None = None
    out: Sequence[Pair] = ()
    lapsed: Sequence[Pair] = ()
    eligible: Bools | None = None

    def mark(self, pairs: Sequence[Pair]) -> Bools:
        """Return some pairs as a table of documents by the annotators on the roster."""
        documents = np.array([document for document, _ in pairs], np.int64)
        return self._table(documents, positions((name for _, name in pairs), list(self.roster)))

    def mark_rows(self, who: Ragged) -> Bools:
        """Return the corpus's `votes` or `skips` as such a table."""
        columns = positions(self.corpus.annotators, list(self.roster))
        return self._table(who.owners, columns[who.values])

    def _table(self, documents: Ints, columns: Ints) -> Bools:
        table = np.zeros((len(self.corpus), len(self.roster)), bool)
        table[documents[columns >= 0], columns[columns >= 0]] = True
        return table
