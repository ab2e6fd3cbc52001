"""What a consensus amounts to, beside majority vote."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from seqcrowd.data.arrays import Ragged
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.tags import decode_spans
from seqcrowd.details.summary import count_details
from seqcrowd.execution.placement import AnyCorpus, as_shards
from seqcrowd.metrics.matching import covered_share, has_equal
from seqcrowd.sequence.base import SpanModel
from seqcrowd.sequence.prepared import PreparedShard
from seqcrowd.sequence.vote_shares import majority_tags

DOUBTFUL = 0.8
"""Spans less likely than this are reported as doubtful."""


@dataclass
class Findings:
    """Running counts of spans: by label, by how sure, and by how they differ from majority vote."""

    labels: Counter[str] = field(default_factory=Counter)
    details: Counter[str] = field(default_factory=Counter)
    left_out: int = 0
    doubtful: int = 0
    same: int = 0
    changed: int = 0
    added: int = 0
    removed: int = 0

    def predict(
        self, model: SpanModel, votes: AnyCorpus, known: Corpus | None, min_confidence: float = 0.0
    ) -> Iterator[Consensus]:
        """Yield the consensus, whole for a corpus in memory and else by shards, and count it."""
        layers = model.layers_
        if isinstance(votes, Corpus):
            results = iter([(model.predict(votes, known=known), _majority(votes, layers))])
        else:
            shards = as_shards(votes, model.n_jobs)
            predicted = model.predict_shards(shards, known=known)
            results = zip(predicted, shards.map(_majority, layers), strict=True)
        for consensus, majority in results:
            kept = consensus.confident(min_confidence) if min_confidence else consensus
            self.left_out += len(consensus.span_confidence) - len(kept.span_confidence)
            self.doubtful += int((kept.span_confidence < DOUBTFUL).sum())
            self.details += count_details(kept)
            for layer, theirs in zip(layers, majority, strict=True):
                self._compare(kept.to_corpus().with_labels(layer), theirs)
            yield kept

    def _compare(self, consensus: Corpus, theirs: Ragged) -> None:
        ours = consensus.spans
        counts = np.bincount(ours.values[:, 2], minlength=len(consensus.labels))
        self.labels += dict(zip(consensus.labels, counts.tolist(), strict=True))
        same, touched = int(has_equal(ours, theirs).sum()), _count_touching(ours, theirs)
        self.same += same
        self.changed += touched - same
        self.added += len(ours.values) - touched
        self.removed += len(theirs.values) - _count_touching(theirs, ours)


def _majority(corpus: Corpus, layers: tuple[tuple[str, ...], ...]) -> list[Ragged]:
    offsets = corpus.documents.offsets
    return [
        decode_spans(majority_tags(PreparedShard.of(corpus, labels)), offsets) for labels in layers
    ]


def _count_touching(spans: Ragged, others: Ragged) -> int:
    """Count the spans that share a token with any of the others, whatever the labels."""
    unlabelled = (rows.holding(rows.values * [1, 1, 0]) for rows in (spans, others))
    return int(np.count_nonzero(covered_share(*unlabelled)))
