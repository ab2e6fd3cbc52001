"""Choose among candidate spans, and give the probabilities of tokens and documents that follow."""

from dataclasses import replace

import numpy as np

from seqcrowd.data.arrays import Array, Bools, Floats, Ragged, ranges
from seqcrowd.data.candidates import Candidates, overlapping_pairs
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import is_outermost, select_greedily
from seqcrowd.data.tags import OUTSIDE, tags_within
from seqcrowd.sequence.assembly import assemble
from seqcrowd.sequence.nesting import Pairs
from seqcrowd.sequence.prepared import PreparedShard


def with_known(shard: PreparedShard, candidates: Candidates, nested: bool) -> Candidates:
    """Give the known spans probability 1, and 0 to the candidates that the answers rule out.

    Where spans may be `nested`, an answer rules out only those that lie wholly within it.
    """
    spans = candidates.spans
    least = np.diff(spans.values[:, :2])[:, 0] if nested else 1
    is_open = shard.count_known(spans) < least
    candidates = replace(candidates, probability=candidates.probability * is_open)
    return candidates.with_probabilities(shard.known_spans, np.ones(len(shard.known_spans.values)))


def normalised(spans: Ragged, probability: Floats, conflicts: Pairs) -> Floats:
    """Scale probabilities down where conflicting candidates add up to more than 1.

    The sums are taken at each candidate's first token and at its last.
    """
    own, other = np.concatenate(conflicts), np.concatenate(conflicts[::-1])
    start, end, _ = spans.values.T
    total = np.ones(len(probability))
    for token in (start[own], end[own] - 1):
        covers = (start[other] <= token) & (token < end[other])
        rivals = np.bincount(own, probability[other] * covers, len(probability))
        total = np.maximum(total, probability + rivals)
    return probability / total


def choose(
    shard: PreparedShard, candidates: Candidates, priority: Array, conflicts: Pairs, flat: bool
) -> Bools:
    """Keep the known spans, then candidates by descending `priority` unless they conflict.

    Those with a priority of zero are never kept. Ties go to the earlier, then the shorter span. A
    `flat` choice has only the outermost of those spans.
    """
    is_known = np.zeros(len(candidates), bool)
    is_known[candidates.find(shard.known_spans)] = True
    eligible = is_known | (priority > 0)
    first, second = conflicts
    counts = eligible[first] & eligible[second] & ~(is_known[first] & is_known[second])
    order = np.lexsort((-priority, ~is_known))
    chosen = eligible & select_greedily(order, first[counts], second[counts])
    if flat:
        chosen[chosen] = is_outermost(candidates.spans.where(chosen))
    return chosen


def assemble_choice(
    shard: PreparedShard, candidates: Candidates, chosen: Bools, conflicts: Pairs, tags: Floats
) -> Consensus:
    """Return the consensus of a choice, given the probabilities of each token's `tags`.

    A document's confidence is the probability that each chosen span is right, and that no other
    is which could stand beside them.
    """
    probability, is_excluded = candidates.probability, _meets(chosen, conflicts)
    right = np.where(chosen, probability, np.where(is_excluded, 1, 1 - probability))
    confidence = np.ones(len(shard.votes))
    np.multiply.at(confidence, candidates.spans.owners, right)
    return assemble(shard.votes, candidates, chosen, conflicts, tags, confidence)


def tag_probabilities(
    corpus: Corpus, candidates: Candidates, chosen: Bools, conflicts: Pairs
) -> Floats:
    """Sum the candidates' probabilities at each token, but for those nested in a chosen span."""
    is_outer = chosen.copy()
    is_outer[chosen] = is_outermost(candidates.spans.where(chosen))
    is_within = _meets(is_outer, overlapping_pairs(candidates.spans))
    counted = ~is_within | (_meets(is_outer, conflicts) & ~chosen)

    spans: Ragged = candidates.spans.where(counted)
    start, end = corpus.documents.offsets[spans.owners] + spans.values[:, :2].T
    probabilities = np.zeros((corpus.documents.n_tokens, corpus.n_tags), np.float32)
    mass = np.repeat(candidates.probability[counted], end - start).astype(np.float32)
    np.add.at(probabilities, (ranges(start, end), tags_within(spans.values)), mass)
    in_spans = probabilities.sum(axis=1)
    probabilities[:, OUTSIDE] = np.maximum(1 - in_spans, 0)
    probabilities /= np.maximum(in_spans, 1)[:, None]
    return probabilities


def _meets(which: Bools, pairs: Pairs) -> Bools:
    """Return the candidates that are paired with one of `which`."""
    first, second = pairs
    meets = np.zeros(len(which), bool)
    meets[first[which[second]]] = meets[second[which[first]]] = True
    return meets
