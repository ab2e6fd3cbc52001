"""What to have labelled next, and by whom."""

from seqcrowd.active.ledger import Assignment, RoundSummary
from seqcrowd.active.planning import Plan
from seqcrowd.active.ranking import Ranking
from seqcrowd.active.rounds import Rounds

__all__ = ["Assignment", "Plan", "Ranking", "RoundSummary", "Rounds"]
