"""What to ask next: the queue of the latest fit, less what has been decided since."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import IntEnum

import numpy as np

from seqcrowd.adjudication.decision_log import DecisionLog
from seqcrowd.adjudication.refitting import Fit
from seqcrowd.data.dispute import Dispute, Subject
from seqcrowd.data.spans import Span


class Status(IntEnum):
    """Where a dispute of the queue stands."""

    OPEN = 0
    SKIPPED = 1
    SETTLED = 2


class QueueState:
    """The disputes of one fit, each with its status.

    An answer settles every span within its stretch. So a dispute is asked only after those that
    lie inside it, and no span is ever fixed by the model's guess.
    """

    def __init__(self, fit: Fit, log: DecisionLog) -> None:
        self.consensus, self.queue, self._log = fit.consensus, fit.disputes, log
        self.status = np.full(len(self.queue), Status.OPEN, np.int8)
        self.update(log.by_document)

    def update(self, rows: Iterable[int]) -> None:
        """Take in the changed decisions on some documents."""
        for position in np.flatnonzero(np.isin(self.queue.documents, list(rows))).tolist():
            row = int(self.queue.documents[position])
            self.status[position] = self._status(row, self.queue.subject(position))

    def _status(self, row: int, subject: Subject) -> Status:
        decisions = [x for x in self._log.by_document[row] if x.dispute.subject == subject]
        if any(decision.answer is not None for decision in decisions):
            return Status.SETTLED
        if (answer := self._log.answers.get(row)) is not None:
            settled = [place for place in subject.places if answer.settles(*place[:2])]
            if subject.kind == "spans" and settled:
                return Status.SETTLED
            if any(span not in answer.spans for span in settled):
                return Status.SETTLED  # A span of the relation or attribute was rejected.
        return Status.SKIPPED if decisions else Status.OPEN

    def next(self) -> int | None:
        """Return the position of the dispute to ask now, or None if only skipped ones are left."""
        for position in np.flatnonzero(self.status == Status.OPEN):
            if (first := self._first_within(int(position))) is not None:
                return first
        return None

    def _first_within(self, position: int) -> int | None:
        """Return the first open dispute inside this one, else this one; None if any is skipped."""
        inside = self.queue.inside(position)
        if np.any(self.status[inside] == Status.SKIPPED):
            return None
        still_open = inside[self.status[inside] == Status.OPEN]
        return self._first_within(int(still_open[0])) if len(still_open) else position

    def same_phrase(self, position: int) -> Iterator[int]:
        """Yield the other disputes on the same words that could be asked now."""
        queue = self.queue
        is_alike = queue.phrases == queue.phrases[position]
        is_alike &= (queue.lengths == queue.lengths[position]) & (self.status == Status.OPEN)
        for other in np.flatnonzero(is_alike).tolist():
            if other != position and self._first_within(other) == other:
                yield other

    def spans(self, row: int) -> list[Span]:
        """Return a document's current spans: the expert's, and the consensus elsewhere."""
        consensus = self.consensus
        offsets = consensus.documents.token_bounds(row)
        spans = [
            Span(int(offsets[start, 0]), int(offsets[end - 1, 1]), consensus.labels[label])
            for start, end, label in consensus.spans[row].tolist()
        ]
        if (answer := self._log.answers.get(row)) is None:
            return spans
        unsettled = (span for span in spans if not answer.settles(span.start, span.end))
        return sorted({*unsettled, *(Span(*span) for span in answer.spans)})

    def with_current_nested(self, row: int, dispute: Dispute, own: Iterable[Span] = ()) -> Dispute:
        """Return a dispute with the current spans within it, but for its readings' and `own`."""
        in_question = {span for reading in dispute.readings for span in reading.spans}.union(own)
        nested = [
            span
            for span in self.spans(row)
            if span not in in_question
            and any(start <= span.start and span.end <= end for start, end in dispute.covers)
        ]
        return replace(dispute, nested=nested)

    def may_overlap(self, first: str, second: str) -> bool:
        """Say whether the annotators let spans of these labels overlap."""
        labels = self.consensus.labels
        return bool(self.queue.spans.may_overlap[labels.index(first), labels.index(second)])
