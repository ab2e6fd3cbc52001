"""An MTurk batch of entity annotation: a CSV row per assignment."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, timezone

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Answer, Place, Record, seconds
from seqcrowd.corpora.importing.rows import Row, parse_json, parsed, rows_of, typed
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.entity_widget import widget_marks
from seqcrowd.corpora.readers.fields import name, text_field, text_record
from seqcrowd.errors import InputError

_ZONES = {"PST": -8, "PDT": -7, "UTC": 0, "GMT": 0}


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per assignment. A HIT's id is not used, since reposting changes it."""
    for file in files:
        yield from _read_batch(file, context)


def _read_batch(file: File, context: Context) -> Iterator[Record]:
    rows = list(rows_of(file))
    field = text_field((_under(row, "input.") for _, row in rows), context, file.place)

    def parse(row: Row, place: Place) -> Record:
        record = text_record(_under(row, "input."), field.removeprefix("Input."), place)
        record.id = name(record.meta.pop("id", None))
        cells = {key.lower(): str(value).strip() for key, value in row.items()}
        if not (worker := cells.get("workerid")):
            raise InputError("This row has no WorkerId")
        answer = Answer(worker, place, time=_time(cells.get("submittime", "")))
        if cells.get("assignmentstatus", "").lower() == "rejected":
            context.summary.add(Event.REJECTED, place)
            answer.skipped = True
        else:
            answer.marks = widget_marks(_form(row, cells, place), place, context)
        record.answers.append(answer)
        return record

    return parsed(rows, parse)


def _under(row: Row, prefix: str) -> Row:
    return {key[len(prefix) :]: v for key, v in row.items() if key.lower().startswith(prefix)}


def _form(row: Row, cells: dict[str, str], place: Place) -> Row:
    """Return the answers, from their one JSON column or from a column each."""
    if whole := cells.get("answer.taskanswers"):
        forms = typed(parse_json(whole, place), list[Row])
        return {key: value for form in forms for key, value in form.items()}
    columns = _under(row, "answer.").items()
    return {
        k.removesuffix(".entities"): {"entities": v} for k, v in columns if k.endswith("entities")
    }


def _time(stamp: str) -> float | None:
    """Read a time such as ``Tue Mar 04 10:00:00 PST 2025``."""
    if not (match := re.fullmatch(rf"\w+ (.+) ({'|'.join(_ZONES)}) (\d+)", stamp)):
        return seconds(stamp)
    try:
        moment = datetime.strptime(f"{match[1]} {match[3]}", "%b %d %H:%M:%S %Y")
    except ValueError:
        return None
    return seconds(moment.replace(tzinfo=timezone(timedelta(hours=_ZONES[match[2]]))))
