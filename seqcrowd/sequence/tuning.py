"""Judge a model by a sample of true answers."""

from seqcrowd.chain.model import Decoding, Features, Weights, decode
from seqcrowd.data.arrays import Ragged, offsets_of
from seqcrowd.metrics.scores import relaxed_scores, strict_scores
from seqcrowd.sequence.answers import Answers
from seqcrowd.sequence.parts import Part

METRICS = {"strict": strict_scores, "relaxed": relaxed_scores}


class Judge:
    """Scores decodings of the answered documents, `part`, which holds only the crowd's votes."""

    def __init__(self, answers: Answers, metric: str) -> None:
        self.part = Part.of(answers.crowd, answers.crowd.labels)
        self.spans, self.tags = answers.truth.spans, answers.tags.values
        self._scores = METRICS[metric]

    def decode(self, features: Features, weights: Weights, sharpness: float = 1.0) -> Decoding:
        """Decode the answered documents."""
        return decode(features, weights, Ragged.empty(len(self.spans), 3), sharpness)

    def f1(self, features: Features, weights: Weights) -> float:
        """Return the F1 of the likeliest spans."""
        return self._scores(self.answered(self.decode(features, weights).spans), self.spans).f1

    def answered(self, spans: Ragged) -> Ragged:
        """Leave out the spans that reach into tokens which the answers leave open."""
        first, opened = self.part.corpus.documents.offsets[spans.owners], offsets_of(self.tags < 0)
        return spans.where(opened[first + spans.values[:, 0]] == opened[first + spans.values[:, 1]])
