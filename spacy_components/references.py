"""Reference Docs for training, in which doubtful tokens teach nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

from seqcrowd.corpora.writers.docs import make_doc, span_at
from seqcrowd.data.arrays import Bools, Ints, Ragged, ranges
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import Documents
from seqcrowd.data.overlaps import flatten
from seqcrowd.metrics.coverage import spans_by_document


@dataclass(frozen=True)
class References:
    """The spans to learn, and the tokens not to learn from.

    Attributes
    ----------
    documents : Documents
    labels : sequence of str
    spans, entities : Ragged of shape (n_documents, ..., 3)
        All spans, and those for ``doc.ents``, which do not overlap.
    doubtful : array of shape (n_tokens,)
    doubtful_spans : array of shape (n_spans,)
        Doubt about spans that the tokens' tags do not describe.
    """

    documents: Documents
    labels: Sequence[str]
    spans: Ragged
    entities: Ragged
    doubtful: Bools
    doubtful_spans: Bools

    @classmethod
    def from_consensus(
        cls, consensus: Consensus, min_confidence: float, votes: Corpus | None = None
    ) -> Self:
        """Doubt what is less sure than `min_confidence`, or covered by none of the `votes`."""
        later_labels = [label for layer in consensus.layers[1:] for label in layer]
        later = np.isin(consensus.labels, later_labels)[consensus.spans.values[:, 2]]
        doubtful = consensus.token_confidence < min_confidence
        return cls(
            consensus.documents,
            consensus.labels,
            consensus.spans,
            consensus.spans.where(~later),
            doubtful if votes is None else doubtful | _unread(votes),
            later & (consensus.span_confidence < min_confidence),
        )

    @classmethod
    def from_gold(cls, gold: Corpus) -> Self:
        """Take one vote a document as it is, and doubt only what it does not cover."""
        spans, entities = spans_by_document(gold), spans_by_document(flatten(gold)[0])
        sure = np.zeros(len(spans.values), bool)
        return cls(gold.documents, gold.labels, spans, entities, _unread(gold), sure)

    def masked(self, vocab: Vocab, spans_key: str) -> Iterator[Doc]:
        """Yield a Doc per document, whose doubtful tokens have no entity annotation."""
        for document, doubtful in self._by_document(self._spread(self.doubtful, self.entities)):
            if not doubtful.all():
                yield self._doc(vocab, spans_key, document, 0, doubtful)

    def cut(self, vocab: Vocab, spans_key: str) -> Iterator[Doc]:
        """Yield a Doc per stretch that is free of doubt."""
        in_doubt = self.doubtful.copy()
        in_doubt[ranges(*self._extents(self.spans)[:, self.doubtful_spans])] = True
        for document, doubtful in self._by_document(self._spread(in_doubt, self.spans)):
            for start, end in _runs(~doubtful):
                yield self._doc(vocab, spans_key, document, start, doubtful[start:end])

    def _by_document(self, doubtful: Bools) -> Iterator[tuple[int, Bools]]:
        return enumerate(np.split(doubtful, self.documents.offsets[1:-1]))

    def _extents(self, spans: Ragged) -> Ints:
        """Return the starts and the ends of spans among all tokens."""
        extents: Ints = spans.values[:, :2].T + self.documents.offsets[spans.owners]
        return extents

    def _spread(self, doubtful: Bools, spans: Ragged) -> Bools:
        """Extend doubt until no span is partly in it: half of a span is a wrong span."""
        doubtful, (starts, ends) = doubtful.copy(), self._extents(spans)
        while True:
            before = np.concatenate([[0], np.cumsum(doubtful)])
            within = before[ends] - before[starts]
            partly = (within > 0) & (within < ends - starts)
            if not partly.any():
                return doubtful
            doubtful[ranges(starts[partly], ends[partly])] = True

    def _doc(self, vocab: Vocab, spans_key: str, document: int, first: int, doubtful: Bools) -> Doc:
        """Return as many tokens as `doubtful` describes, from a document's token `first` on."""
        bounds = self.documents.token_bounds(document)[first : first + len(doubtful)]
        text = self.documents.texts[document][bounds[0, 0] : bounds[-1, 1]]
        offsets = (bounds - bounds[0, 0]).tolist()
        doc = make_doc(vocab, text, offsets)

        def tokens(start: int, end: int, label: str = "") -> Span:
            return span_at(doc, offsets[start][0], offsets[end - 1][1], label)

        def sure(spans: Ragged) -> list[Span]:
            rows = spans[document] - [first, first, 0]
            return [
                tokens(start, end, self.labels[label])
                for start, end, label in rows[
                    (rows[:, 0] >= 0) & (rows[:, 1] <= len(offsets))
                ].tolist()
                if not doubtful[start:end].any()
            ]

        doc.spans[spans_key] = sure(self.spans)
        doc.set_ents(
            sure(self.entities), missing=[tokens(start, end) for start, end in _runs(doubtful)]
        )
        return doc


def _runs(marked: Bools) -> list[list[int]]:
    """Return the start and end of each run of marked tokens."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    runs: list[list[int]] = edges.reshape(-1, 2).tolist()
    return runs


def _unread(corpus: Corpus) -> Bools:
    """Return which tokens no vote covers."""
    documents = corpus.documents
    first = documents.offsets[corpus.votes.owners[corpus.gaps.owners]]
    left_open = np.bincount(ranges(*(corpus.gaps.values.T + first)), minlength=documents.n_tokens)
    unread: Bools = left_open == np.repeat(corpus.votes.lengths, documents.lengths)
    return unread
