"""Judge a model by a sample of true answers."""

from collections.abc import Sequence

import numpy as np

from seqcrowd.chain.model import Features, Weights, decode
from seqcrowd.data.arrays import Bools, Floats, Ragged, offsets_of
from seqcrowd.metrics.scores import Scores, bootstrap_f1, relaxed_counts, strict_counts
from seqcrowd.sequence.answers import Answers
from seqcrowd.sequence.parts import Part

METRICS = {"strict": strict_counts, "relaxed": relaxed_counts}


class Judge:
    """Scores decodings of the answered documents, `part`, which holds only the crowd's votes."""

    def __init__(self, answers: Answers, metric: str) -> None:
        self.part = Part.of(answers.crowd, answers.crowd.labels)
        self.spans, self.tags = answers.truth.spans, answers.tags.values
        self._counts = METRICS[metric]

    def f1(self, features: Features, weights: Weights) -> float:
        """Return the F1 of the likeliest spans."""
        return Scores.from_counts(self.counts(features, weights)).f1

    def counts(self, features: Features, weights: Weights) -> Floats:
        """Return the counts behind `f1`, a row for each document."""
        spans = decode(features, weights).spans
        return self._counts(spans.where(self.is_answered(spans)), self.spans)

    def is_answered(self, spans: Ragged) -> Bools:
        """Return which spans keep clear of the tokens that the answers leave open."""
        first, opened = self.part.corpus.documents.offsets[spans.owners], offsets_of(self.tags < 0)
        clear: Bools = opened[first + spans.values[:, 0]] == opened[first + spans.values[:, 1]]
        return clear


def clearly_best(tallies: Sequence[Floats], standard_errors: float) -> int:
    """Return which of these `Judge.counts` has the best F1, of those clearly above the first."""
    resampled = [bootstrap_f1(tally) for tally in tallies]
    gains = np.array([Scores.from_counts(tally).f1 for tally in tallies])
    gains -= gains[0]
    errors = np.array([np.std(f1 - resampled[0]) for f1 in resampled])
    return int(np.argmax(np.where(gains > standard_errors * errors, gains, 0)))
