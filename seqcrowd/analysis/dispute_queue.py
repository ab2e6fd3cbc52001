"""The queue of disputes, ordered by the errors that an answer is expected to remove."""

from dataclasses import dataclass, replace
from typing import Self, overload

import numpy as np

from seqcrowd.analysis.detail_disputes import DetailDisputes, find_detail_disputes
from seqcrowd.analysis.provenance import votes_behind
from seqcrowd.analysis.span_disputes import SpanDisputes, find_span_disputes
from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.dispute import Dispute, DisputeSequence, Subject

# The share of a dispute's errors that go when the same phrase is settled elsewhere.
PHRASE_TRANSFER = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Disputes(DisputeSequence):
    """A queue of disputes, packed. Iterate over it for one `Dispute` at a time.

    Attributes
    ----------
    documents : array of shape (n_disputes,)
        The row of each dispute's document in the consensus.
    lengths : array of shape (n_disputes,)
        How many tokens an answer settles.
    errors : array of shape (n_disputes,)
        How many errors the consensus is expected to have there.
    scores : array of shape (n_disputes,)
        How many errors an answer is expected to remove, there and at the same phrase elsewhere,
        by tempered probabilities.
    phrases : array of shape (n_disputes,)
        A number that is equal for disputes about spans on the same words, whatever their case.

    Examples
    --------
    >>> corpus = seqcrowd.read("votes.jsonl")
    >>> disputes = seqcrowd.review(seqcrowd.aggregate(corpus), corpus, by="dispute").queued
    >>> [disputes[0].describe(reading) for reading in disputes[0].readings]
    ['"Tarnby" as LOC', '"Tarnby" as ORG', 'no span on "Tarnby"']
    """

    documents: Ints
    lengths: Ints
    errors: Floats
    scores: Floats
    phrases: Ints
    # What the disputes are unpacked from, and the index of each in `spans` followed by `details`.
    spans: SpanDisputes
    details: DetailDisputes
    sources: Ints

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<Disputes: {len(self):,}, with {self.errors.sum():,.0f} expected errors>"

    @overload
    def __getitem__(self, position: int) -> Dispute: ...
    @overload
    def __getitem__(self, position: slice) -> Self: ...
    def __getitem__(self, position: int | slice) -> Dispute | Self:
        if isinstance(position, slice):
            return self.take(np.arange(len(self))[position])
        source, n = int(self.sources[position]), len(self.spans)
        dispute = self.spans[source] if source < n else self.details[source - n]
        return replace(dispute, score=float(self.scores[position]))

    @property
    def votes(self) -> Corpus:
        """The votes that the disputes are among."""
        return self.spans.votes

    def subject(self, position: int) -> Subject:
        """Return what a dispute is about, without the work of unpacking its readings."""
        source = int(self.sources[position])
        if source >= len(self.spans):
            return self.details.subject(source - len(self.spans))
        return Subject("spans", None, (tuple(self.spans.stretches[source].tolist()),))

    def inside(self, position: int) -> Ints:
        """Return the disputes about spans that an answer to this one would settle too.

        They have a candidate within what it covers. The shortest comes first.
        """
        subject, row = self.subject(position), self.documents[position]
        is_near = (self.documents == row) & (self.sources < len(self.spans))
        if subject.kind == "spans":
            is_near &= self.lengths < self.lengths[position]
        near = np.flatnonzero(is_near)
        members = self.spans.members.take(self.sources[near])
        spans = self.spans.candidates.spans.values[members.values]
        starts, ends = self.votes.documents.characters(np.full(len(spans), row), spans).T
        is_within = np.zeros(len(spans), bool)
        for start, end, *_ in subject.places:
            is_within |= (start <= starts) & (ends <= end)
        found = near[np.unique(members.owners[is_within])]
        return found[np.argsort(self.lengths[found], kind="stable")]

    def take(self, positions: Ints) -> Self:
        """Return the given disputes, in the given order."""
        return replace(
            self,
            documents=self.documents[positions],
            lengths=self.lengths[positions],
            errors=self.errors[positions],
            scores=self.scores[positions],
            phrases=self.phrases[positions],
            sources=self.sources[positions],
        )


def find_disputes(
    consensus: Consensus, corpus: Corpus | None = None, known: Corpus | None = None
) -> Disputes:
    """Return all disputes of a consensus, highest score first; `review` describes the arguments."""
    votes = votes_behind(consensus, corpus)
    spans = find_span_disputes(consensus, votes)
    details = find_detail_disputes(consensus, votes, known)
    errors = np.concatenate([spans.errors, details.errors])
    by_member = _tempered(spans.error_probability[spans.members.values])
    gains = [np.bincount(spans.members.owners, by_member, len(spans)), _tempered(details.errors)]
    phrases = np.concatenate([_number_phrases(spans), len(spans) + np.arange(len(details))])
    disputes = Disputes(
        documents=np.concatenate([spans.documents, details.documents]),
        lengths=np.concatenate([np.diff(spans.bounds)[:, 0], details.lengths]),
        errors=errors,
        scores=_scores(np.concatenate(gains), phrases),
        phrases=phrases,
        spans=spans,
        details=details,
        sources=np.arange(len(errors)),
    )
    return disputes.take(np.lexsort((disputes.lengths, -disputes.scores)))


def _number_phrases(disputes: SpanDisputes) -> Ints:
    texts, numbers = disputes.votes.documents.texts, dict[str, int]()
    places = zip(disputes.documents.tolist(), disputes.stretches.tolist(), strict=True)
    phrases = (" ".join(texts[row][start:end].casefold().split()) for row, (start, end) in places)
    return np.array([numbers.setdefault(phrase, len(numbers)) for phrase in phrases], np.int64)


def _tempered(probability: Floats) -> Floats:
    """Take the square root of the odds, so that the order relies less on the model's certainty.

    It moves up the disputes with many readings, even if the model is fairly sure of one of them.
    """
    yes, no = np.sqrt(probability.clip(0, 1)), np.sqrt(1 - probability.clip(0, 1))
    tempered: Floats = yes / (yes + no)
    return tempered


def _scores(errors: Floats, phrases: Ints) -> Floats:
    """Return the errors that each answer removes, if a phrase's worst place is answered first.

    That answer also removes a share of the errors at the phrase's other places.
    """
    order = np.lexsort((-errors, phrases))
    worst = order[np.diff(phrases[order], prepend=-1) != 0]
    scores = (1 - PHRASE_TRANSFER) * errors
    scores[worst] += PHRASE_TRANSFER * np.bincount(phrases, errors)[phrases[worst]]
    return scores
