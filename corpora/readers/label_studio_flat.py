"""Label Studio's JSON-MIN and CSV: a row per annotation, with task data beside the answers."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Answer, Attribute, Mark, Place, Record, seconds
from seqcrowd.corpora.importing.rows import Row, is_json, others, parsed, typed
from seqcrowd.corpora.importing.summary import Note, Weight
from seqcrowd.corpora.readers.fields import name, span_field, text_field, text_record
from seqcrowd.corpora.readers.label_studio_results import read_marks, read_value
from seqcrowd.corpora.readers.tool_answers import (
    differing_fields,
    duration,
    parse_cell,
    with_covers,
)
from seqcrowd.corpora.writers.keys import PREFIX
from seqcrowd.errors import InputError

Table = list[tuple[Place, Row]]

TOOL_FIELDS = (
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "history",
)
_ANSWER_KEYS = {"choices", "taxonomy", "rating", "number", "datetime", "start"}


def read_flat(exports: Mapping[File, Table], context: Context) -> Iterator[Record]:
    """Yield a record per row. The files are read together, to tell answers from tasks' data."""
    tables = {file: [(p, _parsed_cells(row, p)) for p, row in t] for file, t in exports.items()}
    rows = [row for table in tables.values() for _, row in table]
    first = next(iter(tables)).place
    controls = {key for row in rows for key, value in row.items() if _holds_spans(value)}
    chosen = controls
    if controls and context.settings.span_field is not None:
        chosen = {str(span_field(controls, context, first, "control"))}
    fields = {}
    for file, table in tables.items():
        data = (_data(row, controls) for _, row in table)
        fields[file.name] = text_field(data, context, file.place)
    questions = _questions(tables, fields, controls)
    if not controls and not questions and context.purpose == "votes":
        raise first.error(
            "No column holds spans, so this export has no annotation to read",
            "Check the project, and export it as JSON",
        )
    per_span = {key for key in questions if any(_is_per_span(row.get(key)) for row in rows)}
    if classes := sorted(questions - per_span):
        outcome = f"read as answers on the whole text: {', '.join(map(repr, classes))}"
        context.summary.add(Note(Weight.NOTE, "column", outcome), first, len(classes))
    for control in sorted(controls - chosen):
        context.summary.add(Note(Weight.NOTE, "column", f"of spans left out: {control!r}"), first)

    def parse(row: Row, place: Place) -> Record:
        record = text_record(_data(row, controls | questions), fields[place.path], place)
        record.id = _whole_id(row.get("id"))
        regions = [v for key in sorted(chosen) for v in typed(row.get(key) or [], list[Row])]
        if regions or _is_annotation(row):
            answer = _answer(row, place)
            answer.marks = [mark for value in regions for mark in read_marks(value, record.content)]
            answered = [key for key in sorted(questions) if row.get(key) not in (None, "")]
            values = {key: _value(key, row[key], context) for key in answered if key in classes}
            answer.classes = {key: value for key, value in values.items() if value is not None}
            answer.attributes = [
                attribute
                for key in answered
                if key in per_span
                for attribute in _attributes(key, row[key], answer, context)
            ]
            record.answers.append(answer)
        return with_covers(record)

    return parsed((row for table in tables.values() for row in table), parse)


def _parsed_cells(row: Row, place: Place) -> Row:
    """Parse the cells of a CSV row that hold a control's JSON."""
    cells = dict(row)
    for key, cell in row.items():
        if isinstance(cell, str) and re.match(r"""\s*(\[\s*)?\{\s*["']|\s*\[\s*["']""", cell):
            try:
                value = parse_cell(cell, place)
            except InputError:
                if re.match(r"""\s*\[\s*\{.*["']start["']""", cell, re.DOTALL):
                    raise
            else:
                cells[key] = value
    return cells


def _data(row: Row, answers: Collection[str]) -> Row:
    """Return a task's data. CSV puts ``_data_`` before a key that a control is named like."""
    own = others(row, {*TOOL_FIELDS, *answers})
    return {key.removeprefix("_data_"): value for key, value in own.items()}


