"""What to have labelled next, and by whom."""

from seqcrowd.active.batch import Batch
from seqcrowd.active.intake import Intake
from seqcrowd.active.ledger import Assignment, RoundSummary
from seqcrowd.active.planning import Plan
from seqcrowd.active.ranking import Ranking
from seqcrowd.active.rounds import Rounds
from seqcrowd.active.situation import Situation
from seqcrowd.active.strategy import Strategy

__all__ = [
    "Assignment",
    "Batch",
    "Intake",
    "Plan",
    "Ranking",
    "RoundSummary",
    "Rounds",
    "Situation",
    "Strategy",
]
