"""Label Studio: the full JSON export, and JSON-MIN and CSV, which have a row per annotation."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Answer, Mark, Place, Record, seconds
from seqcrowd.corpora.importing.rows import Row, others, parse_json, parsed, rows_of, typed
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.fields import name, span_field, text_field, text_record
from seqcrowd.errors import InputError

_ROW_FIELDS = (
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
)
_SPAN_TYPES = ("labels", "hypertextlabels", "paragraphlabels")
_LINK = re.compile(r"((https?|s3|gs|azure-blob)://|/data/)\S+")


class _Value(Struct):
    start: int
    end: int
    text: str | None = None
    labels: list[str] | None = None


class _Region(Struct):
    type: str = ""
    from_name: str = ""
    to_name: str = ""
    value: Row = {}


class _Annotation(Struct):
    result: list[_Region] | None = None
    completed_by: int | str | Row | None = None
    model_version: str | None = None
    was_cancelled: bool | None = None
    skipped: bool | None = None  # Before release 1.0.
    created_at: Any = None
    updated_at: Any = None


class _Task(Struct):
    data: Row
    id: int | str | None = None
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # Before release 1.0.
    predictions: list[_Annotation | int] = []
    drafts: list[Any] = []


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per task of a full export, or per row of a flat one."""
    for file in files:
        rows = list(rows_of(file))
        is_full = any(isinstance(row.get("data"), dict) for _, row in rows)
        yield from (_read_tasks if is_full else _read_flat)(rows, file.place, context)


def _read_tasks(rows: list[tuple[Place, Row]], whole: Place, context: Context) -> Iterator[Record]:
    tasks = list(parsed(rows, lambda row, place: (place, typed(row, _Task))))
    by_people = any(task.annotations or task.completions for _, task in tasks)

    def submissions(task: _Task) -> list[_Annotation]:
        if by_people:
            return task.annotations + task.completions
        return [prediction for prediction in task.predictions if not isinstance(prediction, int)]

    targets = {
        region.from_name: region.to_name
        for _, task in tasks
        for annotation in submissions(task)
        for region in annotation.result or ()
        if region.type in _SPAN_TYPES
    }
    # Several controls on one text are groups of labels, and are read together.
    if context.settings.span_field is not None or len(set(targets.values())) > 1:
        control = span_field(targets, context, whole, "control")
        targets = {key: target for key, target in targets.items() if key == control}
    field = text_field(
        (task.data for _, task in tasks), context, whole, next(iter(targets.values()), None)
    )

    def parse(task: _Task, place: Place) -> Record:
        record = text_record(task.data, field, place)
        record.id = task.id
        for annotation in submissions(task):
            regions = annotation.result or []
            values = [r.value for r in regions if r.type in _SPAN_TYPES and r.from_name in targets]
            context.summary.add(Event.NOT_A_SPAN, place, len(regions) - len(values))
            answer = Answer(_author(annotation), place, _marks(values, record))
            answer.skipped = bool(annotation.was_cancelled or annotation.skipped)
            answer.time = seconds(annotation.updated_at or annotation.created_at)
            record.answers.append(answer)
        context.summary.add(Event.UNFINISHED, place, len(task.drafts))
        context.summary.add(
            Event.PSEUDO if by_people else Event.PREDICTION, place, len(task.predictions)
        )
        return record

    return parsed(tasks, parse)


def _author(annotation: _Annotation) -> str | None:
    user = annotation.completed_by
    if isinstance(user, dict):
        return name(user.get("email") or user.get("id"))
    return name(annotation.model_version if user is None else user)


def _read_flat(rows: list[tuple[Place, Row]], whole: Place, context: Context) -> Iterator[Record]:
    controls = {key for _, row in rows for key, value in row.items() if _holds_spans(value)}
    chosen = controls
    if controls and context.settings.span_field is not None:
        chosen = {str(span_field(controls, context, whole, "control"))}

    def data(row: Row) -> Row:
        own = others(row, {*_ROW_FIELDS, *controls})
        return {key.removeprefix("_data_"): value for key, value in own.items()}

    field = text_field((data(row) for _, row in rows), context, whole)

    def parse(row: Row, place: Place) -> Record:
        record = text_record(data(row), field, place)
        record.id = _task_id(row.get("id"))
        cells = [row[key] for key in sorted(chosen) if row.get(key)]
        lists = [parse_json(cell, place) if isinstance(cell, str) else cell for cell in cells]
        values = [value for values in lists for value in typed(values, list[Row])]
        if values or name(row.get("annotator")) or name(row.get("annotation_id")):
            time = seconds(row.get("updated_at") or row.get("created_at"))
            marks = _marks(values, record)
            record.answers.append(Answer(name(row.get("annotator")), place, marks, time=time))
        return record

    return parsed(rows, parse)


def _task_id(value: object) -> int | str | None:
    text = name(value)
    return int(text) if text and re.fullmatch("[0-9]{1,18}", text) else text


def _holds_spans(value: object) -> bool:
    if isinstance(value, str):
        return re.match(r'\s*\[\s*\{.*"start"', value, re.DOTALL) is not None
    return isinstance(value, list) and any(isinstance(v, dict) and "start" in v for v in value)


def _marks(values: list[Row], record: Record) -> list[Mark]:
    if any("startOffset" in value for value in values):
        raise InputError(
            "These spans are on HTML or paragraphs, and have no offsets into a text",
            "Only projects with a Text tag can be read",
        )
    spans = typed(values, list[_Value])
    if _LINK.fullmatch(record.content) and any(span.text is None for span in spans):
        raise InputError(
            "This task holds a link to its text, not the text", "Put the texts into the tasks' data"
        )
    return [Mark(s.start, s.end, label, s.text) for s in spans for label in s.labels or [""]]
