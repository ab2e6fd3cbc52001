"""The report, its page, and plots. The names here are the rows of a `Report`'s tables."""

from seqcrowd.analysis.agreement import Agreement, DocumentAgreement
from seqcrowd.analysis.clusters import Cluster
from seqcrowd.analysis.confusions import Confusion, Outcomes
from seqcrowd.analysis.contributions import Contribution
from seqcrowd.analysis.conventions import Convention
from seqcrowd.analysis.disputes import DisputedDocument, TextVote
from seqcrowd.analysis.examples import Example, Excerpt, SharedReading
from seqcrowd.analysis.habits import Habit
from seqcrowd.analysis.pairs import PairAgreement
from seqcrowd.analysis.phrases import DisputedPhrase, Inconsistency
from seqcrowd.analysis.ratings import Rating
from seqcrowd.analysis.trends import Trend
from seqcrowd.analysis.workloads import Workload
from seqcrowd.report.contents import DetailAgreement, DetailRating, Step, Summary

__all__ = [
    "Agreement",
    "Cluster",
    "Confusion",
    "Contribution",
    "Convention",
    "DetailAgreement",
    "DetailRating",
    "DisputedDocument",
    "DisputedPhrase",
    "DocumentAgreement",
    "Example",
    "Excerpt",
    "Habit",
    "Inconsistency",
    "Outcomes",
    "PairAgreement",
    "Rating",
    "SharedReading",
    "Step",
    "Summary",
    "TextVote",
    "Trend",
    "Workload",
]
