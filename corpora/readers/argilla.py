"""Argilla 2's span questions: the flat export, and the nested one, which has no statuses."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Answer, Mark, Place, Record
from seqcrowd.corpora.importing.rows import Row, parsed, rows_of, typed
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.fields import name, span_field, text_field, text_record
from seqcrowd.errors import InputError

_TOOL_KEYS = ("id", "status", "_server_id", "inserted_at", "updated_at")


class _Span(Struct):
    label: str
    start: int
    end: int


class _Response(Struct):
    value: Any = None
    user_id: str | None = None
    status: str | None = None


class _Record(Struct):
    fields: Row
    id: str | int | None = None
    metadata: Row | None = None
    responses: dict[str, list[_Response]] = {}
    suggestions: Row = {}


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per record."""
    for file in files:
        rows = list(parsed(rows_of(file), lambda row, place: (place, _nested(row))))
        yield from _read_records(rows, file.place, context)


def _nested(row: Row) -> _Record:
    if "fields" in row and "responses" in row:
        return typed(row, _Record)
    responses, suggestions, fields = {}, {}, {}
    for key, value in row.items():
        question, _, part = key.rpartition(".")
        if part == "responses":
            values = typed(value or [], list[Any])
            users, states = (
                typed(row.get(f"{key}.{x}") or [], list[Any]) for x in ("users", "status")
            )
            if len(users) != len(values) or len(states) not in (0, len(values)):
                raise InputError(f"{key!r} and its users or statuses differ in length")
            responses[question] = [
                {"value": value, "user_id": user, "status": state}
                for value, user, state in zip(
                    values, users, states or [None] * len(users), strict=True
                )
            ]
        elif part == "suggestion":
            suggestions[question] = value
        elif key not in _TOOL_KEYS and not question.endswith((".responses", ".suggestion")):
            fields[key] = value
    nested = {"id": row.get("id"), "fields": fields, "responses": responses}
    return typed(nested | {"suggestions": suggestions}, _Record)


def _read_records(
    rows: list[tuple[Place, _Record]], whole: Place, context: Context
) -> Iterator[Record]:
    answered = [
        (q, r.value) for _, row in rows for q, given in row.responses.items() for r in given
    ]
    lists = [(question, value) for question, value in answered if isinstance(value, list)]
    questions = {
        q for q, value in lists if any(isinstance(v, dict) and "start" in v for v in value)
    }
    questions = questions or {q for q, _ in lists} - {q for q, value in lists if value}
    question = span_field(questions, context, whole, "question") or ""
    field = text_field((row.fields for _, row in rows), context, whole)

    def parse(row: _Record, place: Place) -> Record:
        record = text_record(row.fields, field, place)
        record.id, record.meta = row.id, record.meta | (row.metadata or {})
        context.summary.add(Event.PSEUDO, place, row.suggestions.get(question) is not None)
        for response in row.responses.get(question, ()):
            if response.status in ("draft", "pending"):
                context.summary.add(Event.UNFINISHED, place)
                continue
            marks = [
                Mark(s.start, s.end, s.label) for s in typed(response.value or [], list[_Span])
            ]
            if not marks and response.status is None and context.settings.empty is None:
                context.summary.add(Event.AMBIGUOUS_EMPTY, place)
            skipped = response.status == "discarded"
            record.answers.append(Answer(name(response.user_id), place, marks, skipped=skipped))
        return record

    if (
        any(r.status is None for _, row in rows for r in row.responses.get(question, ()))
        and context.settings.empty is None
    ):
        context.summary.doubt(
            "This export has no statuses, so drafts and discarded responses count as submitted",
            "Export with to_datasets() or to_list(flatten=True)",
            whole,
        )
    return parsed(rows, parse)
