"""Put a consensus together from the table of candidates and the choice among them."""

import numpy as np

from seqcrowd.chain.model import Decoding
from seqcrowd.data.arrays import Bools, Floats, Ints, Ragged
from seqcrowd.data.candidates import Candidates, overlapping_pairs
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus

MAX_RIVALS = 3


def assemble(
    corpus: Corpus,
    candidates: Candidates,
    chosen: Bools,
    conflicts: tuple[Ints, Ints],
    probabilities: Floats,
    confidence: Floats,
) -> Consensus:
    """Return the consensus that holds the `chosen` candidates.

    `conflicts` are the pairs of candidates that exclude each other, `probabilities` are those of
    each token's tags, and `confidence` is each document's.
    """
    rows, rivals = np.flatnonzero(chosen), _rivals(candidates, chosen, *conflicts)
    consensus = Consensus(
        documents=corpus.documents,
        labels=corpus.labels,
        annotators=corpus.annotators,
        spans=candidates.spans.where(chosen),
        span_confidence=candidates.probability[rows],
        voters=candidates.voters.take(rows),
        rivals=rivals.holding(candidates.spans.values[rivals.values]),
        rival_confidence=candidates.probability[rivals.values],
        token_confidence=np.empty(len(probabilities)),
        confidence=confidence,
        probabilities=probabilities,
        candidates=candidates,
    )
    consensus.token_confidence[:] = probabilities[np.arange(len(probabilities)), consensus.tags]
    return consensus


def assemble_decoding(corpus: Corpus, marked: Candidates, decoding: Decoding) -> Consensus:
    """Return the consensus that holds the spans of the likeliest tags."""
    candidates = marked.with_probabilities(decoding.candidates, decoding.candidate_probability)
    candidates = candidates.with_probabilities(decoding.spans, decoding.span_probability)
    chosen = np.zeros(len(candidates), bool)
    chosen[candidates.find(decoding.spans)] = True
    conflicts = overlapping_pairs(candidates.spans)
    return assemble(
        corpus, candidates, chosen, conflicts, decoding.marginals, decoding.sequence_probability
    )


def _rivals(candidates: Candidates, chosen: Bools, first: Ints, second: Ints) -> Ragged:
    """Return for each chosen span the rows of the likeliest rejected ones in conflict with it."""
    span, rival = np.concatenate([first, second]), np.concatenate([second, first])
    is_rival = chosen[span] & ~chosen[rival]
    span, rival = span[is_rival], rival[is_rival]
    order, number = np.lexsort((rival, span)), np.cumsum(chosen) - 1
    rivals = Ragged.from_owners(rival[order], number[span[order]], int(chosen.sum()))

    # An insertion sort for all spans at once. Row -1 is an empty place.
    best, probability = (
        np.full((len(rivals), MAX_RIVALS), -1),
        np.append(candidates.probability, -1),
    )
    lengths = rivals.lengths
    for i in range(lengths.max(initial=0)):
        rows = np.flatnonzero(lengths > i)
        new = rivals.values[rivals.offsets[rows] + i]
        for rank in range(MAX_RIVALS):
            held = best[rows, rank]
            wins = probability[new] > probability[held]
            best[rows, rank], new = np.where(wins, new, held), np.where(wins, held, new)
    return Ragged(best.ravel(), np.arange(len(best) + 1) * MAX_RIVALS).where(best.ravel() >= 0)
