"""Teach a tagger the consensus, and let it testify on the documents that it has not seen."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from seqcrowd.chain.model import Features, Weights, decode
from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import Documents
from seqcrowd.metrics.scores import strict_scores
from seqcrowd.sequence.answers import gather
from seqcrowd.sequence.base import Job
from seqcrowd.sequence.counts import Counts
from seqcrowd.sequence.parts import Part
from seqcrowd.sequence.recipe import Recipe
from seqcrowd.sequence.variational import chain_for
from seqcrowd.text.encoder import encode
from seqcrowd.text.features import Reading, lots_of
from seqcrowd.text.tagger import Tagger

# The tagger trains on a sample, so its time and size are bounded whatever the corpus.
_MAX_TOKENS = 250_000
_MAX_TOKENS_TIMES_TAGS = 3_000_000
_MAX_ENCODED_TOKENS = 120_000
_TOKENS_PER_BATCH = 100_000


@dataclass(frozen=True, eq=False)
class Witness:
    """A trained tagger, the encoder that it reads through, and the weight of its evidence.

    `skill` is its strict F1 against the consensus, on documents that it was not trained on.
    """

    tagger: Tagger
    encoder: str | None
    skill: float
    weight: float

    def scores(self, documents: Documents) -> Floats:
        """Return each token's weighted log evidence for each tag."""
        cuts = np.flatnonzero(np.diff(documents.offsets[:-1] // _TOKENS_PER_BATCH)) + 1
        batches = pairwise([0, *cuts.tolist(), len(documents)])
        readings = (_read(documents.take(np.arange(*rows)), self.encoder) for rows in batches)
        scores = np.concatenate([self.tagger.scores(reading) for reading in readings])
        scores *= self.weight
        return scores


def with_witness(features: Features, part: Part, witness: Witness | None) -> Features:
    """Add a witness's evidence, if there is one, to the features of a part."""
    return features.with_scores(witness.scores(part.corpus.documents)) if witness else features


@dataclass(frozen=True, eq=False)
class Lessons:
    """The sample of voted documents from which taggers learn."""

    part: Part
    reading: Reading
    encoder: str | None

    @classmethod
    def draw(cls, job: Job, encoder: str | None) -> Self | None:
        """Draw the sample; None if it would be empty."""
        limit = min(
            _MAX_ENCODED_TOKENS if encoder else _MAX_TOKENS,
            _MAX_TOKENS_TIMES_TAGS // (2 * len(job.labels) + 1),
        )
        sample = gather(job.shards, _choose, limit / max(job.survey.n_voted_tokens, 1))
        if not sample.documents.n_tokens:
            return None
        sample = sample.take(np.argsort(lots_of(sample.documents), kind="stable"))
        known = job.known.with_labels(job.labels).tags_by_key() if job.known else None
        return cls(Part.of(sample, job.labels, known), _read(sample.documents, encoder), encoder)

    def teach(
        self, recipe: Recipe, counts: Counts, earlier: Witness | None, n_jobs: int | None
    ) -> Witness:
        """Train a tagger on the consensus that a model and its earlier witness arrive at."""
        features, weights = chain_for(self.part, recipe, counts)
        if earlier:
            features = features.with_scores(earlier.weight * earlier.tagger.scores(self.reading))
        consensus = decode(features, weights)
        transitions, _ = recipe.transitions(counts)
        tagger = Tagger.train(self.reading, consensus.tags, transitions, n_jobs)

        alone = features.with_scores(tagger.scores(self.reading))._replace(fixed=features.fixed[:0])
        deaf = Weights(np.zeros_like(weights.rows), np.zeros_like(weights.words), transitions)
        skill = strict_scores(decode(alone, deaf).spans, consensus.spans).f1
        return Witness(tagger, self.encoder, skill, weight=1.0)


def _choose(corpus: Corpus, share: float) -> Ints:
    return np.flatnonzero((lots_of(corpus.documents) < share * 2**32) & (corpus.votes.lengths > 0))


def _read(documents: Documents, encoder: str | None) -> Reading:
    return Reading.of(documents, encode(encoder, documents) if encoder else None)
