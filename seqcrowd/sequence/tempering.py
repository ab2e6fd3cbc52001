"""Make probabilities as modest as a real crowd calls for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seqcrowd.chain.inputs import Evidence, Weights
from seqcrowd.chain.model import Decoding, decode
from seqcrowd.data.arrays import Floats, Ragged, offsets_of
from seqcrowd.metrics.matching import has_equal
from seqcrowd.sequence.tuning import DevScorer

# Annotators share their mistakes, so each further vote adds less. In a design effect, this is
# the correlation between two votes.
_CORRELATION = 0.1

_SHARPNESS = np.geomspace(0.15, 2, 15)
_CEILINGS = np.linspace(0.5, 1, 51)


@dataclass(frozen=True)
class Tempering:
    """Two corrections, neither of which changes the likeliest spans.

    Attributes
    ----------
    inverse_temperature : float
        The power to which the posterior of a document with one vote is raised; less with more.
    ceiling : float
        The probability that a span is right if all the evidence agrees on it.
    """

    inverse_temperature: float = 0.4
    ceiling: float = 0.95

    @classmethod
    def untuned(cls, weakness: float) -> Self:
        """Return the default. The weaker the evidence, from 0 to 1, the less it is flattened."""
        return cls(cls.inverse_temperature * (1 + weakness / 4))

    def decode(self, evidence: Evidence, weights: Weights, asked: Ragged | None = None) -> Decoding:
        """Decode, with calibrated probabilities. Known answers stay certain."""
        extra_votes = np.maximum(np.diff(evidence.sequence_offsets) - 1, 0)
        decoding = decode(
            evidence, weights, asked, self.inverse_temperature / (1 + _CORRELATION * extra_votes)
        )
        known = offsets_of(evidence.fixed >= 0) if len(evidence.fixed) else None

        def ceilings(spans: Ragged) -> Floats:
            if known is None:
                return np.full(len(spans.values), self.ceiling)
            start, end = evidence.offsets[spans.owners] + spans.values[:, :2].T
            return np.where(known[end] - known[start] == end - start, 1.0, self.ceiling)

        spans, of_spans = decoding.spans, ceilings(decoding.spans)
        of_documents = np.exp(np.bincount(spans.owners, np.log(of_spans), len(spans)))
        return decoding._replace(
            span_probability=decoding.span_probability * of_spans,
            sequence_probability=decoding.sequence_probability * of_documents,
            candidate_probability=decoding.candidate_probability * ceilings(decoding.candidates),
        )

    @classmethod
    def fit(cls, scorer: DevScorer, evidence: Evidence, weights: Weights) -> Self:
        """Return the corrections under which the scorer's verdicts on the spans are likeliest.

        A small sample moves them little from what is usual.
        """
        losses = {}
        for inverse_temperature in _SHARPNESS.tolist():
            decoding = cls(inverse_temperature, 1.0).decode(evidence, weights)
            answered = scorer.is_answered(decoding.spans)
            right = has_equal(decoding.spans, scorer.spans)[answered]
            for ceiling in _CEILINGS.tolist():
                confidence = ceiling * decoding.span_probability[answered]
                likelihood = np.maximum(np.where(right, confidence, 1 - confidence), 1e-6)
                losses[inverse_temperature, ceiling] = (
                    _surprise(inverse_temperature, ceiling) - np.log(likelihood).sum()
                )
        return cls(*min(losses, key=losses.__getitem__))


def _surprise(inverse_temperature: float, ceiling: float) -> float:
    """Return minus the log prior. The ceiling's has heavy tails, for crowds that err together."""
    of_sharpness = 15 * np.log(inverse_temperature / Tempering.inverse_temperature) ** 2
    return float(of_sharpness + 3 * np.log1p(((ceiling - 0.92) / 0.03) ** 2))