def _questions(
    tables: Mapping[File, Table], fields: Mapping[str, str], controls: Collection[str]
) -> set[str]:
    """Return the columns that hold answers other than spans. The export does not name them."""
    questions: set[str] = set()
    by_text: dict[object, list[Row]] = {}
    for file, table in tables.items():
        rows = [row for _, row in table]
        texts = [str(_data(row, controls).get(fields[file.name])) for row in rows]
        tasks = [(row.get("id"), text) for row, text in zip(rows, texts, strict=True)]
        found = differing_fields(zip(map(str, tasks), rows, strict=True))
        found.update(key for row in rows for key, value in row.items() if _is_answer(value))
        found.update(_blank_without_answers(rows, controls))
        if is_json(file) or file.table is not None:
            found.update(key for row in rows for key in _after_data(row, fields[file.name]))
        questions |= found - {fields[file.name]}
        for text, row in dict(zip(texts, rows, strict=True)).items():
            by_text.setdefault(text, []).append(row)
    # Where most texts are in several files, those are different people's copies of one project.
    if 2 * Counter(len(rows) > 1 for rows in by_text.values())[True] > len(by_text):
        questions |= differing_fields((text, row) for text, rows in by_text.items() for row in rows)
    questions -= {*TOOL_FIELDS, *controls, *fields.values()}
    return {key for key in questions if not key.startswith((PREFIX, "_data_"))}


def _after_data(row: Row, field: str) -> list[str]:
    """Return the keys between ``id`` and ``annotator``, where JSON-MIN puts the answers."""
    keys = list(row)
    if {field, "id", "annotator"} <= row.keys() and keys.index(field) < keys.index("id"):
        return keys[keys.index("id") + 1 : keys.index("annotator")]
    return []


def _blank_without_answers(rows: list[Row], controls: Collection[str]) -> set[str]:
    """Return the columns that are filled in every row with spans, and in no other."""
    marked = [row for row in rows if any(map(row.get, controls))]
    unmarked = [row for row in rows if not any(map(row.get, controls))]
    if not marked or not unmarked:
        return set()
    filled = {key for key in marked[0] if all(row.get(key) for row in marked)}
    return {key for key in filled if not any(row.get(key) for row in unmarked)}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _holds_spans(value: object) -> bool:
    regions = [item for item in _items(value) if isinstance(item, dict) and "start" in item]
    is_attribute = any(region.keys() & (_ANSWER_KEYS - {"start"}) for region in regions)
    has_typed_text = any(isinstance(region.get("text"), list) for region in regions)
    return isinstance(value, list) and bool(regions) and not is_attribute and not has_typed_text


def _is_answer(value: object) -> bool:
    return any(isinstance(item, dict) and item.keys() & _ANSWER_KEYS for item in _items(value))


def _is_per_span(value: object) -> bool:
    """Say whether a cell holds several results of one control, or one with offsets."""
    items = _items(value)
    return len(items) > 1 or any(isinstance(item, dict) and "start" in item for item in items)


def _is_annotation(row: Row) -> bool:
    return bool(name(row.get("annotator")) or name(row.get("annotation_id")))


def _answer(row: Row, place: Place) -> Answer:
    return Answer(
        name(_whole_id(row.get("annotator"))),
        place,
        time=seconds(row.get("updated_at") or row.get("created_at")),
        duration=duration(row.get("lead_time")),
        id=name(_whole_id(row.get("annotation_id"))),
    )


def _value(control: str, cell: Any, context: Context) -> Any:
    """Return the answer in one result. A single choice or text is given bare."""
    item = cell[0] if isinstance(cell, list) and cell else cell
    return read_value(control, item, context) if isinstance(item, dict) else item


def _attributes(control: str, cell: Any, answer: Answer, context: Context) -> Iterator[Attribute]:
    """Tie results to spans by their offsets or, if every span has one, by their order."""
    items = _items(cell)
    marks: list[Mark] = list(answer.marks)
    bounds = [(mark.start, mark.end) for mark in marks]
    for position, item in enumerate(items):
        span = position if len(items) == len(marks) else None
        if isinstance(item, dict) and (place := (item.get("start"), item.get("end"))) in bounds:
            span = bounds.index(place)
        value = _value(control, item, context)
        if span is None or value is None:
            outcome = f"of {control!r} left out: only the JSON export says on which span they are"
            context.summary.add(Note(Weight.WARNING, "value", outcome), answer.place)
        else:
            yield Attribute(span, control, value)


def _whole_id(value: object) -> int | str | None:
    """Read an id, which a spreadsheet or pandas may have turned from 17 into 17.0."""
    text = name(value)
    match = re.fullmatch(r"([0-9]{1,18})(\.0)?", text or "")
    return int(match[1]) if match else text
