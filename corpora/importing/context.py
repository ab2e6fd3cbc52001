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
from seqcrowd.errors import InputError

Purpose = Literal["votes", "progress", "answers", "pool"]


@dataclass(frozen=True)
class Context:
    """The user's settings, the summary to report to, and all files of the input.

    The `purpose` of reading is to get a crowd's *votes*, its *progress* (votes, if it has given any
    yet), true *answers*, or only a *pool* of texts.
    """

    settings: Settings
    summary: Summary
    purpose: Purpose = "votes"
    files: Mapping[PurePosixPath, File] = field(default_factory=dict)

    def near(self, file: File, relative: str) -> File | None:
        """Return the file at a path relative to another's folder, if there is one."""
        if found := self.files.get(PurePosixPath(normpath(file.path.parent / relative))):
            return found
        name = os.path.normpath(Path(file.name).parent / relative)
        if file.is_on_disk and os.path.isfile(name):  # noqa: PTH113 (no error for a bad name)
            return File.on_disk(name, self.settings.encoding)
        return None

    def texts(self) -> File | None:
        """Return the file that the user names as holding what a format leaves out."""
        if (path := self.settings.texts) is None:
            return None
        if not Path(path).is_file():
            raise InputError("There is no such file", "Check the path of --texts", path=path)
        return File.on_disk(os.fspath(path), self.settings.encoding)
