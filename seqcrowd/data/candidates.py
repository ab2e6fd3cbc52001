"""The table of candidate spans: all that anybody marked, and all that a model proposes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seqcrowd.data.arrays import Floats, Ints, Ragged, offsets_of, ranges
from seqcrowd.data.corpus import Corpus


@dataclass(frozen=True, eq=False)
class Candidates:
    """The distinct spans that may be right, with who marked each and how likely it is.

    Attributes
    ----------
    spans : Ragged of shape (n_documents, ..., 3)
        Start token, end token and label, ascending. They may overlap in any way.
    voters : Ragged of shape (n_candidates, ...)
        The annotators who marked exactly that span, ascending. None did, if a model proposed it.
    probability : array of shape (n_candidates,)
        The probability of exactly that span and label; zero until a model has scored it.
    """

    spans: Ragged
    voters: Ragged
    probability: Floats

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        """Collect the spans of all votes."""
        marked = Ragged(corpus.spans.values, corpus.spans.offsets[corpus.votes.offsets])
        (keys,) = _sort_keys(marked)
        order = np.argsort(keys, kind="stable")
        is_first = np.diff(keys[order], prepend=-1) != 0
        voters = corpus.votes.values[corpus.spans.owners[order]]
        return cls(
            spans=marked.holding(marked.values[order]).where(is_first),
            voters=Ragged(voters, np.append(np.flatnonzero(is_first), len(voters))),
            probability=np.zeros(is_first.sum()),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the tables of consecutive runs of documents."""
        return cls(
            Ragged.concatenate([part.spans for part in parts]),
            Ragged.concatenate([part.voters for part in parts]),
            np.concatenate([part.probability for part in parts]),
        )

    @classmethod
    def union(cls, tables: Sequence[Self]) -> Self:
        """Join tables of the same documents. A span that is in several takes its first row."""
        joined = cls.concatenate(tables)
        keys = np.concatenate(_sort_keys(*(table.spans for table in tables)))
        _, first = np.unique(keys, return_index=True)
        documents = np.concatenate([table.spans.owners for table in tables])[first]
        offsets = offsets_of(np.bincount(documents, minlength=len(tables[0].spans)))
        spans = Ragged(joined.spans.values[first], offsets)
        return cls(spans, joined.voters.take(first), joined.probability[first])

    def __len__(self) -> int:
        return len(self.probability)

    def take(self, documents: Ints) -> Self:
        """Return the candidates of the given documents, in the given order."""
        rows = self.spans.positions(documents)
        return type(self)(
            self.spans.take(documents), self.voters.take(rows), self.probability[rows]
        )

    def find(self, spans: Ragged) -> Ints:
        """Return the row of each of these spans in the table, or -1."""
        own, keys = _sort_keys(self.spans, spans)
        rows = np.searchsorted(own, keys)
        return np.where(np.append(own, -1)[rows] == keys, rows, -1)

    def voters_of(self, spans: Ragged) -> Ragged:
        """Return who marked exactly each of these spans."""
        rows = self.find(spans)
        starts = self.voters.offsets[rows]
        ends = np.where(rows < 0, starts, self.voters.offsets[rows + 1])
        return Ragged.from_ranges(self.voters.values, starts, ends)

    def with_probabilities(self, spans: Ragged, probability: Floats) -> Self:
        """Give some spans a probability, adding those that the table lacks.

        Of a span that is listed twice, the first probability counts.
        """
        return self.union([type(self)(spans, self.voters_of(spans), probability), self])


def overlapping_pairs(spans: Ragged) -> tuple[Ints, Ints]:
    """Return the rows ``i < j`` of every two spans that share a token. Spans must be ascending."""
    first_token = _first_tokens(spans)[spans.owners]
    starts, ends = first_token + spans.values[:, 0], first_token + spans.values[:, 1]
    rows, stops = np.arange(len(starts)), np.searchsorted(starts, ends)
    return np.repeat(rows, stops - rows - 1), ranges(rows + 1, stops)


def _first_tokens(*tables: Ragged) -> Ints:
    """Return a position for each document's first token, beyond the spans of the one before."""
    extent = np.zeros(len(tables[0]), np.int64)
    for spans in tables:
        np.maximum.at(extent, spans.owners, spans.values[:, 1].astype(np.int64))
    return offsets_of(extent)


def _sort_keys(*tables: Ragged) -> list[Ints]:
    """Number the spans of several tables alike, by document, start, end and label."""
    first_token = _first_tokens(*tables)
    longest = max(int(np.diff(spans.values[:, :2]).max(initial=0)) for spans in tables)
    n_labels = 1 + max(int(spans.values[:, 2].max(initial=0)) for spans in tables)
    keys = []
    for spans in tables:
        start, end, label = spans.values.T
        position = first_token[spans.owners] + start
        keys.append((position * longest + (end - start - 1)) * n_labels + label)
    return keys
