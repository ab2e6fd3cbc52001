"""INCEpTION and WebAnno projects: whose work each TSV file is, and whether it is finished."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import CURATOR, Answer, Record
from seqcrowd.corpora.importing.rows import json_rows, parsed, typed
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.fields import span_field
from seqcrowd.corpora.readers.webanno_tsv import read_columns, read_tsv

_GRAMMAR = {"POS", "Lemma", "Stem", "MorphologicalFeatures", "SurfaceForm", "Token", "Sentence"}
_LABEL_FEATURES = ("value", "label")

States = dict[str, dict[str, str]]


class _Work(Struct):
    name: str
    user: str
    state: str


class _Project(Struct):
    annotation_documents: list[_Work] = []


class _Seat(NamedTuple):
    """Where a file lies in a project; `up` is the way from it to the project's folder."""

    project: PurePosixPath
    up: str
    document: str
    user: str


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per file."""
    column = _label_column(files, context)
    projects: dict[PurePosixPath, States] = {}
    opened: set[tuple[PurePosixPath, str]] = set()
    for file in files:
        if (seat := _seat(file)) is None:
            yield read_tsv(file, column, None)
            continue
        if seat.project not in projects:
            projects[seat.project] = _states(file, seat, context)
        record = read_tsv(file, column, context.near(file, f"{seat.up}source/{seat.document}"))
        record.id, record.origin = seat.document.removesuffix(".txt"), str(seat.project)
        record.answers[0].annotator = seat.user
        states = projects[seat.project].get(seat.document, {})
        if states.get(seat.user, "FINISHED") != "FINISHED":
            context.summary.add(Event.UNFINISHED, file.place)
            record.answers = []
        if (seat.project, seat.document) not in opened:
            # A skip has no file, so it joins the document's first.
            opened.add((seat.project, seat.document))
            skippers = [user for user, state in states.items() if state == "IGNORE"]
            record.answers += [Answer(user, file.place, skipped=True) for user in skippers]
        yield record


def _label_column(files: Sequence[File], context: Context) -> str | None:
    """Choose over all files, since each may list only the layers that it uses."""
    found = list(dict.fromkeys(name for file in files for name in read_columns(file)))
    chosen = context.settings.span_field
    if chosen is not None:
        likely = [name for name in found if chosen in (name, *name.split("|"))]
    else:
        likely = [name for name in found if name.partition("|")[0] not in _GRAMMAR]
    likely = [
        name for name in likely if name.partition("|")[2].lower() in _LABEL_FEATURES
    ] or likely
    if len(likely) == 1 or not (likely or chosen):
        return next(iter(likely), None)
    return span_field(likely or found, context, files[0].place, "layer and feature")


def _seat(file: File) -> _Seat | None:
    """Read ``annotation/DOCUMENT/USER.tsv``, where the last may be wrapped in a zip."""
    parts = file.path.parts
    depth = 4 if file.path.parent.suffix == ".zip" else 3
    if len(parts) <= depth or parts[-depth] not in ("annotation", "curation"):
        return None
    user = PurePosixPath(parts[2 - depth]).stem
    if user.startswith(("webanno", "inception")) and depth == 4:
        user = file.path.stem
    user = CURATOR if parts[-depth] == "curation" else user
    return _Seat(file.path.parents[depth - 1], "../" * (depth - 1), parts[1 - depth], user)


def _states(file: File, seat: _Seat, context: Context) -> States:
    if (project := context.near(file, f"{seat.up}exportedproject.json")) is None:
        context.summary.doubt(
            "Without exportedproject.json, half-finished documents count as finished",
            "Name the whole export",
            file.place,
        )
        return {}
    states: States = {}
    for content in parsed(json_rows(project), lambda row, _: typed(row, _Project)):
        for work in content.annotation_documents:
            states.setdefault(work.name, {})[work.user] = work.state.upper()
    return states
