"""How likely the spans of a question are, and who marked exactly them."""

from seqcrowd.data.consensus import Consensus
from seqcrowd.details.questions import Question


class SpanSupport:
    """The confidence and the voters of a consensus's spans, by question."""

    def __init__(self, consensus: Consensus) -> None:
        spans = enumerate(consensus.token_spans())
        keys = ((document, span) for document, own in spans for span in own)
        self._row = {key: row for row, key in enumerate(keys)}
        self._confidence: list[float] = consensus.span_confidence.tolist()
        self._voters = [{consensus.annotators[i] for i in x} for x in consensus.voters.tolist()]

    def voters(self, question: Question) -> set[str]:
        """Return who marked exactly the one span, or both spans, of a question."""
        return set.intersection(*(self._voters[row] for row in self._rows(question)))

    def probability(self, question: Question) -> float:
        """Return the probability that all spans of a question are right.

        Two spans that somebody marked together tend to be right together, so they get the most
        that their confidences allow. Two from different annotators' readings get the least.
        """
        confidences = [self._confidence[row] for row in self._rows(question)]
        if len(confidences) == 2 and not self.voters(question):
            return max(sum(confidences) - 1, 0.0)
        return min(confidences, default=1.0)

    def _rows(self, question: Question) -> list[int]:
        return [self._row[question.document, span] for span in question.spans]
