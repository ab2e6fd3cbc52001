"""An MTurk batch of entity annotation: a CSV row per assignment."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.records import Answer, Place, Record, seconds
from seqcrowd.corpora.importing.rows import Row, parsed, rows_of, typed
from seqcrowd.corpora.importing.sample import Sample
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.entity_widget import read_form
from seqcrowd.corpora.readers.fields import name, text_field, text_record
from seqcrowd.corpora.readers.tool_answers import duration, parse_cell
from seqcrowd.corpora.tables.delimited import name_key
from seqcrowd.errors import InputError

_COLUMNS = ("HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Answer.taskAnswers")
_BOOLEANS = {"true": True, "false": False}
_ZONES = {"PST": -8, "PDT": -7, "UTC": 0, "GMT": 0}


def recognise(sample: Sample) -> Match:
    """Recognise a batch's results by their columns, of which users often keep only a few."""
    for row in sample.rows:
        columns = set(map(name_key, row))
        if "workerid" in columns and (_under(row, "answer.") or "answertaskanswers" in columns):
            return Match.CERTAIN
        if {"workerid", "hitid"} <= columns:
            return Match.LIKELY
    return Match.NONE


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per assignment. A HIT's id is not used, since reposting changes it."""
    for file in files:
        yield from _read_batch(file, context)


def _read_batch(file: File, context: Context) -> Iterator[Record]:
    rows = list(rows_of(file, _COLUMNS))
    field = text_field((_under(row, "input.") for _, row in rows), context, file.place)

    def parse(row: Row, place: Place) -> Record:
        record = text_record(_under(row, "input."), field.removeprefix("Input."), place)
        record.id = name(record.meta.pop("id", None))
        # One passage may be posted with several questions, which the other inputs hold.
        record.question = str(sorted(record.meta.items())) if record.meta else None
        cells = {key.lower(): str(value).strip() for key, value in row.items()}
        if not (worker := cells.get("workerid")):
            raise InputError("This row has no WorkerId")
        answer = Answer(worker, place, time=_time(cells.get("submittime", "")))
        answer.duration = duration(cells.get("worktimeinseconds"))
        answer.id = name(cells.get("assignmentid"))
        if cells.get("assignmentstatus", "").lower() == "rejected":
            context.summary.add(Event.REJECTED, place)
            answer.skipped = True
        else:
            read_form(_form(row, cells, place), answer, context)
        record.answers.append(answer)
        return record

    return parsed(rows, parse)


def _under(row: Row, prefix: str) -> Row:
    return {key[len(prefix) :]: v for key, v in row.items() if key.lower().startswith(prefix)}


def _form(row: Row, cells: dict[str, str], place: Place) -> Row:
    """Return the answers, from their one JSON column or from a column each."""
    if whole := cells.get("answer.taskanswers"):
        forms = typed(parse_cell(whole, place), list[Row])
        return {key: value for form in forms for key, value in form.items()}
    form: Row = {}
    parts: dict[str, Row] = {}
    for column, cell in _under(row, "answer.").items():
        field, _, part = column.rpartition(".")
        if column.endswith("entities"):
            form[field or column] = {"entities": cell}
        elif field:
            parts.setdefault(field, {})[part] = _BOOLEANS.get(str(cell).lower(), cell)
        else:
            form[column] = cell
    return parts | form


def _time(stamp: str) -> float | None:
    """Read a time such as ``Tue Mar 04 10:00:00 PST 2025``."""
    if not (match := re.fullmatch(rf"\w+ (.+) ({'|'.join(_ZONES)}) (\d+)", stamp)):
        return seconds(stamp)
    try:
        moment = datetime.strptime(f"{match[1]} {match[3]}", "%b %d %H:%M:%S %Y")
    except ValueError:
        return None
    return seconds(moment.replace(tzinfo=timezone(timedelta(hours=_ZONES[match[2]]))))
