"""Hugging Face token classification: a row per vote, or a column of tags per annotator."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.rows import Row, others, parse_json, parsed, rows_of, typed
from seqcrowd.corpora.importing.tagging import is_tag, name_of, read_tags
from seqcrowd.corpora.readers.fields import span_field
from seqcrowd.corpora.readers.jsonl import read_rows
from seqcrowd.errors import InputError

_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner", "label")
_NOT_TAGS = ("tokens", "pos_tags", "chunk_tags", "input_ids", "attention_mask")
_ROWS_SEEN = 1000


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield the records of the files, by way of our own shapes of row."""
    for file in files:
        for record in _read_table(file, context):
            if not any(answer.annotator for answer in record.answers):
                record.id_kind = "tool"  # Such datasets number each split from 0.
            yield record


def _read_table(file: File, context: Context) -> Iterator[Record]:
    rows = rows_of(file)
    head = list(islice(rows, _ROWS_SEEN))
    columns = _tag_columns([row for _, row in head], file.place, context)
    names = _tag_names(file, context)

    def translate(row: Row, place: Place) -> tuple[Place, Row]:
        tags = {key: _tags(row[key], names, place) for key in columns if row.get(key) is not None}
        row = others(row, columns)
        if isinstance(row.get("meta"), str) and row["meta"].startswith("{"):
            row["meta"] = parse_json(row["meta"], place)
        if "token_confidence" in row:
            row.pop("probabilities", None)
        if isinstance(row.get("spans"), dict):
            row["spans"] = _transposed(row["spans"])
        if len(columns) > 1:
            row["annotations"] = [{"annotator": key, "tags": tags[key]} for key in tags]
        elif tags:
            _add_tags(row, *tags.values())
        return place, row

    return read_rows(parsed(chain(head, rows), translate), context)


def _tag_columns(rows: list[Row], place: Place, context: Context) -> list[str]:
    found = {
        key: None
        for row in rows
        for key, value in row.items()
        if key not in _NOT_TAGS and isinstance(value, list)
        if key in _TAG_COLUMNS or any(is_tag(tag) or type(tag) is int for tag in value)
    }
    if found and context.settings.span_field is not None:
        return [str(span_field(found, context, place, "column"))]
    return [key for key in _TAG_COLUMNS if key in found][:1] or list(found)


def _tag_names(file: File, context: Context) -> Sequence[str] | None:
    if context.settings.tag_names is not None:
        return context.settings.tag_names
    if (listing := context.near(file, "label_names.json")) is None:
        return None
    content = [(listing.place, parse_json(listing.text(), listing.place))]
    return next(parsed(content, lambda names, _: typed(names, list[str])))


def _tags(column: Any, names: Sequence[str] | None, place: Place) -> list[Any]:
    tags = typed(column, list[Any])
    if int not in map(type, tags):
        return tags
    if names is None:
        raise InputError(
            "The tags are numbers, and the file does not hold their names",
            "List them in order with --tag-names O,B-PER,I-PER, or export as Parquet",
        )
    return [name_of(tag, names, place) for tag in tags]


def _transposed(columns: Row) -> list[Row]:
    """Turn a dict of lists, as ``Sequence`` stores objects, into a list of dicts."""
    lists = typed(columns, dict[str, list[Any]])
    if len(set(map(len, lists.values()))) > 1:
        raise InputError("The lists under 'spans' differ in length")
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def _add_tags(row: Row, tags: list[Any]) -> None:
    """Spans on a text say more than tags, as they may overlap; the tags still show any gaps."""
    row["tags"] = tags
    offsets = row.get("offsets")
    if row.get("spans") is None or not row.get("text") or not offsets:
        row["spans"] = None
    elif None in tags and len(bounds := typed(offsets, list[tuple[int, int]])) == len(tags):
        covers = read_tags([tag and "O" for tag in typed(tags, list[str | None])]).covers or ()
        row["covers"] = [(bounds[start][0], bounds[end - 1][1]) for start, end in covers]
