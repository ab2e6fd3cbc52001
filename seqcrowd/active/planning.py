"""Plan a round from what the ledger holds."""

from typing import NamedTuple

from seqcrowd.active.advice import count_futile
from seqcrowd.active.batch import Batch
from seqcrowd.active.ledger import ANYONE, Assignment, Ledger, Round
from seqcrowd.active.situation import Situation
from seqcrowd.data.consensus import Consensus
from seqcrowd.errors import warn


class Plan(NamedTuple):
    """A round's assignments, in the order in which they were chosen.

    Attributes
    ----------
    round : int
        Counted from one.
    assignments : list of Assignment
    tokens : int
        What they hold in all.
    futile : int
        How many of them are unlikely to change the consensus.
    worthwhile : bool
        False if nine in ten are futile, so that further labelling is unlikely to pay.
    resumed : bool
        Whether this is an earlier round, whose delivery was interrupted.
    """

    round: int
    assignments: list[Assignment]
    tokens: int
    futile: int
    worthwhile: bool
    resumed: bool = False


def situation_of(ledger: Ledger, consensus: Consensus | None, capacity: int | None) -> Situation:
    """Return what a strategy is told. `capacity` is that of annotators without their own."""
    roster = ledger.roster or dict.fromkeys(ledger.corpus.annotators or [ANYONE])
    return Situation(
        corpus=ledger.corpus,
        roster={name: capacity if n is None else n for name, n in roster.items()},
        consensus=consensus,
        out=ledger.pairs("out"),
        lapsed=ledger.pairs("released"),
    )


def round_of(batch: Batch, situation: Situation) -> Round:
    """Return a filled batch as the ledger keeps it."""
    names, corpus, consensus = list(situation.roster), situation.corpus, situation.consensus
    return Round(
        picks=[(p.document, names[p.annotator], p.score, p.reason) for p in batch.picks],
        votes=corpus.n_votes,
        labelled=int((corpus.votes.lengths > 0).sum()),
        confidence=None if consensus is None else float(consensus.confidence.mean()),
        futile=count_futile(batch, situation),
    )


def plan_of(ledger: Ledger, round: Round, number: int) -> Plan:
    """Return a round as the user gets it."""
    return Plan(
        number, ledger.assignments(round), ledger.tokens(round), round.futile, round.worthwhile
    )


def warn_of_shortfall(batch: Batch, budget: int, unit: str) -> None:
    """Say why the budget could not be spent, unless all that is left is small change."""
    if not batch.left or (batch.picks and batch.assignable.any()):
        return
    if batch.assignable.any():
        cause = "every document left is longer than that"
    elif batch.free.any():
        cause = "whoever could take more is at capacity"
    else:
        cause = "every annotator has had every document"
    warn(f"Only {budget - batch.left:,} of {budget:,} {unit} could be assigned: {cause}.")
