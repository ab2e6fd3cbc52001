"""Read the findings, and say what a project lead should do next."""

import math
from collections import Counter
from collections.abc import Iterator

from seqcrowd.analysis.queue import DEFAULT_ACCEPT
from seqcrowd.report.contents import Report, Step

_NOTABLE_CONFUSION = 0.05
_NOTABLE_BOUNDARY_GAP = 0.1
_LEAST_SPANS = 5


def next_steps(report: Report) -> list[Step]:
    """Return the steps that the findings call for, the most pressing first."""
    sources = _suspects, _review, _guidelines, _feedback, _coverage
    steps = [step for source in sources for step in source(report)]
    reason = "The annotators agree, and every document is sure enough to accept."
    command = "seqcrowd aggregate INPUT -o consensus.jsonl"
    return steps or [Step("done", "Use the consensus", reason, [], command)]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _with_habit(report: Report, *kinds: str) -> list[str]:
    """Return who has any of these habits, the busiest first."""
    names = {habit.annotator for habit in report.habits if habit.kind in kinds}
    busiest = sorted(report.workloads, key=lambda work: -work.votes)
    return [work.annotator for work in busiest if work.annotator in names]


def _suspects(report: Report) -> Iterator[Step]:
    if idle := _with_habit(report, "marks_nothing", "looks_random"):
        votes = sum(work.votes for work in report.workloads if work.annotator in idle)
        yield Step(
            "check",
            f"Check the work of {_count(len(idle), 'annotator')} before assigning more",
            f"Their {_count(votes, 'vote')} are blank or little better than chance.",
            idle,
        )
    if copying := _with_habit(report, "copies"):
        yield Step(
            "copies",
            f"Ask {_count(len(copying), 'annotator')} about shared mistakes",
            "They err alike where most others disagree, so one opinion is counted twice. "
            "Leave out the copy once you know which it is.",
            copying,
            "seqcrowd aggregate INPUT --exclude NAME -o consensus.jsonl",
        )


def _review(report: Report) -> Iterator[Step]:
    summary = report.summary
    if summary.unsure_documents:
        yield Step(
            "review",
            f"Send {_count(summary.unsure_documents, 'unsure document')} to an expert, worst first",
            f"The other {summary.documents - summary.unsure_documents:,} are unanimous, or at "
            f"least {DEFAULT_ACCEPT:.0%} sure. The head of the queue repays the most.",
            [],
            "seqcrowd review INPUT --to label-studio -o queue.json --accepted accepted.jsonl",
        )


def _guidelines(report: Report) -> Iterator[Step]:
    notable = (x for x in report.confusions if x.share >= _NOTABLE_CONFUSION)
    if (worst := next(notable, None)) and worst.spans >= _LEAST_SPANS:
        yield Step(
            "labels",
            f"Tell {worst.reference} from {worst.given} in the guidelines",
            f"Annotators gave {worst.given} to {worst.share:.0%} of the {worst.reference} spans "
            f"put before them ({worst.spans:,} times).",
            [],
        )
    overall = report.agreement[0]
    gap = overall.overlap_f1 - overall.exact_f1
    if gap >= _NOTABLE_BOUNDARY_GAP and gap * overall.spans >= _LEAST_SPANS:
        yield Step(
            "boundaries",
            "Say in the guidelines where a span starts and ends",
            f"Two annotators overlap on {overall.overlap_f1:.0%} of their spans, but agree "
            f"exactly on only {overall.exact_f1:.0%}.",
            [],
        )


def _feedback(report: Report) -> Iterator[Step]:
    idle = set(_with_habit(report, "marks_nothing", "looks_random"))
    habits = [x for x in report.habits if x.annotator not in idle and x.kind != "copies"]
    if habits:
        weight = Counter[str]()
        for habit in habits:
            weight[habit.annotator] += habit.cases
        commonest = Counter(habit.name for habit in habits).most_common(1)[0][0]
        yield Step(
            "feedback",
            f"Give {_count(len(weight), 'annotator')} feedback on their habits",
            f"The commonest is “{commonest}”. Each habit comes with examples to show them.",
            [name for name, _ in weight.most_common()],
        )
    if partial := _with_habit(report, "never_uses"):
        yield Step(
            "scopes",
            f"Check which labels {_count(len(partial), 'annotator')} had to look for",
            "They never use some label. If it was not their task, declare their scope, so that "
            "their silence stops counting against it.",
            partial,
            "seqcrowd report INPUT --scope NAME=LABEL,LABEL -o report.html",
        )


def _coverage(report: Report) -> Iterator[Step]:
    summary = report.summary
    if thin := summary.single_vote_documents + summary.unseen_documents:
        unrated = [row["annotator"] for row in report.annotators if math.isnan(row["f1"])]
        yield Step(
            "more_votes",
            f"Get more votes on {_count(thin, 'document')}",
            f"Read by one annotator only: {summary.single_vote_documents:,}. By nobody: "
            f"{summary.unseen_documents:,}. A vote without a second cannot be checked."
            + (" These annotators have no rating yet:" if unrated else ""),
            unrated,
            f"seqcrowd next INPUT --budget {thin} -o round.jsonl",
        )
