"""The INPUT argument and the reading options, for every command that reads votes."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seqcrowd.cli.terminal import say

if TYPE_CHECKING:
    from seqcrowd.data.corpus import Corpus


@dataclass
class Inputs:
    """What to read, and how."""

    paths: Annotated[list[Path], typer.Argument(metavar="INPUT...")]
    format: Annotated[str | None, typer.Option()] = None
    lang: Annotated[str | None, typer.Option()] = None

    def read(self) -> "Corpus":
        """Read the votes, and print the import summary."""
        from seqcrowd.corpora.reading import read

        corpus = read(self.paths, lang=self.lang)
        say(f"Read {corpus}")
        return corpus

    def read_answers(self, path: Path) -> "Corpus":
        """Read true answers."""
        from seqcrowd.corpora.reading import read

        return read(path, lang=self.lang)
