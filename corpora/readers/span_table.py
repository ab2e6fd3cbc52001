"""A table with a row per span: CSV, TSV, a sheet, Parquet, JSONL or a data frame."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.placing import unplaced
from seqcrowd.corpora.importing.records import (
    Answer,
    Attribute,
    Mark,
    Place,
    Record,
    Relation,
    seconds,
)
from seqcrowd.corpora.importing.rows import parsed
from seqcrowd.corpora.importing.sample import Sample
from seqcrowd.corpora.importing.summary import Note, Weight
from seqcrowd.corpora.importing.tagging import is_tag
from seqcrowd.corpora.readers.span_columns import (
    Cells,
    Columns,
    find_columns,
    is_span_header,
    named,
)
from seqcrowd.corpora.readers.span_documents import Document, Line, by_document, text_rows
from seqcrowd.corpora.readers.span_offsets import check_convention
from seqcrowd.corpora.tables.cells import listed
from seqcrowd.corpora.tables.delimited import first_rows
from seqcrowd.corpora.tables.values import cell_value
from seqcrowd.errors import InputError

_BLANK = {"", "-", "na", "n/a", "nan", "null", "none"}
_NOTHING_FOUND = _BLANK | {"o", "nothing", "no entity", "no entities"}
_OFFSET = re.compile(r"(-?\d{1,18})([.,]0{1,2})?")
_INTEGER_ID = re.compile(r"0|[1-9][0-9]{0,17}")
_YES, _NO = ("true", "yes", "y", "x", "1"), ("false", "no", "n", "0", "")


def recognise(sample: Sample) -> Match:
    """Recognise the columns of a span table, unless its labels are the tags of tokens."""
    if sample.context.purpose == "pool" or not (sample.is_structured or sample.lines):
        return Match.NONE
    rows = sample.rows
    if not sample.is_structured:
        lines = first_rows(sample.file)
        start = next((i for i, cells in enumerate(lines) if is_span_header(cells)), None)
        if start is None:
            return Match.NONE
        header = dict.fromkeys(lines[start])
        rows = [header | dict(zip(lines[start], c, strict=False)) for c in lines[start:]]
    labels = [row[named("label", row)[0]] for row in rows[:20] if is_span_header(row)]
    if not labels or any(isinstance(label, list | dict) for label in labels):
        return Match.NONE
    is_tagged = any(is_tag(label) and len(label) > 1 for label in labels)
    return Match.WEAK if is_tagged or set(labels[1:]) == {"O"} else Match.LIKELY


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per document. One annotator's rows on it, wherever they stand, are a vote."""
    for file in files:
        yield from _read_table(file, context)


def _read_table(file: File, context: Context) -> list[Record]:
    lines = text_rows(file)
    if not lines:
        return []
    columns = find_columns([row for _, row in lines], context.settings, file.place)
    if columns.unused:
        outcome = (
            f"passed over ({listed(columns.unused)}); "
            "to keep one, put attribute:, class: or meta: before its name"
        )
        context.summary.add(Note(Weight.NOTE, "column", outcome), file.place, len(columns.unused))
    keys = columns.roles | {column: column for _, _, column in columns.details}
    lines = [(place, {key: row.get(c, "") for key, c in keys.items()}) for place, row in lines]
    aliases = context.settings.aliases
    records = [_record(*group, columns, aliases) for group in by_document(lines, context).items()]
    if context.settings.offsets is None:
        unquoted = [
            (record.content, mark.start, mark.end)
            for record in records
            for answer in record.answers
            for mark in answer.marks
            if mark.quote is None
        ]
        check_convention(unquoted, file.place)
    return records


def _record(
    document: Document, lines: list[Line], columns: Columns, aliases: Mapping[str, str]
) -> Record:
    name = int(document.id) if _INTEGER_ID.fullmatch(document.id) else document.id or None
    record = Record(lines[0][0], [], document.text, id=name, meta=_values(lines, columns, "meta"))
    by_annotator: dict[str, list[Line]] = defaultdict(list)
    for place, row in lines:
        # Rows under two spellings of one name are one vote, and not a vote and its revision.
        given = unicodedata.normalize("NFC", row.get("annotator", "").strip())
        by_annotator[aliases.get(given, given)].append((place, row))
    for own in by_annotator.values():
        annotator = own[0][1].get("annotator", "").strip()
        answer = _answer(annotator or None, own, columns)
        if annotator or "annotator" not in columns.roles:
            record.answers.append(answer)
        elif answer.marks or answer.classes:
            place = next((place for place, row in own if row["label"].strip()), answer.place)
            raise place.error("This row names no annotator", "Fill in the name on every row")
    return record


