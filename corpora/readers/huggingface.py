"""Hugging Face token classification: a row per vote, or a column of tags per annotator."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.rows import Row, others, parse_json, parsed, rows_of, typed
from seqcrowd.corpora.importing.sample import Sample, first_item
from seqcrowd.corpora.importing.tagging import is_tag, name_of, read_tags
from seqcrowd.corpora.readers.consensus import VERSION
from seqcrowd.corpora.readers.fields import span_field
from seqcrowd.corpora.readers.jsonl import read_rows
from seqcrowd.errors import InputError, option

_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner", "label")
_NOT_TAGS = ("tokens", "pos_tags", "chunk_tags", "input_ids", "attention_mask")
_RELATION = ("head", "tail", "label")
_ROWS_SEEN = 1000
_COMPANION = re.compile(r"(dataset_dict|dataset_info|state|label_names)\.json|cache-.*\.arrow")
_SHARD = re.compile(r"(.*)-[0-9]+-of-[0-9]+.*")
_SPLIT = re.compile(
    r"(?:.*[._-])?((?:train|test|dev|val|valid|validation|eval)(?:ing|[ab0-9]|_\w+)?)",
    re.IGNORECASE,
)


def recognise(sample: Sample) -> Match:
    """Recognise tokens beside a column of tags, or spans stored as a dict of lists."""
    return Match.LIKELY if sample.any_row(_is_dataset_row) else Match.NONE


def _is_dataset_row(row: Row) -> bool:
    if isinstance(row.get("spans"), dict) and "start" in row["spans"]:
        return True
    if "tags" in row:
        return "tokens" in row and type(first_item(row, "tags")) is int
    firsts = (first_item(row, key) for key in row if key != "tokens")
    is_tagged = any(is_tag(first) or type(first) is int for first in firsts)
    return "tokens" in row and ("ner_tags" in row or ("spans" not in row and is_tagged))


def companions(files: Sequence[File]) -> list[File]:
    """Return the descriptions and caches of saved datasets."""
    return [file for file in files if _COMPANION.fullmatch(file.path.name)]


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield the records of the files, by way of our own shapes of row.

    Where the splits use one id for different documents, ids become ``split/id``.
    """
    splits = {file: split for file in files if (split := _split(file))}
    if len(set(splits.values())) < 2 or not _reuse_ids(splits):
        splits = {}
    for file in files:
        for record in _read_table(file, context):
            if not any(answer.annotator for answer in record.answers):
                record.id_kind = "tool"  # Row numbers, which another person's copy need not share.
            if file in splits and record.id is not None:
                record.id = f"{splits[file]}/{record.id}"
            yield record


def _split(file: File) -> str | None:
    """Return the split that a file's name shows, or else the name of its folder."""
    stem = shard[1] if (shard := _SHARD.fullmatch(file.path.stem)) else file.path.stem
    match = _SPLIT.fullmatch(stem) or _SPLIT.fullmatch(file.path.parent.name)
    return match[1] if match else None


def _reuse_ids(splits: dict[File, str]) -> bool:
    """Say whether, among the first rows, two splits have different texts under one id."""
    seen: dict[str, tuple[str, str]] = {}
    for file, split in splits.items():
        for _, row in islice(rows_of(file), _ROWS_SEEN):
            if row.get("id") is not None:
                text = str(row.get("text") or row.get("tokens"))
                first_split, first_text = seen.setdefault(str(row["id"]), (split, text))
                if first_split != split and text != first_text:
                    return True
    return False


def _read_table(file: File, context: Context) -> Iterator[Record]:
    rows = rows_of(file)
    head = list(islice(rows, _ROWS_SEEN))
    columns = _tag_columns([row for _, row in head], file.place, context)
    names = _tag_names(file, context)

    def translate(row: Row, place: Place) -> tuple[Place, Row]:
        tags = {key: _tags(row[key], names, place) for key in columns if row.get(key) is not None}
        row = others(row, columns)
        _parse_objects(row, ("meta", "classes", "schema"), place)
        if row.get("expert") is False:
            del row["expert"]
        if "token_confidence" in row:
            row["version"] = VERSION  # Which makes it a line of consensus.
            row.pop("probabilities", None)
        for key in ("spans", "relations"):
            if isinstance(row.get(key), dict) and row[key].keys() & {"start", "head"}:
                row[key] = _transposed(row[key], key)
        _read_details(row, place)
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
            f"List them in order (O, B-PER, ...) in {option('tag_names')}, or export as Parquet",
        )
    return [name_of(tag, names, place) for tag in tags]


def _transposed(columns: Row, key: str) -> list[Row]:
    """Turn a dict of lists, as ``Sequence`` stores objects, into a list of dicts."""
    lists = typed(columns, dict[str, list[Any]])
    if len(set(map(len, lists.values()))) > 1:
        raise InputError(f"The lists under {key!r} differ in length")
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def _parse_objects(row: Row, keys: Sequence[str], place: Place) -> None:
    """Parse the fields that hold an object as a string of JSON, as a column has one type."""
    for key in keys:
        if isinstance(row.get(key), str) and row[key].startswith("{"):
            row[key] = parse_json(row[key], place)


def _read_details(row: Row, place: Place) -> None:
    """Give relations, and the attributes on spans, the shapes that they have in JSONL."""
    if not isinstance(first_item(row, "spans"), dict):
        return
    spans = row["spans"] = typed(row["spans"], list[Row])
    for span in spans:
        _parse_objects(span, ["attributes"], place)
    if "token_confidence" in row:
        return
    attributes = [
        (i, name, value)
        for i, span in enumerate(spans)
        if isinstance(span.get("attributes"), dict)
        for name, value in span["attributes"].items()
    ]
    if attributes:
        row["attributes"] = attributes
    first = first_item(row, "relations")
    if isinstance(first, dict) and first.keys() == set(_RELATION):
        relations = typed(row["relations"], list[Row])
        row["relations"] = [[relation.get(key) for key in _RELATION] for relation in relations]


def _add_tags(row: Row, tags: list[Any]) -> None:
    """Add the tags. Where a row also has spans, which may overlap, the tags only give its gaps."""
    row["tags"] = tags
    offsets = row.get("offsets")
    if row.get("spans") is None or not row.get("text") or not offsets:
        row["spans"] = None
    elif None in tags and len(bounds := typed(offsets, list[tuple[int, int]])) == len(tags):
        covers = read_tags([tag and "O" for tag in typed(tags, list[str | None])]).covers or ()
        row["covers"] = [(bounds[start][0], bounds[end - 1][1]) for start, end in covers]
