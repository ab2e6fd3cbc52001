"""Set each vote beside a reference that it had no part in."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from seqcrowd import progress
from seqcrowd.analysis.ballots import incidence
from seqcrowd.analysis.intervals import share_intervals
from seqcrowd.data.arrays import Array, Bools, Floats, Ints, Ragged
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import flatten
from seqcrowd.errors import SeqcrowdWarning
from seqcrowd.metrics.coverage import is_covered, is_witnessed, spans_by_document
from seqcrowd.metrics.error_kinds import Cases, find_errors
from seqcrowd.sequence.base import SpanModel
from seqcrowd.sequence.layers import Layered

# A document with more votes than this loses several of them in each round.
_MOST_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Comparison:
    """Votes and their references, cut down to what both have a say on.

    Attributes
    ----------
    corpus : Corpus
    votes : array of shape (n,)
        The votes of `corpus` that have a reference.
    given, reference : Ragged of shape (n, ..., 3)
    confidence : array of shape (n,)
        The probability of the reference.
    """

    corpus: Corpus
    votes: Ints
    given: Ragged
    reference: Ragged
    confidence: Floats

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join comparisons of different votes of one corpus."""
        return replace(
            parts[0],
            votes=np.concatenate([part.votes for part in parts]),
            given=Ragged.concatenate([part.given for part in parts]),
            reference=Ragged.concatenate([part.reference for part in parts]),
            confidence=np.concatenate([part.confidence for part in parts]),
        )

    @cached_property
    def annotators(self) -> Ints:
        """The annotator of each row."""
        return self.corpus.votes.values[self.votes]

    @cached_property
    def errors(self) -> dict[str, Cases]:
        """The cases of each kind of error."""
        return find_errors(self.given, self.reference)

    @cached_property
    def documents(self) -> Ints:
        """The document of each row."""
        return self.corpus.votes.owners[self.votes]

    def by_annotator(self, rows: Ints) -> Ints:
        """Count how many of `rows` are each annotator's."""
        return np.bincount(self.annotators[rows], minlength=len(self.corpus.annotators))

    def shares(self, hits: Array, trials: Array) -> Floats:
        """Pool each row's hits and trials into each annotator's share, lower and upper bound."""
        return share_intervals(hits, trials, self.annotators, len(self.corpus.annotators))


def against_answers(corpus: Corpus, answers: Corpus) -> Comparison:
    """Compare votes with true answers, which are on the same documents."""
    labels = corpus.labels + answers.labels
    corpus, answers = corpus.with_labels(labels), answers.with_labels(labels)
    votes = np.flatnonzero(answers.votes.lengths[corpus.votes.owners])
    reference = spans_by_document(answers).take(corpus.votes.owners[votes])
    return _compare(corpus, votes, reference, np.ones(len(votes)), [answers])


def against_the_others(
    corpus: Corpus,
    model: SpanModel,
    known: Corpus | None = None,
    together: Sequence[tuple[int, int]] = (),
) -> Comparison:
    """Compare each vote with what a fitted model makes of the other votes on its document.

    A vote without any other is left out, unless `known` (on the same documents, under the same
    labels) answers its document. The pairs of annotators in `together` are withheld at the same
    time, so that neither vouches for the other, and have one vote in the others' references.
    """
    if not isinstance(model, Layered):
        # The reference has one tag a token, so it could never confirm both of two nested spans.
        corpus, _ = flatten(corpus)
    rounds, echoes = _rounds(corpus, together)
    n_rounds = int(rounds.max(initial=0)) + 1
    parts = []
    with progress.task("Rating annotators", n_rounds) as advance:
        for i in range(n_rounds):
            # Whatever the model has to say of these votes, it said when it was fitted.
            quiet = warnings.catch_warnings(action="ignore", category=SeqcrowdWarning)
            with progress.listening(None), quiet:
                parts.append(_withhold(corpus, rounds == i, echoes, model, known))
            advance(1)
    return Comparison.concatenate(parts)


def _rounds(corpus: Corpus, together: Sequence[tuple[int, int]]) -> tuple[Ints, Bools]:
    """Return the round in which each vote is withheld, and whether it echoes an earlier vote.

    Annotators who go together form a party, and the round is the party's rank on the document.
    """
    n = len(corpus.annotators)
    first, second = np.array(together, np.int64).reshape(-1, 2).T
    party = connected_components(incidence(first, second, n, n), directed=False)[1]
    documents = corpus.votes.owners
    keys = documents * n + party[corpus.votes.values]
    parties, leaders, own = np.unique(keys, return_index=True, return_inverse=True)
    rounds: Ints = (own - np.searchsorted(parties, documents * n)) % _MOST_ROUNDS
    return rounds, leaders[own] != np.arange(len(own))


def _withhold(
    corpus: Corpus, withheld: Bools, echoes: Bools, model: SpanModel, known: Corpus | None
) -> Comparison:
    others = corpus.keep_votes(~withheld & ~echoes)
    witnesses = [others] if known is None else [others, known]
    attested = np.sum([witness.votes.lengths for witness in witnesses], axis=0) > 0
    votes = np.flatnonzero(withheld & attested[corpus.votes.owners])
    if not len(votes):
        return _compare(corpus, votes, Ragged.empty(0, 3), np.empty(0), witnesses)
    documents, rows = np.unique(corpus.votes.owners[votes], return_inverse=True)
    answers = None if known is None else known.take(documents[known.votes.lengths[documents] > 0])
    consensus = model.predict(others.take(documents), known=answers or None)
    reference = consensus.to_corpus().with_labels(corpus.labels).spans.take(rows)
    return _compare(corpus, votes, reference, consensus.confidence[rows], witnesses)


def _compare(
    corpus: Corpus, votes: Ints, reference: Ragged, confidence: Floats, witnesses: list[Corpus]
) -> Comparison:
    """Keep the spans that both the vote and some witness could have marked."""
    documents = corpus.votes.owners[votes]

    def comparable(spans: Ragged) -> Ragged:
        attested = np.any([is_witnessed(x, spans, documents) for x in witnesses], axis=0)
        return spans.where(is_covered(corpus, spans, votes) & attested)

    given = comparable(corpus.spans.take(votes))
    return Comparison(corpus, votes, given, comparable(reference), confidence)
