"""Disputes about spans: clusters of competing candidates on which the votes differ."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from seqcrowd.analysis.provenance import candidates_of
from seqcrowd.analysis.vote_matrix import VoteMatrix
from seqcrowd.data.arrays import Bools, Floats, Ints, Ragged
from seqcrowd.data.candidates import Candidates, overlapping_pairs
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.dispute import Dispute, Reading
from seqcrowd.data.spans import Span

# A span that nobody marked is considered from this probability on. Where annotators nest spans,
# the model's proposals are seldom right, since the chain of tags cannot judge an inner span.
_LEAST_PROPOSAL, _LEAST_PROPOSAL_IF_NESTED = 0.1, 0.3
# A span that fewer than two read is a dispute below this probability.
_LEAST_UNCONFIRMED = 0.9
# Two labels may overlap if the votes overlap them at this share of the rarer one's spans.
_LEAST_OVERLAP_RATE = 0.01
# Fewer expected errors than this mean that a known answer has settled the place.
SETTLED = 1e-7


@dataclass(frozen=True, eq=False)
class SpanDisputes:
    """The disputes about spans, packed, in the order of the text.

    Attributes
    ----------
    votes : Corpus
    matrix : VoteMatrix
        The candidates, and who could have marked each.
    is_chosen : array of shape (n_candidates,)
        Whether the consensus holds the candidate.
    error_probability : array of shape (n_candidates,)
        The probability that the consensus is wrong to hold the candidate, or to lack it.
    may_overlap : array of shape (n_labels, n_labels)
        Whether spans of two labels overlap within one vote often enough to be meant to.
    members : Ragged of shape (n_disputes, ...)
        The candidates in each dispute.
    documents : array of shape (n_disputes,)
    bounds : array of shape (n_disputes, 2)
        The start and end token of the stretch that holds the members.
    errors : array of shape (n_disputes,)
        The expected number of wrong plus missing spans among the members.
    """

    votes: Corpus
    matrix: VoteMatrix
    is_chosen: Bools
    error_probability: Floats
    may_overlap: Bools
    members: Ragged
    documents: Ints
    bounds: Ints
    errors: Floats

    @property
    def candidates(self) -> Candidates:
        """The table that `members` indexes."""
        return self.matrix.candidates

    @cached_property
    def stretches(self) -> Ints:
        """`bounds` in code points."""
        return self.votes.documents.characters(self.documents, self.bounds)

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, dispute: int) -> Dispute:
        row, members = int(self.documents[dispute]), self.members[dispute]
        documents, (start, end) = self.votes.documents, self.bounds[dispute].tolist()
        offsets = documents.token_bounds(row).tolist()

        def in_text(rows: Ints) -> list[Span]:
            spans = self.candidates.spans.values[rows].tolist()
            return [
                Span(offsets[a][0], offsets[b - 1][1], self.votes.labels[x]) for a, b, x in spans
            ]

        answers = self._answers(dispute)
        held = [np.array(spans, np.int64) for spans in answers]
        holds = np.column_stack([np.isin(members, spans) for spans in held])
        confidence = _reading_probabilities(self.candidates.probability[members], holds)
        chosen = members[self.is_chosen[members]]
        readings = [
            Reading(in_text(spans), names, probability, np.array_equal(spans, chosen))
            for spans, names, probability in zip(held, answers.values(), confidence, strict=True)
        ]
        others = np.setdiff1d(self.candidates.spans.positions(np.array([row])), members)
        first, last = self.candidates.spans.values[others, :2].T
        return Dispute(
            id=documents.ids[row],
            text=documents.texts[row],
            covers=[(offsets[start][0], offsets[end - 1][1])],
            readings=sorted(readings, key=lambda x: (-x.confidence, -len(x.annotators))),
            nested=in_text(others[self.is_chosen[others] & (start <= first) & (last <= end)]),
            meta=documents.meta[row],
            offsets=offsets,
        )

    def _answers(self, dispute: int) -> dict[tuple[int, ...], list[str]]:
        """Return each distinct set of members that was given or proposed, with who gave it."""
        votes, members = self.votes, self.members[dispute]
        marked = defaultdict(list)
        for member in members.tolist():
            for annotator in self.candidates.voters[member].tolist():
                marked[annotator].append(member)
        answers = defaultdict(list)
        for annotator in np.flatnonzero(self.matrix.eligible(members).sum(axis=0)).tolist():
            name = votes.annotators[annotator]
            if annotator in marked or name not in votes.abstainers:
                answers[tuple(marked[annotator])].append(name)
        answers.setdefault(tuple(members[self.is_chosen[members]].tolist()), [])
        for member in members.tolist():
            if not any(member in answer for answer in answers):
                answers[(member,)] = []
        answers.setdefault((), [])
        return answers


def find_span_disputes(consensus: Consensus, votes: Corpus) -> SpanDisputes:
    """Cluster the candidates, and keep the clusters that are in dispute.

    A cluster is in dispute unless two or more read it, all alike, and the consensus follows them.
    So a span that the model proposes and everybody missed is a dispute too. `votes` are on the
    documents of the consensus, as `votes_behind` returns them.
    """
    candidates = candidates_of(consensus, votes)
    probability, n_voters = candidates.probability, candidates.voters.lengths
    is_chosen = np.zeros(len(candidates), bool)
    is_chosen[candidates.find(consensus.spans)] = True
    may_overlap, together = _overlaps_within_votes(votes, candidates)
    least = _LEAST_PROPOSAL_IF_NESTED if may_overlap.any() else _LEAST_PROPOSAL
    is_considered = is_chosen | (n_voters > 0) | (probability >= least)

    first, second = overlapping_pairs(candidates.spans)
    competes = is_considered[first] & is_considered[second]
    competes &= _compete(candidates, first, second, may_overlap, together, is_chosen)
    edges = np.ones(competes.sum()), (first[competes], second[competes])
    n, cluster = connected_components(coo_array(edges, (len(candidates),) * 2), directed=False)

    # The silence of a source that abstains is no vote against a span.
    is_voter = ~np.isin(votes.annotators, votes.abstainers)
    matrix = VoteMatrix.from_corpus(votes, candidates)
    n_against = matrix.sum_eligible(1.0 * is_voter) - matrix.marks @ (1.0 * is_voter)
    is_contested = (n_against > 0) | (n_voters == 0) | ~is_chosen
    is_contested |= (n_voters < 2) & (probability < _LEAST_UNCONFIRMED)
    wrong = np.where(is_chosen, 1 - probability, probability).clip(0, 1)
    errors = np.bincount(cluster, wrong * is_considered, n).astype(np.float64)
    is_dispute = np.bincount(cluster, is_contested & is_considered, n) > 0
    disputes = np.flatnonzero(is_dispute & (errors > SETTLED))

    members = Ragged.from_owners(np.arange(len(candidates)), cluster, n).take(disputes)
    spans, heads = candidates.spans.values[members.values], members.offsets[:-1]
    return SpanDisputes(
        votes=votes,
        matrix=matrix,
        is_chosen=is_chosen,
        error_probability=wrong,
        may_overlap=may_overlap,
        members=members,
        documents=candidates.spans.owners[members.values[heads]],
        bounds=np.column_stack([spans[heads, 0], np.maximum.reduceat(spans[:, 1], heads)]),
        errors=errors[disputes],
    )


def _overlaps_within_votes(votes: Corpus, candidates: Candidates) -> tuple[Bools, Ints]:
    """Return which labels may overlap, and the pairs of candidates that some vote overlaps.

    A pair of rows ``i < j`` is given as ``i * len(candidates) + j``.
    """
    first, second = overlapping_pairs(votes.spans)
    labels, n_labels = votes.spans.values[:, 2], len(votes.labels)
    counts = np.zeros((n_labels, n_labels))
    np.add.at(counts, (labels[first], labels[second]), 1)
    totals = np.bincount(labels, minlength=n_labels)
    may_overlap = counts + counts.T > _LEAST_OVERLAP_RATE * np.minimum.outer(totals, totals)
    rows = candidates.find(Ragged(votes.spans.values, votes.spans.offsets[votes.votes.offsets]))
    return may_overlap, rows[first] * len(candidates) + rows[second]


def _compete(
    candidates: Candidates,
    first: Ints,
    second: Ints,
    may_overlap: Bools,
    together: Ints,
    is_chosen: Bools,
) -> Bools:
    """Return which pairs of overlapping candidates are alternatives, and not both possibly right.

    Spans on the same tokens always count as alternatives, since one answer settles them together.
    """
    a, b = candidates.spans.values[first].T, candidates.spans.values[second].T
    is_strictly_inside = (a[0] < b[0]) & (b[1] < a[1]) & (2 * (b[1] - b[0]) <= a[1] - a[0])
    coexist = may_overlap[a[2], b[2]] & ((a[2] != b[2]) | is_strictly_inside)
    coexist |= np.isin(first * len(candidates) + second, together)
    coexist |= is_chosen[first] & is_chosen[second]
    competing: Bools = ~coexist | ((a[0] == b[0]) & (a[1] == b[1]))
    return competing


def _reading_probabilities(probability: Floats, holds: Bools) -> list[float]:
    """Estimate the probability of each reading from those of the members.

    `holds`, of shape (n_members, n_readings), says which reading has which member. The estimates
    are the distribution over readings that best reproduces `probability`, by least squares. Since
    the truth may be none of the readings, each is capped by its least likely part.
    """
    fitted, _ = nnls(np.vstack([holds, np.ones(holds.shape[1])]), np.append(probability, 1))
    parts = np.where(holds, probability[:, None], 1 - probability[:, None])
    estimates: list[float] = np.minimum(fitted / max(fitted.sum(), 1), parts.min(axis=0)).tolist()
    return estimates
