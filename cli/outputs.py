"""The options with which commands write a consensus, votes or tasks."""

import os
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seqcrowd.cli.terminal import say
from seqcrowd.corpora.writers.formats import FORMATS, TASK_FORMATS, choose_format, config_path
from seqcrowd.errors import InputError

if TYPE_CHECKING:
    from seqcrowd.corpora.writing import Result, Task

Paths = Iterable[str | os.PathLike[str] | None]

_PANEL = "Output"
_STDOUT = Path("-")


def _option(*names: str, help: str, metavar: str | None = None) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=_PANEL
    )
    return option


def check_target(path: Path, inputs: Paths, *, folder: bool = False) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    if path == _STDOUT:
        return
    if not path.exists():
        parent = next(parent for parent in path.absolute().parents if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"Nothing can be written in {parent}", "Name another place", path=path)
        return
    target = path.resolve()
    for source in (Path(name) for name in inputs if name is not None):
        if source != _STDOUT and source.exists() and (path.is_file() or path.is_dir()):
            real = source.resolve()
            if path.samefile(source) or real in target.parents or target in real.parents:
                raise InputError(
                    f"Writing here would replace input ({source})", "Name another output", path=path
                )
    if path.is_dir() != folder:
        found, wanted = ("file", "folder") if folder else ("folder", "file")
        raise InputError(f"This is a {found}", f"Name a {wanted} to write", path=path)


@dataclass(kw_only=True)
class _Destination:
    output: Annotated[
        Path, _option("--output", "-o", help="Where to write; - is standard output.")
    ] = _STDOUT
    to: str | None = None
    from_name: Annotated[
        str, _option(help="Label Studio: the name of the Labels tag.", metavar="NAME")
    ] = "label"
    to_name: Annotated[
        str, _option(help="Label Studio: the name of the Text tag.", metavar="NAME")
    ] = "text"
    text_key: Annotated[
        str, _option(help="Label Studio: the key of the text in a task's data.", metavar="KEY")
    ] = "text"

    @property
    def place(self) -> str:
        """The output, for a message."""
        return "standard output" if self.output == _STDOUT else str(self.output)

    def _check(self, inputs: Paths, content: str) -> str:
        format = choose_format(self.output, self.to, content)
        spec = FORMATS[format]
        check_target(self.output, inputs, folder=content in spec.folder_for)
        if spec.binary and self.output == _STDOUT and sys.stdout.isatty():
            raise InputError(f"The {format} format is not text", "Name a file to write (-o)")
        return format

    def _name_config(self) -> None:
        if self.to == "label-studio" and (path := config_path(self.output)):
            say(f"The labelling config for these tasks is in {path}.")


@dataclass(kw_only=True)
class Output(_Destination):
    """Where and how to write a consensus or votes."""

    to: Annotated[
        str | None,
        _option(help=f"{', '.join(FORMATS)}. Default: by extension.", metavar="FORMAT"),
    ] = None
    probabilities: Annotated[
        bool, _option("--probabilities", help="JSONL: add each token's distribution over tags.")
    ] = False
    scheme: Annotated[
        str, _option("--scheme", help="CoNLL: iob2, iob1, bioes or bilou.", metavar="SCHEME")
    ] = "iob2"
    conll_ids: Annotated[
        bool, _option("--conll-ids", help="CoNLL: give each document's id in a comment.")
    ] = False

    def check(self, inputs: Paths, *, votes: bool = False) -> None:
        """Fail now if a consensus (or `votes`) could not be written; `inputs` are paths read."""
        from seqcrowd.corpora.writers.options import WriteOptions

        content = "votes" if votes else "consensus"
        options = WriteOptions(
            probabilities=self.probabilities, scheme=self.scheme, conll_ids=self.conll_ids
        )
        options.check(self._check(inputs, content), content)

    def write(self, result: "Result") -> None:
        """Write a consensus, its shards, or votes."""
        from seqcrowd.corpora.writing import write

        settings = asdict(self)
        write(result, settings.pop("output"), format=settings.pop("to"), **settings)
        self._name_config()


@dataclass(kw_only=True)
class TaskOutput(_Destination):
    """Where and how to write tasks."""

    to: Annotated[
        str | None, _option(help=f"{', '.join(TASK_FORMATS)}. Default: jsonl.", metavar="FORMAT")
    ] = None

    @property
    def format(self) -> str:
        """The name of the format that the tasks get."""
        return choose_format(self.output, self.to, "tasks")

    def check(self, inputs: Paths) -> None:
        """Fail now if tasks could not be written. `inputs` are all the paths that are read."""
        self._check(inputs, "tasks")

    def write(self, tasks: "Iterable[Task]") -> None:
        """Write the tasks."""
        from seqcrowd.corpora.writing import write_tasks

        settings = asdict(self)
        write_tasks(tasks, settings.pop("output"), format=settings.pop("to"), **settings)
        self._name_config()
