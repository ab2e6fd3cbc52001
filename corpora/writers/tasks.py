"""Tasks: documents on their way to an annotation tool."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from seqcrowd.corpora.writers.keys import ID_KEY, PREFIX
from seqcrowd.corpora.writers.records import VotedDocument, voted_documents, with_rounded_confidence
from seqcrowd.data.consensus import Consensus, ConsensusSpan
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.spans import Span


@dataclass(frozen=True)
class Task:
    """A document to be annotated.

    Attributes
    ----------
    id : str, int or None
    text : str
    spans : sequence of Span or ConsensusSpan, optional
        What is filled in beforehand, in code points. None if nothing is.
    fields : mapping
        What is said about the task, such as ``annotator``, ``score`` and ``reason``.
    meta : mapping
        The document's own metadata.
    offsets : sequence of (start, end), optional
        The tokens, for a tool that shows them.
    confidence : float, optional
        The probability that the spans are all right.
    readings : mapping
        Each annotator's spans, to be shown to an expert.
    doubts : sequence of (start, end)
        The stretches that are in doubt.
    partial : bool
        Whether an answer settles only the `doubts`, and not the whole text.
    """

    id: DocumentId | None
    text: str
    spans: Sequence[Span | ConsensusSpan] | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    meta: Mapping[str, Any] = field(default_factory=dict)
    offsets: Sequence[Sequence[int]] | None = None
    confidence: float | None = None
    readings: Mapping[str, Sequence[Span]] = field(default_factory=dict)
    doubts: Sequence[tuple[int, int]] = ()
    partial: bool = False

    def payload(self) -> dict[str, Any]:
        """Return what a tool should keep with the text and give back in its export."""
        ours = {f"{PREFIX}{name}": value for name, value in self.fields.items()}
        return {**self.meta, **({} if self.id is None else {ID_KEY: self.id}), **ours}


def consensus_tasks(consensus: Consensus) -> Iterator[Task]:
    """Return a task for each document, filled in with the consensus."""
    for document in with_rounded_confidence(consensus):
        yield Task(
            document.id,
            document.text,
            document.spans,
            meta=document.meta,
            offsets=document.offsets,
            confidence=document.confidence,
        )


def review_tasks(consensus: Consensus, corpus: Corpus) -> Iterator[Task]:
    """Return the consensus as tasks, with the readings of a corpus of the same documents."""
    for task, document in zip(consensus_tasks(consensus), voted_documents(corpus), strict=True):
        readings = {vote.annotator: document.spans(vote) for vote in document.votes}
        yield replace(task, readings=readings)


def document_task(document: VotedDocument, spans: Sequence[Span] | None = None) -> Task:
    """Return a document of a corpus as a task."""
    return Task(document.id, document.text, spans, meta=document.meta, offsets=document.offsets)
