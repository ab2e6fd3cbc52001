"""doccano's JSONL, from release 1.2 on: a file per member, or a user on each span."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Answer, Mark, Place, Record
from seqcrowd.corpora.importing.rows import Row, others, parsed, rows_of, typed
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.fields import name, text_record
from seqcrowd.errors import InputError

_SPAN_KEYS = ("entities", "annotations", "label", "labels")
_TOOL_KEYS = (
    "id",
    "annotator",
    "relations",
    "cats",
    "Comments",
    "comment_count",
    "meta",
    "annotation_approver",
)


class _Entity(Struct):
    label: str | int
    start_offset: int
    end_offset: int
    user: str | int | None = None


class _Header(Struct):
    id: str | int | None = None
    meta: Any = None
    relations: list[Any] = []


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per line, and then say what the export leaves in doubt."""
    listings: set[frozenset[tuple[object, int]]] = set()
    blank: list[Place] = []
    lacks_empty_votes = False
    for file in files:
        rows = list(rows_of(file))
        lacks_empty_votes |= any("data" in row or "annotations" in row for _, row in rows)
        records = list(parsed(rows, lambda row, place: _record(row, place, context)))
        if _is_a_person(file, records, context):
            listings.add(frozenset((record.id, hash(record.text)) for record in records))
            answers = (answer for record in records for answer in record.answers)
            blank += [answer.place for answer in answers if not (answer.marks or answer.annotator)]
        yield from records
    if context.settings.empty is not None or context.purpose == "pool":
        return
    if lacks_empty_votes:
        context.summary.doubt(
            "Before release 1.7, doccano leaves out who read a document and found nothing, so "
            "votes against spans are missing",
            "Export with a later release, or accept it with --empty vote",
            files[0].place,
        )
    elif len(listings) == 1:
        # Everyone's file lists every document, as it does unless only approved ones are exported.
        for place in blank:
            context.summary.add(Event.AMBIGUOUS_EMPTY, place)


def _is_a_person(file: File, records: list[Record], context: Context) -> bool:
    """Judge the files that doccano writes for nobody in particular, and empty those of no use."""
    member = file.path.stem
    answers = [answer for record in records for answer in record.answers]
    if member in context.settings.exclude:
        return False
    if member not in ("admin", "unknown", "all") or any(answer.annotator for answer in answers):
        return True
    if not any(answer.marks for answer in answers):
        context.summary.add(Event.PSEUDO, file.place, len(answers))
        for record in records:
            record.answers = []
        return False
    if context.purpose in ("votes", "progress") and member == "all":
        context.summary.doubt(
            "This export pools everyone's spans, so that nobody can be rated",
            "Export a project in which annotations are not shared",
            file.place,
        )
    if (
        context.purpose in ("votes", "progress")
        and member == "admin"
        and member not in context.settings.aliases
    ):
        context.summary.doubt(
            "doccano credits imported labels to admin, so these may be no person's votes",
            "Leave them out with --exclude admin, or name the person with --alias admin=NAME",
            file.place,
        )
    return True


def _record(row: Row, place: Place, context: Context) -> Record:
    header = typed(row, _Header)
    key = context.settings.span_field or next((key for key in _SPAN_KEYS if key in row), None)
    if key not in row:
        raise InputError(f"There are no spans under {key or 'label'!r}", "See --span-field")
    field = context.settings.text_field or ("text" if "text" in row else "data")
    record = text_record(others(row, (*_TOOL_KEYS, key)), field, place)
    record.id = header.id
    record.meta |= header.meta if isinstance(header.meta, dict) else {}
    record.unit = (
        "codepoints" if key in ("labels", "annotations") or "annotator" in row else "utf16"
    )
    context.summary.add(Event.NOT_A_SPAN, place, len(header.relations))

    author = name(row.get("annotator"))
    marks: dict[str | None, list[Mark]] = {}
    for span in typed(row[key], list[tuple[int, int, str | int] | _Entity]):
        if isinstance(span, _Entity):
            mark = Mark(span.start_offset, span.end_offset, str(span.label))
            marks.setdefault(name(span.user) or author, []).append(mark)
        else:
            marks.setdefault(author, []).append(Mark(span[0], span[1], str(span[2])))
    if not marks and key != "annotations":
        marks[author] = []
    record.answers = [Answer(user, place, found) for user, found in marks.items()]
    return record
