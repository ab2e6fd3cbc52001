"""Get the shards of a corpus ready for a model: common labels, no overlaps, known tags."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seqcrowd.data.arrays import Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import Overlaps, flatten
from seqcrowd.execution.shards import Shards
from seqcrowd.sequence.answers import Answers


class Part(NamedTuple):
    """A shard in which each vote is one tag sequence.

    `fixed` is each token's known tag or -1, and empty if none is known.
    """

    corpus: Corpus
    fixed: Ints
    overlaps: Overlaps

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        labels: Sequence[str],
        known: Mapping[tuple[str, str], Ints] | None = None,
    ) -> "Part":
        """Prepare one shard."""
        corpus, overlaps = flatten(corpus.with_labels(labels))
        documents = corpus.documents
        fixed = np.full(documents.n_tokens if known else 0, -1, np.int32)
        for i in range(len(documents) if known else 0):
            if known and (tags := known.get(documents.key(i))) is not None:
                fixed[documents.offsets[i] : documents.offsets[i + 1]] = tags
        return cls(corpus, fixed, overlaps)


class Survey(NamedTuple):
    """The names and the size of a corpus. Those of its shards add up."""

    labels: frozenset[str]
    annotators: frozenset[str]
    n_votes: int
    n_voted_tokens: int
    n_spans: int
    n_span_tokens: int

    @classmethod
    def of(cls, corpus: Corpus) -> "Survey":
        """Survey one shard."""
        names = frozenset(corpus.labels), frozenset(corpus.annotators)
        voted = corpus.documents.lengths[corpus.votes.lengths > 0]
        lengths = np.diff(corpus.spans.values[:, :2])
        return cls(*names, corpus.n_votes, int(voted.sum()), len(lengths), int(lengths.sum()))

    def __add__(self, other: "Survey") -> "Survey":  # type: ignore[override]
        names = self.labels | other.labels, self.annotators | other.annotators
        return Survey(*names, *map(operator.add, self[2:], other[2:]))


def prepare(shards: Shards[Corpus], labels: Sequence[str], known: Answers | None) -> Shards[Part]:
    """Prepare every shard, and warn of the overlapping spans that this costs."""
    parts = shards.derive(Part.of, labels, known and known.with_labels(labels).tags_by_key())
    _total(parts.map(_overlaps)).warn("votes")
    return parts


def _overlaps(part: Part) -> Overlaps:
    return part.overlaps


def _total(overlaps: Iterable[Overlaps]) -> Overlaps:
    merged, dropped = zip(*overlaps, strict=True)
    return Overlaps(sum(merged), sum(dropped, Counter()))
