"""``seqcrowd items``."""

import typer

from seqcrowd.cli.items_aggregate import aggregate

app = typer.Typer(no_args_is_help=True, help="Labels of whole items: classes, grades, numbers.")
app.command()(aggregate)
