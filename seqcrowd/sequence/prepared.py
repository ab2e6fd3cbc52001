"""Get the shards of a corpus ready for a model: common labels, no overlaps, known tags."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Ints, Ragged, offsets_of
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import Overlaps, flatten, is_outermost
from seqcrowd.data.tags import encode_spans
from seqcrowd.execution.shards import Shards
from seqcrowd.sequence.answers import answers_on


@dataclass(frozen=True, eq=False)
class PreparedShard:
    """A shard under a model's labels, with its known answers.

    Attributes
    ----------
    votes : Corpus
        The votes, whose spans may overlap.
    corpus : Corpus
        The same, with each vote as one tag sequence. `overlaps` counts what that cost.
    known_spans : Ragged of shape (n_documents, ..., 3)
    fixed : array of shape (n_tokens,)
        Each token's known tag or -1; empty if there are no known answers.
    """

    votes: Corpus
    corpus: Corpus
    overlaps: Overlaps
    known_spans: Ragged
    fixed: Ints

    @classmethod
    def of(cls, votes: Corpus, labels: Sequence[str], truth: Corpus | None = None) -> Self:
        """Prepare one shard; `truth` is that of `Answers`."""
        votes = votes.with_labels(labels)
        spans = Ragged.empty(len(votes), 3)
        fixed: Ints = np.empty(0, np.int32)
        if truth is not None:
            spans, is_known = answers_on(truth.with_labels(labels), votes.documents)
            fixed = encode_spans(spans.where(is_outermost(spans)), votes.documents.offsets)
            fixed[~is_known] = -1
        return cls(votes, *flatten(votes), spans, fixed)

    def count_known(self, spans: Ragged) -> Ints:
        """Return how many tokens of each span the known answers cover."""
        if not len(self.fixed):
            return np.zeros(len(spans.values), np.int64)
        start, end = self.votes.documents.offsets[spans.owners] + spans.values[:, :2].T
        before = offsets_of(self.fixed >= 0)
        known: Ints = before[end] - before[start]
        return known


class CorpusStats(NamedTuple):
    """The names and the size of a corpus. Those of its shards add up."""

    labels: frozenset[str]
    annotators: frozenset[str]
    abstainers: frozenset[str]
    n_votes: int
    n_votes_with_details: int
    n_voted_tokens: int
    n_spans: int
    n_span_tokens: int

    @classmethod
    def of(cls, corpus: Corpus, labels: Sequence[str] | None = None) -> "CorpusStats":
        """Count one shard or, given `labels`, only its spans with those labels."""
        if labels is not None:
            corpus = corpus.with_labels(labels)
        lengths = np.diff(corpus.spans.values[:, :2])
        return cls(
            labels=frozenset(corpus.labels),
            annotators=frozenset(corpus.annotators),
            abstainers=frozenset(corpus.abstainers),
            n_votes=corpus.n_votes,
            n_votes_with_details=0 if corpus.details is None else sum(map(bool, corpus.details)),
            n_voted_tokens=int(corpus.documents.lengths[corpus.votes.lengths > 0].sum()),
            n_spans=len(lengths),
            n_span_tokens=int(lengths.sum()),
        )

    def __add__(self, other: "CorpusStats") -> "CorpusStats":  # type: ignore[override]
        names = map(operator.or_, self[:3], other[:3])
        return CorpusStats._make([*names, *map(operator.add, self[3:], other[3:])])


def warn_of_overlaps(shards: Shards[Corpus], labels: Sequence[str]) -> None:
    """Warn of the spans that are lost where each vote is read as one tag sequence."""
    merged, dropped = zip(*shards.map(_overlaps, labels), strict=True)
    Overlaps(sum(merged), sum(dropped, Counter())).warn("votes")


def _overlaps(votes: Corpus, labels: Sequence[str]) -> Overlaps:
    return flatten(votes.with_labels(labels))[1]
