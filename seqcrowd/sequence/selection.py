"""Choose among candidate spans, and give the probabilities of tokens and documents that follow."""

from dataclasses import replace

import numpy as np

from seqcrowd.data.arrays import Array, Bools, Floats, Ints, Ragged, ranges
from seqcrowd.data.candidates import Candidates, overlapping_pairs
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import is_outermost, select_greedily
from seqcrowd.data.tags import OUTSIDE, tags_within
from seqcrowd.sequence.assembly import assemble
from seqcrowd.sequence.prepared import PreparedShard

Pairs = tuple[Ints, Ints]


def share_a_voter(candidates: Candidates, first: Ints, second: Ints) -> Bools:
    """Return for pairs of candidates whether some annotator marked both."""
    width = candidates.voters.values.max(initial=0) + 1
    marks = candidates.voters.owners * width + candidates.voters.values
    voters = candidates.voters.take(first)
    asked = second[voters.owners] * width + voters.values
    both = np.append(marks, -1)[np.searchsorted(marks, asked)] == asked
    return np.bincount(voters.owners[both], minlength=len(first)) > 0


def with_known(shard: PreparedShard, candidates: Candidates, nested: bool) -> Candidates:
    """Give the known spans probability 1, and 0 to the candidates that the answers rule out.

    Where spans may be `nested`, an answer rules out only those that lie wholly within it.
    """
    spans = candidates.spans
    least = np.diff(spans.values[:, :2])[:, 0] if nested else 1
    is_open = shard.count_known(spans) < least
    candidates = replace(candidates, probability=candidates.probability * is_open)
    return candidates.with_probabilities(shard.known_spans, np.ones(len(shard.known_spans.values)))


def choose(
    shard: PreparedShard, candidates: Candidates, priority: Array, conflicts: Pairs, flat: bool
) -> Bools:
    """Keep the known spans, then candidates by descending `priority` unless they conflict.

    Those with a priority of zero are never kept. Ties go to the longer span, then the earlier. A
    `flat` choice has only the outermost of those spans.
    """
    is_known = np.zeros(len(candidates), bool)
    is_known[candidates.find(shard.known_spans)] = True
    eligible = is_known | (priority > 0)
    first, second = conflicts
    counts = eligible[first] & eligible[second] & ~(is_known[first] & is_known[second])
    start, end, _ = candidates.spans.values.T
    order = np.lexsort((start - end, -priority, ~is_known))
    chosen = eligible & select_greedily(order, first[counts], second[counts])
    if flat:
        chosen[chosen] = is_outermost(candidates.spans.where(chosen))
    return chosen


def assemble_choice(
    corpus: Corpus, candidates: Candidates, chosen: Bools, conflicts: Pairs
) -> Consensus:
    """Return the consensus of a choice, in which a candidate's rivals are those it conflicts with.

    A document's confidence is the probability that each chosen span is right, and that no other
    is which could stand beside them.
    """
    first, second = conflicts
    is_excluded = np.zeros(len(candidates), bool)
    is_excluded[first[chosen[second]]] = is_excluded[second[chosen[first]]] = True
    probability = candidates.probability
    right = np.where(chosen, probability, np.where(is_excluded, 1, 1 - probability))
    confidence = np.ones(len(corpus))
    np.multiply.at(confidence, candidates.spans.owners, right)
    tags = _tag_probabilities(corpus, candidates, chosen, is_excluded)
    return assemble(corpus, candidates, chosen, conflicts, tags, confidence)


def _tag_probabilities(
    corpus: Corpus, candidates: Candidates, chosen: Bools, is_excluded: Bools
) -> Floats:
    """Sum the candidates' probabilities at each token, but for those nested in a chosen span."""
    is_outer = chosen.copy()
    is_outer[chosen] = is_outermost(candidates.spans.where(chosen))
    first, second = overlapping_pairs(candidates.spans)
    is_inner = np.zeros(len(candidates), bool)
    is_inner[first[is_outer[second]]] = is_inner[second[is_outer[first]]] = True
    counted = ~is_inner | (is_excluded & ~chosen)

    spans: Ragged = candidates.spans.where(counted)
    start, end = corpus.documents.offsets[spans.owners] + spans.values[:, :2].T
    probabilities = np.zeros((corpus.documents.n_tokens, corpus.n_tags), np.float32)
    mass = np.repeat(candidates.probability[counted], end - start).astype(np.float32)
    np.add.at(probabilities, (ranges(start, end), tags_within(spans.values)), mass)
    in_spans = probabilities.sum(axis=1)
    probabilities[:, OUTSIDE] = np.maximum(1 - in_spans, 0)
    probabilities /= np.maximum(in_spans, 1)[:, None]
    return probabilities
