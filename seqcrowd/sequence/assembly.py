"""Put a consensus together: who marked each span, and what else its tokens might be."""

from typing import NamedTuple

import numpy as np

from seqcrowd.chain.model import Decoding
from seqcrowd.data.arrays import Floats, Ints, Ragged
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.execution.compiled import kernel

MAX_RIVALS = 3


class Proposals(NamedTuple):
    """The distinct spans marked in each document, with who marked each and its sort key."""

    spans: Ragged
    voters: Ragged
    keys: Ints

    @classmethod
    def of(cls, corpus: Corpus) -> "Proposals":
        """Collect the spans of all votes."""
        vote = corpus.spans.owners
        by_document = Ragged(corpus.spans.values, corpus.spans.offsets[corpus.votes.offsets])
        keys = _keys(corpus, by_document)
        order = np.argsort(keys, kind="stable")
        is_first = np.diff(keys[order], prepend=-1) != 0
        voters = corpus.votes.values[vote[order]]
        return cls(
            by_document.holding(by_document.values[order]).where(is_first),
            Ragged(voters, np.append(np.flatnonzero(is_first), len(voters))),
            keys[order][is_first],
        )

    def voters_of(self, corpus: Corpus, spans: Ragged) -> Ragged:
        """Return who marked exactly each of these spans."""
        keys = _keys(corpus, spans)
        first, last = (np.searchsorted(self.keys, keys, side) for side in ("left", "right"))
        return Ragged.from_ranges(self.voters.values, *self.voters.offsets[[first, last]])


def assemble(corpus: Corpus, proposals: Proposals, decoding: Decoding) -> Consensus:
    """Return the consensus that a decoding of the corpus amounts to."""
    spans, candidates = decoding.spans, decoding.candidates
    keys, distinct = np.unique(_keys(corpus, candidates), return_index=True)
    candidates = Ragged(candidates.values[distinct], np.searchsorted(keys, _first_keys(corpus)))
    probability = decoding.candidate_probability[distinct]
    best = _best_rivals(
        spans.values, spans.offsets, candidates.values, candidates.offsets, probability
    )
    rivals = Ragged(best.ravel(), np.arange(len(best) + 1) * MAX_RIVALS).where(best.ravel() >= 0)
    own = decoding.marginals[np.arange(len(decoding.tags)), decoding.tags]
    return Consensus(
        documents=corpus.documents,
        labels=corpus.labels,
        annotators=corpus.annotators,
        spans=spans,
        span_confidence=decoding.span_probability,
        voters=proposals.voters_of(corpus, spans),
        rivals=rivals.holding(candidates.values[rivals.values]),
        rival_confidence=probability[rivals.values],
        token_confidence=own.astype(np.float64),
        confidence=decoding.sequence_probability,
        probabilities=decoding.marginals,
    )


def _first_keys(corpus: Corpus) -> Ints:
    """Return the smallest key of each document, and one beyond the last."""
    sizes = corpus.documents.lengths**2 * len(corpus.labels)
    return np.concatenate([[0], np.cumsum(sizes)])


def _keys(corpus: Corpus, spans: Ragged) -> Ints:
    """Number each document's spans in the order of document, start, end and label."""
    document, (start, end, label) = spans.owners, spans.values.T
    within = (start * corpus.documents.lengths[document] + end - 1) * len(corpus.labels) + label
    keys: Ints = _first_keys(corpus)[document] + within
    return keys


@kernel
def _best_rivals(
    spans: Ints, offsets: Ints, candidates: Ints, candidate_offsets: Ints, probability: Floats
) -> Ints:
    """Return the likeliest other candidates that overlap each span, padded with -1."""
    best = np.full((len(spans), MAX_RIVALS), -1)
    for n in range(len(offsets) - 1):
        first = offsets[n]
        for c in range(candidate_offsets[n], candidate_offsets[n + 1]):
            start, end, label = candidates[c, 0], candidates[c, 1], candidates[c, 2]
            while first < offsets[n + 1] and spans[first, 1] <= start:
                first += 1
            for s in range(first, offsets[n + 1]):
                if spans[s, 0] >= end:
                    break
                if spans[s, 0] == start and spans[s, 1] == end and spans[s, 2] == label:
                    continue
                contender = c
                for rank in range(MAX_RIVALS):
                    held = best[s, rank]
                    if contender >= 0 and (held < 0 or probability[contender] > probability[held]):
                        best[s, rank], contender = contender, held
    return best
