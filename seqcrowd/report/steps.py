"""Read the findings, and say what a project lead should do next."""

import math
from collections.abc import Iterator

from seqcrowd.report import guidelines, staffing
from seqcrowd.report.contents import Report, Step
from seqcrowd.report.wording import count


def next_steps(report: Report) -> list[Step]:
    """Return the steps that the findings call for, the most pressing first."""
    steps = [
        *staffing.warnings(report),
        *_review(report),
        *guidelines.advice(report),
        *staffing.feedback(report),
        *_coverage(report),
    ]
    reason = "The annotators agree, and nothing is left in dispute."
    command = "seqcrowd aggregate INPUT -o consensus.jsonl"
    return steps or [Step("done", "Use the consensus", reason, [], command)]


def _review(report: Report) -> Iterator[Step]:
    summary = report.summary
    if not summary.disputes:
        return
    disputes = count(summary.disputes, "dispute")
    title = f"Have an expert settle {disputes}, worst first"
    reason = "The consensus is expected to have less than one error in them."
    if summary.expected_errors >= 1:
        errors = count(round(summary.expected_errors), "error")
        reason = f"The consensus is expected to have about {errors} in its {disputes}."
        if summary.urgent_disputes < summary.disputes:
            title = f"Have an expert settle the worst {summary.urgent_disputes:,} of {disputes}"
            reason += " The worst hold half of those errors."
    yield Step("review", title, reason, [], "seqcrowd adjudicate INPUT --decisions decisions.db")
    if summary.annotators == 2 and not summary.known_documents:
        yield Step(
            "two_annotators",
            "Give some known answers before you judge either annotator",
            "With two annotators, votes cannot tell who is right: each is rated against the other, "
            "and what one misses counts as the other's extra span. Settled disputes can tell.",
            [],
            "seqcrowd report INPUT --known decisions.db -o report.html",
        )


def _coverage(report: Report) -> Iterator[Step]:
    summary = report.summary
    if thin := summary.single_vote_documents + summary.unseen_documents:
        unrated = [x.annotator for x in report.ratings if x.label is None and math.isnan(x.f1)]
        yield Step(
            "more_votes",
            f"Get more votes on {count(thin, 'document')}",
            f"Read by one annotator only: {summary.single_vote_documents:,}. By nobody: "
            f"{summary.unseen_documents:,}. A vote without a second cannot be checked."
            + (" These annotators have no rating yet:" if unrated else ""),
            unrated,
            f"seqcrowd next INPUT --budget {thin} -o round.jsonl",
        )
