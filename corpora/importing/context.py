"""What every reader is given beside its files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from posixpath import normpath
from typing import Literal

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.settings import Settings
from seqcrowd.corpora.importing.summary import Summary
from seqcrowd.data.details import Schema
from seqcrowd.errors import InputError, option

Purpose = Literal["votes", "progress", "answers", "pool"]


@dataclass(frozen=True)
class Context:
    """The user's settings, the summary to report to, and all files of the input.

    The `purpose` of reading is to get a crowd's *votes*, its *progress* (votes, if it has given any
    yet), true *answers*, or only a *pool* of texts. `schemas` and `consulted` collect what
    `declare` is told and the files that `near` and `texts` return.
    """

    settings: Settings
    summary: Summary
    purpose: Purpose = "votes"
    files: Mapping[PurePosixPath, File] = field(default_factory=dict)
    schemas: list[Schema] = field(default_factory=list)
    consulted: dict[str, File] = field(default_factory=dict)

    def declare(self, schema: Schema) -> None:
        """Keep what the tool says about its relations, attributes and classes."""
        if schema not in self.schemas:
            self.schemas.append(schema)

    def near(self, file: File, relative: str) -> File | None:
        """Return the file at a path relative to another's folder, if there is one."""
        if found := self.files.get(PurePosixPath(normpath(file.path.parent / relative))):
            return self.consulted.setdefault(found.name, found)
        name = os.path.normpath(Path(file.name).parent / relative)
        if file.is_on_disk and os.path.isfile(name):  # noqa: PTH113 (no error for a bad name)
            return self._on_disk(name)
        return None

    def texts(self) -> File | None:
        """Return the file that the user names as holding what a format leaves out."""
        if (path := self.settings.texts) is None:
            return None
        if not Path(path).is_file():
            remedy = f"Check the path of {option('texts')}"
            raise InputError("There is no such file", remedy, path=path)
        return self._on_disk(os.fspath(path))

    def _on_disk(self, name: str) -> File:
        return self.consulted.setdefault(name, File.on_disk(name, self.settings.encoding))
