"""Score a model on a sample of true answers."""

from collections.abc import Sequence

import numpy as np

from seqcrowd.data.arrays import Bools, Floats, Ragged
from seqcrowd.metrics.scores import METRICS, Scores, bootstrap_f1
from seqcrowd.sequence.answers import Answers
from seqcrowd.sequence.prepared import PreparedShard


class DevScorer:
    """Scores spans on the answered documents. `shard` holds those with the crowd's votes only."""

    def __init__(self, answers: Answers, labels: Sequence[str], metric: str) -> None:
        self.shard = PreparedShard.of(answers.crowd, labels)
        self._answered = PreparedShard.of(answers.crowd, labels, answers.truth)
        self.spans = self._answered.known_spans
        self._counts = METRICS[metric]

    def f1(self, spans: Ragged) -> float:
        """Return the F1 of predicted spans."""
        return Scores.from_counts(self.counts(spans)).f1

    def counts(self, spans: Ragged) -> Floats:
        """Return the counts behind `f1`, of shape (n_documents, 4)."""
        return self._counts(spans.where(self.is_answered(spans)), self.spans)

    def is_answered(self, spans: Ragged) -> Bools:
        """Return which spans keep clear of the tokens that the answers leave open."""
        clear: Bools = self._answered.count_known(spans) == np.diff(spans.values[:, :2])[:, 0]
        return clear


def clearly_best(counts: Sequence[Floats], standard_errors: float) -> int:
    """Return which `DevScorer.counts` has the best F1; the first unless it is clearly beaten."""
    resampled = [bootstrap_f1(own) for own in counts]
    gains = np.array([Scores.from_counts(own).f1 for own in counts])
    gains -= gains[0]
    errors = np.array([np.std(f1 - resampled[0]) for f1 in resampled])
    return int(np.argmax(np.where(gains > standard_errors * errors, gains, 0)))