def _answer(annotator: str | None, lines: list[Line], columns: Columns) -> Answer:
    marks = list(parsed(lines, _mark))
    spans = [line for line, mark in zip(lines, marks, strict=True) if mark is not None]
    answer = Answer(annotator, lines[0][0], [mark for mark in marks if mark is not None])
    answer.attributes = _attributes(spans, columns)
    answer.relations = _relations(spans, columns)
    answer.classes = _values(lines, columns, "class") or None
    for place, row in lines:
        try:
            _read_status(row, answer)
        except InputError as error:
            raise place.locate(error) from None
    if answer.skipped and answer.marks:
        raise spans[0][0].error(
            "This span is in a document that its annotator skipped", "Remove one of the two"
        )
    return answer


def _mark(row: Cells, place: Place) -> Mark | None:
    """Return the span of a row, or None if the row says that nothing was found."""
    start, end = _offset(row, "start"), _offset(row, "end")
    label, quote = row["label"].strip(), row.get("quote", "")
    if start is None and end is None:
        if label.lower() in _NOTHING_FOUND and quote.strip().lower() in _NOTHING_FOUND:
            return None
    elif start is not None and end is not None and start >= 0:
        return Mark(start, end, label, quote if quote.strip() else None, line=place.line)
    if not quote.strip():
        raise InputError(
            "This row needs a start and an end, or a quote",
            'Add them; to say "found nothing", leave the label empty too',
        )
    if start is not None and start >= 0:
        return Mark(start, start + len(quote), label, quote, line=place.line)
    return unplaced(quote.strip(), label)


def _offset(row: Cells, role: str) -> int | None:
    cell = row.get(role, "").strip()
    if cell.lower() in _BLANK:
        return None
    if not (match := _OFFSET.fullmatch(cell)):
        raise InputError(
            f"The {role} {cell[:40]!r} is not a plain whole number",
            "Count characters from 0, and save the numbers without separators",
        )
    return int(match[1])


def _read_status(row: Cells, answer: Answer) -> None:
    """Take what any one of a vote's rows may say of the whole vote."""
    answer.skipped |= _is_yes(row, "skipped")
    answer.is_expert |= _is_yes(row, "expert")
    if covers := row.get("covers", "").strip():
        answer.covers = _covers(covers)
    if (time := seconds(cell_value(row.get("timestamp", "")))) is not None:
        answer.time = max(time, answer.time or time)
    if type(duration := cell_value(row.get("duration", ""))) in (int, float):
        answer.duration = duration


def _covers(cell: str) -> list[tuple[int, int]]:
    try:
        return msgspec.json.decode(cell, type=list[tuple[int, int]])
    except msgspec.DecodeError:
        raise InputError(
            f"The column covers holds {cell[:40]!r}", "Write ranges such as [[0, 120]]"
        ) from None


def _is_yes(row: Cells, role: str) -> bool:
    cell = row.get(role, "").strip().lower()
    if cell not in _YES + _NO:
        raise InputError(f"The column {role} holds {cell[:40]!r}", "Write true, false or nothing")
    return cell in _YES


def _details(
    lines: list[Line], columns: Columns, kind: str
) -> Iterator[tuple[int, Place, str, str]]:
    """Yield the row's number and place, the name and the cell, for the filled cells of a kind."""
    chosen = [(name, column) for other, name, column in columns.details if other == kind]
    for i, (place, row) in enumerate(lines):
        for name, column in chosen:
            if row[column].strip():
                yield i, place, name, row[column]


def _values(lines: list[Line], columns: Columns, kind: str) -> dict[str, Any]:
    """Return the classes or metadata, each of which may stand on one row or on all."""
    values: dict[str, Any] = {}
    for _, place, name, cell in _details(lines, columns, kind):
        if values.setdefault(name, value := cell_value(cell)) != value:
            raise place.error(
                f"{kind}:{name} is {value!r} here, but {values[name]!r} on an earlier row",
                'Keep one, or write several as ["a", "b"]',
            )
    return values


def _attributes(spans: list[Line], columns: Columns) -> list[Attribute]:
    found = _details(spans, columns, "attribute")
    return [Attribute(i, name, cell_value(cell), place.line) for i, place, name, cell in found]


def _relations(spans: list[Line], columns: Columns) -> list[Relation]:
    """Return the relations from each row's span to those whose ``span_id`` it lists."""
    found = list(_details(spans, columns, "relation"))
    if not found:
        return []
    index: dict[str, int] = {}
    for i, (place, row) in enumerate(spans):
        if (name := row.get("span_id", "").strip()) and index.setdefault(name, i) != i:
            raise place.error(f"The span_id {name!r} occurs twice in this vote", "Change one")
    return [
        Relation(head, index.get(tail, tail), label, place.line)
        for head, place, label, cell in found
        for tail in re.findall(r"[^\s,;]+", cell)
    ]
