"""Flatten the chain's posterior, which counts annotators as independent."""

from dataclasses import dataclass

import numpy as np

from seqcrowd.chain.inputs import Evidence, Weights
from seqcrowd.chain.model import Decoding, decode
from seqcrowd.data.arrays import Floats, Ints, Ragged
from seqcrowd.sequence.prepared import PreparedShard

# Annotators share their mistakes, so each further vote adds less. In a design effect, this is
# the correlation between two votes.
_CORRELATION = 0.1


@dataclass(frozen=True)
class Tempering:
    """Two corrections of the probabilities, neither of which changes the likeliest tags.

    Attributes
    ----------
    inverse_temperature : float
        The power to which the posterior of a document with one vote is raised; less with more.
    ceiling : float
        The most that a span's probability may be. It is below 1 only in models of format 1.
    """

    inverse_temperature: float
    ceiling: float = 1.0

    def decode(
        self,
        shard: PreparedShard,
        evidence: Evidence,
        weights: Weights,
        asked: Ragged,
        n_votes: Ints,
    ) -> Decoding:
        """Decode documents that have `n_votes` votes each. Known answers stay certain."""
        powers = self.inverse_temperature / (1 + _CORRELATION * np.maximum(n_votes - 1, 0))
        decoding = decode(evidence, weights, asked, powers)
        if self.ceiling == 1:
            return decoding

        def ceilings(spans: Ragged) -> Floats:
            is_known = shard.count_known(spans) == np.diff(spans.values[:, :2])[:, 0]
            return np.where(is_known, 1.0, self.ceiling)

        spans, of_spans = decoding.spans, ceilings(decoding.spans)
        of_documents = np.exp(np.bincount(spans.owners, np.log(of_spans), len(spans)))
        return decoding._replace(
            span_probability=decoding.span_probability * of_spans,
            sequence_probability=decoding.sequence_probability * of_documents,
            candidate_probability=decoding.candidate_probability * ceilings(decoding.candidates),
        )
