"""``seqcrowd review``: accept what is sure, and queue the rest for an expert."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seqcrowd.cli.fitting import Fitting
from seqcrowd.cli.inputs import Inputs
from seqcrowd.cli.options import with_option_groups
from seqcrowd.cli.outputs import Output, TaskOutput
from seqcrowd.cli.terminal import count, say
from seqcrowd.errors import InputError, check_choice

if TYPE_CHECKING:
    from seqcrowd.analysis.queue import Review


@with_option_groups
def command(
    inputs: Inputs,
    fitting: Fitting,
    queue: TaskOutput,
    accept: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="The least confidence to accept. Default: 0.9, or unanimity."
        ),
    ] = None,
    accepted: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the accepted consensus here; format by extension."
        ),
    ] = None,
    order: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="gain: most expected mistakes a token first. confidence: least confident first.",
        ),
    ] = "gain",
    limit: Annotated[int | None, typer.Option(min=0, help="The most documents to queue.")] = None,
    token_share: Annotated[
        float, typer.Option(min=0, max=1, help="The most to queue, as a share of all tokens.")
    ] = 1.0,
) -> None:
    """Accept the documents that are sure, and write the rest, worst first, for an expert."""
    from seqcrowd.analysis.queue import DEFAULT_ACCEPT, ORDERS, doubt, review
    from seqcrowd.corpora.writing import consensus_tasks

    check_choice("order", order, ORDERS)
    read = [*inputs.paths, inputs.texts, *fitting.paths]
    queue.check(read)
    kept = None if accepted is None else Output(output=accepted)
    if kept is not None:
        if kept.output.resolve() == queue.output.resolve():
            raise InputError("The queue and --accepted would go to one place", "Name two files")
        kept.check(read)
    fitting.build()
    corpus = inputs.read()
    _, consensus = fitting.consensus(corpus, inputs)
    split = review(
        consensus, corpus, accept=accept, order=order, limit=limit, token_share=token_share
    )

    tasks = zip(consensus_tasks(split.queued), split.scores.tolist(), split.queued, strict=True)
    queue.write(
        replace(task, fields={"score": round(score, 6), "reason": doubt(document)})
        for task, score, document in tasks
    )
    if kept is not None:
        kept.write(split.accepted)
    rule = f"a confidence of {DEFAULT_ACCEPT if accept is None else accept:g} or more"
    rule += " or unanimous votes" if accept is None else ""
    _summarise(split, rule, queue, kept, consensus.documents.n_tokens)


def _summarise(
    split: "Review", rule: str, queue: TaskOutput, kept: Output | None, n_tokens: int
) -> None:
    place = f"wrote them to {kept.place}" if kept else "--accepted FILE would write them"
    say(f"Accepted {count(len(split.accepted), 'document')} with {rule}; {place}.")
    share = split.queued.documents.n_tokens / max(n_tokens, 1)
    say(f"Queued {count(len(split.queued), 'document')} ({share:.0%} of tokens) in {queue.place}.")
    if split.waiting:
        say(f"Neither accepted nor queued, for the limit: {count(split.waiting, 'document')}.")
    if len(split.queued):
        say("Give the expert's export to --known, here or in seqcrowd aggregate.")
