"""Train a tagger on the consensus of a sample, and add its evidence to the chain."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seqcrowd.chain.inputs import Evidence, Weights
from seqcrowd.chain.model import decode
from seqcrowd.data.arrays import Array, Bools, Floats, Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import Documents
from seqcrowd.metrics.scores import strict_scores
from seqcrowd.sequence.answers import gather
from seqcrowd.sequence.counts import ExpectedCounts
from seqcrowd.sequence.fit_data import FitData
from seqcrowd.sequence.prepared import PreparedShard
from seqcrowd.sequence.spec import ModelSpec
from seqcrowd.sequence.variational import chain_for
from seqcrowd.text.features import hash_texts
from seqcrowd.text.folds import CrossFittedTagger, Segments, fit_folds
from seqcrowd.text.tagger import TaggedTokens, Tagger


@dataclass(frozen=True, eq=False)
class WeightedTagger:
    """A cross-fitted tagger, its strict F1 against the consensus, and its evidence's weight."""

    folds: CrossFittedTagger
    heldout_f1: float
    weight: float

    def scores(self, documents: Documents) -> Floats:
        """Return each token's weighted log evidence for each tag."""
        scores = self.folds.score_documents(documents)
        scores *= self.weight
        return scores


def with_tagger(
    evidence: Evidence, shard: PreparedShard, tagger: WeightedTagger | None
) -> Evidence:
    """Add a tagger's scores, if there is one, to the evidence of a shard."""
    if tagger is None:
        return evidence
    return evidence.with_scores(tagger.scores(shard.corpus.documents))


@dataclass(frozen=True, eq=False)
class TaggerSample:
    """The voted documents on which taggers train. A sample bounds their time and size."""

    shard: PreparedShard
    tagger: Tagger
    features: Array
    segments: Segments
    chosen: Bools
    segment_length: int | None

    @classmethod
    def draw(
        cls, data: FitData, tagger: Tagger, n_tokens: int, segment_length: int | None
    ) -> Self | None:
        """Draw segments with about `n_tokens` tokens in all; None if there are none."""
        limit = 2**32 * n_tokens / max(data.stats.n_voted_tokens, 1)
        sample = gather(data.shards, _sampled_documents, limit, segment_length)
        if not sample.documents.n_tokens:
            return None
        sample = sample.take(np.argsort(hash_texts(sample.documents), kind="stable"))
        segments = Segments.of(sample.documents, segment_length)
        shard, features = (
            PreparedShard.of(sample, data.labels, data.truth),
            tagger.features(sample.documents),
        )
        return cls(shard, tagger, features, segments, segments.fold_hash < limit, segment_length)

    def fit_tagger(
        self,
        spec: ModelSpec,
        counts: ExpectedCounts,
        earlier: WeightedTagger | None,
        n_jobs: int | None,
    ) -> WeightedTagger:
        """Train a tagger on the consensus of a model and its earlier tagger."""
        evidence, weights = chain_for(self.shard, spec, counts)
        if earlier is not None:
            scores = earlier.folds.score(self.features, self.segments)
            evidence = evidence.with_scores(earlier.weight * scores)
        consensus = decode(evidence, weights)
        transitions, _ = spec.transitions(counts)
        labels = self.shard.corpus.labels
        data = TaggedTokens(self.features, consensus.tags, evidence.offsets, labels, transitions, 0)
        taggers = fit_folds(self.tagger, data, self.segments, self.chosen, [None] * 5, n_jobs)
        folds = CrossFittedTagger(taggers, labels, self.segment_length)

        alone = evidence.with_scores(folds.score(self.features, self.segments))._replace(
            fixed=evidence.fixed[:0]
        )
        no_votes = Weights(np.zeros_like(weights.rows), np.zeros_like(weights.words), transitions)
        heldout_f1 = strict_scores(decode(alone, no_votes).spans, consensus.spans).f1
        return WeightedTagger(folds, heldout_f1, weight=1.0)


def _sampled_documents(corpus: Corpus, limit: float, segment_length: int | None) -> Ints:
    segments = Segments.of(corpus.documents, segment_length)
    documents = np.unique(segments.document[segments.fold_hash < limit])
    return documents[corpus.votes.lengths[documents] > 0]
