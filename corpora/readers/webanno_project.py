"""The folders of an INCEpTION or WebAnno project: whose work each file is, and its state."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import CURATOR, seconds
from seqcrowd.corpora.importing.rows import parse_json, parsed, typed

DESCRIPTION = re.compile(r"exportedproject.*\.json")

_TEMPORARY_ZIP = re.compile(r"(webanno|inception).*[0-9].*")
# Java pads the name of a temporary file to three characters, and adds a random long integer.
_TEMPORARY_NAME = re.compile(r"(.+?)_{0,2}[0-9]{15,}")


class _Work(Struct):
    name: str
    user: str
    state: str | None = None
    timestamp: Any = None


class _Source(Struct):
    name: str
    state: str | None = None


class _Description(Struct):
    name: str | None = None
    created: Any = None
    annotation_documents: list[_Work] | None = None
    source_documents: list[_Source] | None = None


class Location(NamedTuple):
    """Where a file lies in a project.

    Attributes
    ----------
    root : PurePosixPath
        The project's folder.
    up : str
        The relative path from the file's folder to `root`.
    document : str
    name : str
        The name of the file or its zip, which is the user's or begins with it.
    """

    root: PurePosixPath
    up: str
    document: str
    name: str


def locate(file: File) -> Location | None:
    """Read ``annotation/DOCUMENT/USER.tsv``, where the last may be in a zip or unpacked from it."""
    parts = file.path.parts
    for depth in (3, 4):
        if len(parts) > depth and parts[-depth] in ("annotation", "curation"):
            name = parts[2 - depth].removesuffix(".zip")
            if depth == 3 or _TEMPORARY_ZIP.fullmatch(name):
                name = file.path.stem
            if parts[-depth] == "curation":
                name = CURATOR
            return Location(
                file.path.parents[depth - 1], "../" * (depth - 1), parts[1 - depth], name
            )
    return None


def find_description(file: File, location: Location, context: Context) -> File | None:
    """Return the ``exportedproject.json`` of a file's project. Old releases add digits to it."""
    if found := context.near(file, f"{location.up}exportedproject.json"):
        return found
    names = [path.name for path in context.files if path.parent == location.root]
    if file.is_on_disk:
        names += [path.name for path in Path(location.root).glob("exportedproject*.json")]
    name = min(filter(DESCRIPTION.fullmatch, names), default=None)
    return None if name is None else context.near(file, location.up + name)


class Project:
    """What a project's description says of its users and documents; nothing, if there is none.

    Attributes
    ----------
    id : str or None
        The same in every export of the project.
    """

    def __init__(self, description: File | None) -> None:
        content = _Description()
        if description is not None:
            rows = [(description.place, parse_json(description.text(), description.place))]
            (content,) = parsed(rows, lambda row, _: typed(row, _Description))
        self.id = (
            None if content.name is None else f"{content.name} {content.created or ''}".strip()
        )
        self._states = {source.name: source.state for source in content.source_documents or ()}
        self._work: dict[str, dict[str, _Work]] = {}
        for work in content.annotation_documents or ():
            self._work.setdefault(work.name, {})[work.user] = work

    def user(self, location: Location) -> str:
        """Return the user after whom a file is named, without any digits that the export added."""
        name, users = location.name, self._work.get(location.document, {})
        if name in users:
            return name
        matches = [u for u in users if re.fullmatch(rf"{re.escape(u)}_{{0,2}}[0-9]{{6,}}", name)]
        if matches:
            return max(matches, key=len)
        temporary = _TEMPORARY_NAME.fullmatch(name)
        return temporary[1] if temporary else name

    def is_finished(self, document: str, user: str) -> bool:
        """Say whether a user's work is finished. Curation has its state on the source document."""
        if user == CURATOR:
            return (
                self._states.get(document) or "CURATION_FINISHED"
            ).upper() == "CURATION_FINISHED"
        work = self._work.get(document, {}).get(user)
        return work is None or (work.state or "FINISHED").upper() == "FINISHED"

    def users_in_state(self, document: str, state: str) -> Sequence[str]:
        """Return the annotators whose work on a document has this state."""
        work = self._work.get(document, {})
        return [u for u in work if (work[u].state or "").upper() == state and u != CURATOR]

    def time(self, document: str, user: str) -> float | None:
        """Return when a user last changed a document, in seconds."""
        work = self._work.get(document, {}).get(user)
        stamp = None if work is None else work.timestamp
        return seconds(stamp / 1000 if isinstance(stamp, int) and abs(stamp) < 1e18 else stamp)
