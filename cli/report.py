"""``seqcrowd report``: who to trust, and what is disputed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seqcrowd.cli.evaluate import decimal, points
from seqcrowd.cli.fitting import Fitting
from seqcrowd.cli.inputs import Inputs
from seqcrowd.cli.options import AsJson, Seed, with_option_groups
from seqcrowd.cli.outputs import check_target
from seqcrowd.cli.terminal import print_json, print_table, printable, say

if TYPE_CHECKING:
    from seqcrowd.report.contents import Report

_MOST_NAMES = 8


@with_option_groups
def command(
    inputs: Inputs,
    fitting: Fitting,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A page (.html) or its figures (.json)."),
    ] = None,
    gold: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="True answers to score against; they change no estimate."
        ),
    ] = None,
    title: Annotated[str, typer.Option(help="The page's heading.")] = "Annotation report",
    disputes: Annotated[int, typer.Option(min=0, help="The most documents to show.")] = 100,
    clusters: Annotated[int, typer.Option(min=1, help="The most groups of annotators.")] = 5,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Rate the annotators, measure their agreement and show what is disputed."""
    from seqcrowd.report.contents import is_json
    from seqcrowd.report.making import make_report

    if output is not None:
        is_json(output)
        check_target(output, [*inputs.paths, inputs.texts, *fitting.paths, gold])
    fitting.build()
    corpus = inputs.read()
    answers = None if gold is None else inputs.read_answers(gold)
    model, known = fitting.fitted(corpus, inputs)
    settings = {"disputes": disputes, "clusters": clusters, "random_state": seed}
    report = make_report(corpus, model, known=known, gold=answers, **settings)
    if output is not None:
        report.save(output, title=title)
    if as_json:
        print_json(report.to_dict())
    else:
        _print(report)
    say(f"Wrote {output}." if output else "For examples and disputes, add -o report.html.")


def _print(report: "Report") -> None:
    on_gold = ["On gold"] if report.evaluation else []
    print_table(
        ["Annotator", "Votes", "Precision", "Recall", "F1", "95%", *on_gold, "Habits"],
        (
            [
                row["annotator"],
                f"{row['votes']:,}",
                *(points(row[name], 0) for name in ("precision", "recall", "f1")),
                f"{points(row['f1_low'], 0)}-{points(row['f1_high'], 0)}" if row["f1"] >= 0 else "",
                *(points(row["gold_f1"], 0) for _ in on_gold),
                "; ".join(row["habits"]),
            ]
            for row in report.annotators
        ),
        "Annotators, each against the others",
    )
    print_table(
        ["Label", "Spans", "Exact F1", "Overlap F1", "Alpha"],
        (
            [x.label or "All", f"{x.spans:,}", *map(points, x[2:4]), decimal(x.alpha)]
            for x in report.agreement
        ),
        "Agreement",
    )
    if scores := report.evaluation:
        strict, relaxed = points(scores.strict.f1), points(scores.relaxed.f1)
        print(f"The consensus against gold: strict F1 {strict}, relaxed F1 {relaxed}.\n")
    print("What to do next")
    for number, step in enumerate(report.next_steps, 1):
        names = ", ".join(step.annotators[:_MOST_NAMES])
        names += ", ..." if step.annotators[_MOST_NAMES:] else ""
        print(printable(f"  {number}. {step.title}{': ' if names else ''}{names}"))
        if step.command:
            print(f"     {step.command}")
