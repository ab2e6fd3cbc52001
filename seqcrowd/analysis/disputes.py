"""The documents on which annotators differ most, with every reading of them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.ballots import Ballots
from seqcrowd.data.arrays import Bools
from seqcrowd.data.consensus import Consensus, ConsensusSpan
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.spans import Span


class Reading(NamedTuple):
    """One vote in code points: its spans, and the stretches that it leaves open."""

    annotator: str
    spans: list[Span]
    gaps: list[tuple[int, int]]


class Dispute(NamedTuple):
    """A document, its consensus and the votes on it. `gold` is None if it has no gold."""

    id: DocumentId | None
    text: str
    confidence: float
    consensus: list[ConsensusSpan]
    votes: list[Reading]
    gold: Reading | None


def is_disputed(corpus: Corpus) -> Bools:
    """Return the documents with a span that one voter marked and another, who could, did not."""
    ballots = Ballots.from_corpus(corpus)
    contested = ballots.documents[ballots.n_marks < ballots.n_eligible]
    return np.bincount(contested, minlength=len(corpus)) > 0


def find_disputes(
    corpus: Corpus, consensus: Consensus, gold: Corpus | None, limit: int
) -> list[Dispute]:
    """Return up to `limit` disputed documents, least certain first."""
    disputed = np.flatnonzero(is_disputed(corpus))
    rows = disputed[np.argsort(consensus.confidence[disputed], kind="stable")][:limit]
    votes = _readings(corpus.take(rows))
    answers = {} if gold is None else {i: x[0] for i, x in _readings(gold.take(rows)).items()}
    return [
        Dispute(x.id, x.text, x.confidence, x.spans, votes[i], answers.get(i))
        for i, x in enumerate(consensus.take(rows))
    ]


def _readings(corpus: Corpus) -> dict[int, list[Reading]]:
    readings = defaultdict(list)
    for vote in corpus.iter_votes():
        starts, ends = corpus.documents.token_bounds(vote.document).T.tolist()
        spans = [Span(starts[start], ends[end - 1], label) for start, end, label in vote.spans]
        gaps = [(starts[start], ends[end - 1]) for start, end in vote.gaps]
        readings[vote.document].append(Reading(vote.annotator, spans, gaps))
    return readings
