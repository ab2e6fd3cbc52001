"""Prodigy's JSONL, as ``db-out`` writes it: a line per decision."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct, field

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import CURATOR, Answer, Mark, Place, Record, seconds
from seqcrowd.corpora.importing.rows import Row, parsed, rows_of, typed
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.fields import name
from seqcrowd.errors import InputError

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")
_TASK_FIELDS = {
    "text",
    "tokens",
    "spans",
    "answer",
    "meta",
    "id",
    "versions",
    "sessions",
    "view_id",
}


class _Token(Struct):
    start: int
    end: int
    text: str | None = None


class _Span(Struct):
    label: str | None = None
    start: int | None = None
    end: int | None = None
    token_start: int | None = None
    token_end: int | None = None
    text: str | None = None
    answer: str = "accept"


class _Decision(Struct):
    text: str
    id: str | int | None = None
    tokens: list[_Token] | None = None
    spans: list[_Span] | None = None
    answer: Literal["accept", "reject", "ignore"] | None = None
    meta: Row | None = None
    annotator: str | int | None = field(default=None, name="_annotator_id")
    session: str | int | None = field(default=None, name="_session_id")
    view: str | None = field(default=None, name="_view_id")
    is_binary: bool | None = field(default=None, name="_is_binary")
    timestamp: Any = field(default=None, name="_timestamp")


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per line."""
    for file in files:
        unnamed = None
        for record in parsed(rows_of(file), lambda row, place: _record(row, place, context)):
            names = (answer.annotator or "" for answer in record.answers)
            if any(_TIMESTAMP.search(n) and n not in context.settings.aliases for n in names):
                unnamed = unnamed or record.place
            yield record
        if unnamed and context.purpose in ("votes", "progress"):
            context.summary.doubt(
                "A session without a name stands for an annotator here, but may be several "
                "people, or one of a person's several sittings",
                "Say whose it is with --alias SESSION=NAME",
                unnamed,
            )


def _record(row: Row, place: Place, context: Context) -> Record:
    decision = typed(row, _Decision)
    meta = {key: value for key, value in row.items() if key not in _TASK_FIELDS and key[:1] != "_"}
    record = Record(place, [], decision.text, id=decision.id, id_kind="tool")
    record.meta = meta | (decision.meta or {})
    if decision.tokens:
        words = [(t.start, t.text or decision.text[t.start : t.end]) for t in decision.tokens]
        record.starts = [start for start, word in words if word.strip()]
        record.tokens = [word for _, word in words if word.strip()]
    if decision.is_binary or decision.view == "ner":
        context.summary.add(Event.BINARY, place)
    elif decision.answer is not None or decision.spans is not None:
        record.answers.append(_answer(decision, place, context))
    return record


def _answer(decision: _Decision, place: Place, context: Context) -> Answer:
    annotator = (
        CURATOR if decision.view == "review" else name(decision.annotator or decision.session)
    )
    answer = Answer(annotator, place, time=seconds(decision.timestamp))
    answer.skipped = decision.answer in ("reject", "ignore")
    context.summary.add(Event.REJECTED, place, decision.answer == "reject")
    if not answer.skipped:
        spans = [span for span in decision.spans or () if span.answer == "accept"]
        context.summary.add(Event.DECLINED_SPAN, place, len(decision.spans or ()) - len(spans))
        answer.marks = [_mark(span, decision.tokens or []) for span in spans]
    return answer


def _mark(span: _Span, tokens: list[_Token]) -> Mark:
    if span.start is not None and span.end is not None:
        return Mark(span.start, span.end, span.label or "", span.text)
    first, last = span.token_start, span.token_end  # Unlike every other end, this is inclusive.
    if first is None or last is None or not 0 <= first <= last < len(tokens):
        raise InputError("A span has neither offsets nor positions among the tokens")
    return Mark(tokens[first].start, tokens[last].end, span.label or "", span.text)
