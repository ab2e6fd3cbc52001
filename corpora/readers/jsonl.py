"""Our own JSONL: votes on tokens or text, all votes on a document, gold and consensus."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.records import Answer, Mark, Place, Record, seconds
from seqcrowd.corpora.importing.rows import Row, Rows, others, parsed, rows_of, typed
from seqcrowd.corpora.importing.sample import Sample, first_item, items_have
from seqcrowd.corpora.importing.tagging import is_tag
from seqcrowd.corpora.readers.consensus import check_version, is_consensus_row
from seqcrowd.corpora.readers.jsonl_details import add_details, details_of, settled_details_of
from seqcrowd.errors import InputError

_VOTE = frozenset({"annotator", "tags", "spans", "covers", "skipped", "timestamp"})
_TAGGED = frozenset({"annotator", "tags"})
_FIELDS = _VOTE | {"id", "text", "tokens", "offsets", "annotations", "meta"}
_CONSENSUS = _FIELDS | {"version", "token_confidence", "confidence", "probabilities"}
_CONSENSUS |= {"labels", "annotators", "layers"}


class _Span(Struct):
    start: int
    end: int
    label: str | int
    text: str | None = None


class _Vote(Struct):
    annotator: str | int | None = None
    tags: list[Any] | None = None
    spans: list[tuple[int, int, str | int] | _Span] | None = None
    covers: list[tuple[int, int]] | None = None
    skipped: bool | None = None
    timestamp: Any = None


class _Document(Struct):
    id: str | int | None = None
    text: str | None = None
    tokens: list[str] | None = None
    offsets: list[tuple[int, int]] | None = None
    annotations: list[Row] | None = None
    meta: Any = None


def recognise(sample: Sample) -> Match:
    """Recognise our votes. Any other JSON that may hold texts is read as ours, to name its lack."""
    if sample.any_row(_is_vote):
        return Match.LIKELY
    if sample.any_row(lambda row: "spans" in row or ("tags" in row and "tokens" in row)):
        return Match.POSSIBLE
    file = sample.file
    if sample.is_structured:
        found = file.named or file.suffix != ".json" or sample.any_row(lambda row: "text" in row)
    else:
        found = sample.context.purpose == "pool" and file.suffix in (".csv", ".tsv")
    return Match.WEAK if found else Match.NONE


def _is_vote(row: Row) -> bool:
    if items_have(row, "annotations", "annotator"):
        return True
    has_spans = isinstance(first_item(row, "spans"), list) or items_have(row, "spans", "label")
    has_tags = is_tag(first_item(row, "tags"))
    return "annotator" in row and "ner_tags" not in row and (has_spans or has_tags)


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield the records of the files."""
    for file in files:
        yield from read_rows(rows_of(file), context)


def read_rows(rows: Rows, context: Context) -> Iterator[Record]:
    """Yield the records of one file's rows. Neighbouring votes on one document share a record."""
    record: Record | None = None
    shared: Row = {}  # The fields of `record`.
    previous: Row = {}  # The last row, if it was a plain vote on tokens.
    named: dict[bool, Place] = {}

    def parse(row: Row, place: Place) -> Record | None:
        nonlocal shared, previous
        if record is not None and _differs_only_in_tags(row, previous):
            record.answers.append(Answer(row["annotator"], place, (), row["tags"]))
            return None
        answer, fields = _split(row, place, context)
        if answer:
            named.setdefault(bool(answer.annotator), place)
            if len(named) > 1:
                raise named[False].error("This vote has no 'annotator', though others do", "Add it")
        is_same, shared = fields == shared, fields
        is_plain = row.keys() - fields.keys() == _TAGGED
        previous = row if answer and answer.annotator and is_plain else {}
        if record is None or not is_same:
            return _record(fields, answer, place, context)
        if answer:
            record.answers.append(_checked(answer, record))
        return None

    for new in parsed(rows, parse):
        if new is not None:
            if record is not None:
                yield record
            record = new
    if record is not None:
        yield record


def _differs_only_in_tags(row: Row, previous: Row) -> bool:
    """Spot the commonest line, another person's tags on the same tokens, which needs no checks."""
    name, tags = row.get("annotator"), row.get("tags")
    if not (name and type(name) is str and type(tags) is list and "tags" in previous):
        return False
    previous["annotator"], previous["tags"] = name, tags
    return row == previous


def _split(row: Row, place: Place, context: Context) -> tuple[Answer | None, Row]:
    """Return a row's answer, if it has one, and the fields that describe its document."""
    vote = typed(row, _Vote)
    if vote.tags is not None and "text" not in row:
        vote.spans = None
    may_be_text = context.purpose == "pool" or "reason" in row or "annotations" in row
    answer, fields = _answer(vote, row, place, context, may_be_text)
    if answer is None and vote.annotator and not may_be_text:
        raise InputError(
            "This vote has neither 'spans' nor 'tags'",
            'Write "spans": [] for nothing found, or "skipped": true',
        )
    return answer, fields


def _record(row: Row, answer: Answer | None, place: Place, context: Context) -> Record:
    if (field := context.settings.text_field) in row:
        row = others(row, [field]) | {"text": row[field]}
    if is_consensus_row(row):
        check_version(row)
    document = typed(row, _Document)
    if document.text is None and document.tokens is None:
        fields = ", ".join(list(row)[:8]) or "none"
        raise InputError(
            f"There is neither 'text' nor 'tokens' (other fields: {fields})",
            "Name the text's field with --text-field, or the format with --format",
        )
    meta = others(row, _CONSENSUS if "token_confidence" in row else _FIELDS)
    if document.meta is not None:
        meta |= document.meta if isinstance(document.meta, dict) else {"meta": document.meta}
    starts = [start for start, _ in document.offsets or ()]
    record = Record(
        place, [], document.text, document.tokens, starts or None, document.id, "own", meta, "exact"
    )
    if answer:
        record.answers.append(_checked(answer, record))
    for vote in document.annotations or ():
        nested, _ = _answer(typed(vote, _Vote), vote, place, context)
        if nested is None or nested.annotator is None:
            raise InputError("Each of 'annotations' needs 'annotator', and 'spans' or 'tags'")
        record.answers.append(_checked(nested, record))
    return record


def _answer(
    vote: _Vote, row: Row, place: Place, context: Context, may_be_text: bool = False
) -> tuple[Answer | None, Row]:
    """Return the row's answer; a row without spans or tags is only a text."""
    fields = others(row, _VOTE)
    details = settled_details_of(row) if is_consensus_row(row) else details_of(row)
    has_classes = details.get("classes") and not may_be_text
    if vote.spans is None and vote.tags is None and not vote.skipped and not has_classes:
        return None, fields
    answer = Answer(None if vote.annotator is None else str(vote.annotator), place)
    answer.covers, answer.skipped = vote.covers, bool(vote.skipped)
    if vote.timestamp is not None:
        answer.time = seconds(vote.timestamp)
    if vote.spans is None:
        answer.tags = vote.tags
    else:
        answer.marks = [
            Mark(s.start, s.end, str(s.label), s.text)
            if isinstance(s, _Span)
            else Mark(s[0], s[1], str(s[2]))
            for s in vote.spans
        ]
    if details:
        add_details(answer, details)
        fields = others(fields, details)
    return answer, fields


def _checked(answer: Answer, record: Record) -> Answer:
    if answer.tags is not None and record.tokens is None:
        raise InputError("There are 'tags' but no 'tokens'", "Add the tokens, or give 'spans'")
    if answer.marks and record.text is None:
        raise InputError("There are 'spans' but no 'text'", "Add the text, or give 'tags'")
    return answer
