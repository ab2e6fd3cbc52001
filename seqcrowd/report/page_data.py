"""The users' text on a page, as the data from which its script draws passages."""

import html
import json
from collections.abc import Iterable
from typing import Any

from markupsafe import Markup

from seqcrowd.analysis.disputes import DisputedDocument, TextVote
from seqcrowd.analysis.examples import Example, Excerpt
from seqcrowd.report.contents import Report
from seqcrowd.report.drawing import label_colours

_LEAST_RIVAL = 0.2
_MOST_NAMES = 2  # beside a reading; any others are counted


class PageData:
    """Collects the examples that templates ask for, and packs them with the disputed documents.

    A span is ``[start, end, label, confidence]``, the last only in a consensus or a rival. Labels,
    and the annotators of disputed documents, are given by their numbers.
    """

    def __init__(self, report: Report) -> None:
        self.report = report
        self.labels = {label: i for i, label in enumerate(report.summary.labels)}
        voters = {vote.annotator for document in report.searchable for vote in document.votes}
        self.voters = {name: i for i, name in enumerate(sorted(voters))}
        self.examples: list[dict[str, Any]] = []

    def add_example(self, example: Example, name: str) -> int:
        """Add a reference with the spans that `name` gave, and return the number of the example."""
        rows = [("Reference", self._spans(example.reference)), (name, self._spans(example.given))]
        self.examples.append({"text": example.text, "rows": rows, "hasReference": True})
        return len(self.examples) - 1

    def add_excerpt(self, excerpt: Excerpt) -> int:
        """Add a place with its readings, and return the number of the example."""
        rows = [(_names(names), self._spans(spans)) for names, spans in excerpt.readings]
        self.examples.append({"text": excerpt.text, "rows": rows})
        return len(self.examples) - 1

    def to_json(self) -> Markup:
        """Return all as JSON, escaped as the text of an element."""
        report = self.report
        workloads = [work for work in report.workloads if work.annotator in self.voters]
        data = {
            "colours": list(label_colours(report.summary.labels).items()),
            "voters": [
                {"name": work.annotator, "scope": work.scope, "abstains": work.abstains}
                for work in sorted(workloads, key=lambda work: work.annotator)
            ],
            "examples": self.examples,
            "documents": list(map(self._document, report.searchable)),
            "listed": len(report.disputes),
            "disputed": report.summary.disputed_documents,
        }
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        return Markup(html.escape(text, quote=False))

    def _document(self, document: DisputedDocument) -> dict[str, Any]:
        chosen = {span[:3] for span in document.consensus}
        rivals = {
            rival
            for span in document.consensus
            for rival in span.rivals
            if rival.confidence >= _LEAST_RIVAL and rival[:3] not in chosen
        }
        consensus, rivalling = (
            [(*x[:2], self.labels[x.label], round(x.confidence, 2)) for x in spans]
            for spans in (document.consensus, sorted(rivals))
        )
        return {
            "id": "Without id" if document.id is None else str(document.id),
            "text": document.text,
            "errors": round(document.expected_errors, 1),
            "consensus": consensus,
            "rivals": rivalling,
            "gold": None if document.gold is None else self._vote(document.gold),
            "votes": [[self.voters[x.annotator], *self._vote(x)] for x in document.votes],
        }

    def _vote(self, vote: TextVote) -> list[Any]:
        """Return a vote's spans and, if it has any, its gaps."""
        spans = self._spans(span for span in vote.spans if span.label in self.labels)
        return [spans, vote.gaps] if vote.gaps else [spans]

    def _spans(self, spans: Iterable[tuple[int, int, str]]) -> list[tuple[int, int, int]]:
        return [(start, end, self.labels[label]) for start, end, label in spans]


def _names(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= _MOST_NAMES else f"{names[0]} +{len(names) - 1}"
