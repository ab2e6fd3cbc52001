"""Advice on the annotation guidelines."""

from collections.abc import Iterator

import numpy as np

from seqcrowd.analysis.agreement import Agreement
from seqcrowd.report.contents import Report, Step
from seqcrowd.report.wording import count, listing, points

_NOTABLE_CONFUSION = 0.05
_NOTABLE_BOUNDARY_GAP = 0.1
_NOTABLE_LABEL_GAP = 0.15
_LEAST_SPANS = 5


def advice(report: Report) -> Iterator[Step]:
    """Yield what the guidelines should settle, the most specific first."""
    for source in (_conventions, _weak_labels, _phrases, _confusions, _boundaries):
        yield from source(report)


def weak_labels(report: Report) -> list[tuple[Agreement, float]]:
    """Return the labels whose exact F1 is far below that of the other labels, with the latter."""
    rows = [row for row in report.agreement[1:] if row.exact_f1 >= 0]
    weak = []
    for row in sorted(rows, key=lambda row: row.exact_f1):
        others = [x for x in rows if x is not row]
        if others and row.spans >= 2 * _LEAST_SPANS:
            typical = np.average([x.exact_f1 for x in others], weights=[x.spans for x in others])
            if row.exact_f1 <= typical - _NOTABLE_LABEL_GAP and row.exact_f1_high < typical:
                weak.append((row, float(typical)))
    return weak


def _conventions(report: Report) -> Iterator[Step]:
    if report.conventions:
        names = [
            f"a {'leading' if x.side == 'start' else 'final'} “{x.words}”"
            for x in report.conventions
        ]
        worst = report.conventions[0]
        yield Step(
            "conventions",
            f"Say in the guidelines whether a span includes {listing(names)}",
            f"On “{worst.words}”, annotators split at {worst.disputed:,} of "
            f"{count(worst.places, 'place')}, with {count(worst.included, 'vote')} for including "
            f"it and {worst.excluded:,} against.",
            [],
        )


def _weak_labels(report: Report) -> Iterator[Step]:
    if weak := weak_labels(report):
        worst, typical = weak[0]
        yield Step(
            "weak_labels",
            f"Define {listing([str(row.label) for row, _ in weak])} more sharply",
            f"Annotators agree on {worst.label} at an exact F1 of {points(worst.exact_f1)}, "
            f"against {points(typical)} on the other labels.",
            [],
        )


def _phrases(report: Report) -> Iterator[Step]:
    if phrases := [x for x in report.disputed_phrases if x.stands_out]:
        worst = phrases[0]
        yield Step(
            "phrases",
            f"Rule on {listing([f'“{x.phrase}”' for x in phrases])} in the guidelines",
            f"Votes split on “{worst.phrase}” at {worst.disputed:,} of its "
            f"{count(worst.occurrences, 'occurrence')}, so one ruling settles many disputes.",
            [],
        )


def _confusions(report: Report) -> Iterator[Step]:
    notable = (x for x in report.confusions if x.share >= _NOTABLE_CONFUSION)
    if (worst := next(notable, None)) and worst.spans >= _LEAST_SPANS:
        yield Step(
            "labels",
            f"Tell {worst.reference} from {worst.given} in the guidelines",
            f"Annotators gave {worst.given} to {worst.share:.0%} of the {worst.reference} spans "
            f"put before them ({worst.spans:,} times).",
            [],
        )


def _boundaries(report: Report) -> Iterator[Step]:
    overall = report.agreement[0]
    gap = overall.overlap_f1 - overall.exact_f1
    if gap >= _NOTABLE_BOUNDARY_GAP and gap * overall.spans >= _LEAST_SPANS:
        yield Step(
            "boundaries",
            "Say in the guidelines where a span starts and ends",
            f"Annotators overlap on {overall.overlap_f1:.0%} of their spans, but agree "
            f"exactly on only {overall.exact_f1:.0%}.",
            [],
        )
