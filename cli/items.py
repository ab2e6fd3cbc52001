"""``seqcrowd items``."""

import typer

from seqcrowd.cli.items_aggregate import aggregate
from seqcrowd.cli.items_predict import predict
from seqcrowd.cli.items_train import train

app = typer.Typer(no_args_is_help=True, help="Labels of whole items: classes, grades, numbers.")
for command in aggregate, train, predict:
    app.command()(command)
