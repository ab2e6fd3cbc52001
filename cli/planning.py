"""The options that ``next`` and ``simulate`` share."""

from typing import Annotated

import typer

STRATEGIES = "gain, least-confidence, entropy or random"

Unit = Annotated[str, typer.Option(metavar="assignments|tokens", help="What a budget counts.")]
Overlap = Annotated[
    int,
    typer.Option(
        min=0, metavar="TOKENS", help="What a newcomer first reads with others, to be rated."
    ),
]
