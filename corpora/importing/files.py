"""One input file, wherever it lies: on disk, in an archive or on standard input."""

import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

from seqcrowd.corpora.decoding import stated_encoding, undecodable
from seqcrowd.corpora.importing import limits
from seqcrowd.corpora.importing.records import Place
from seqcrowd.errors import InputError

_HEAD = 2**14


@dataclass(eq=False)
class File:
    """A file that can be opened any number of times.

    Attributes
    ----------
    name : str
        What messages call it.
    path : PurePosixPath
        Its absolute path, through any archives, without a final ``.gz``.
    named : bool
        Whether the user named this very file, rather than a folder or archive that holds it.
    is_on_disk : bool
        Whether other files can be looked for beside it.
    table : callable or None
        Gives the rows of what is not a file at all, but a table in memory.
    """

    name: str
    path: PurePosixPath
    open: Callable[[], IO[bytes]]
    encoding: str | None = None
    named: bool = True
    is_on_disk: bool = False
    table: Callable[[], Iterator[tuple[Place, dict[str, Any]]]] | None = None

    @classmethod
    def on_disk(cls, name: str, encoding: str | None = None, named: bool = True) -> Self:
        """Return the file of that name."""
        path = PurePosixPath(Path(os.path.normpath(Path(name).absolute())).as_posix())
        return cls(name, path, lambda: Path(name).open("rb"), encoding, named, True)

    @property
    def place(self) -> Place:
        """The file as a whole."""
        return Place(self.name)

    @property
    def suffix(self) -> str:
        """The extension, in lower case."""
        return self.path.suffix.lower()

    @property
    def head(self) -> bytes:
        """The first bytes."""
        with self.open() as stream:
            return stream.read(_HEAD)

    @property
    def opening(self) -> str:
        """The first characters that are not white space, for telling formats apart."""
        return self.head.decode(self._encoding or "utf-8", "replace").lstrip("\ufeff \t\r\n")

    @property
    def is_blank(self) -> bool:
        """Whether it holds nothing but white space."""
        return self.table is None and not self.opening and len(self.head) < _HEAD

    @cached_property
    def _encoding(self) -> str | None:
        return stated_encoding(self.head, self.encoding)

    def data(self) -> bytes:
        """Return all bytes."""
        with self.open() as stream:
            return stream.read()

    def text(self) -> str:
        """Return the whole text, with line ends as they are."""
        with self.open() as stream:
            if stream.seek(0, os.SEEK_END) > limits.MAX_WHOLE:
                raise self.place.error(
                    f"This file must be read in one piece and is over the limit of "
                    f"{limits.MAX_WHOLE // 2**30} GiB",
                    "Split it, or save it as JSONL",
                )
        try:
            return self.data().decode(self._encoding or "utf-8")
        except UnicodeError:
            raise self._undecodable() from None

    def lines(self) -> Iterator[str]:
        """Yield the lines, with their ends, without holding the file in memory."""
        try:
            with io.TextIOWrapper(self.open(), self._encoding or "utf-8", newline="") as stream:
                for number, line in enumerate(
                    iter(partial(stream.readline, limits.MAX_LINE + 1), ""), 1
                ):
                    if len(line) > limits.MAX_LINE:
                        raise Place(self.name, number).error(
                            f"This line is longer than the limit of {limits.MAX_LINE:,} characters",
                            "Check that this is the right file, and that it has line breaks",
                        )
                    yield line
        except UnicodeError:
            raise self._undecodable() from None

    def _undecodable(self) -> InputError:
        number = 1
        with io.TextIOWrapper(self.open(), self._encoding or "utf-8", "replace") as stream:
            while (piece := stream.read(_HEAD)) and "\ufffd" not in piece:
                number += piece.count("\n")
        number += piece.partition("\ufffd")[0].count("\n")
        return undecodable(self._encoding, self.name, number)
