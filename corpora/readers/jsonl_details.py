"""The relations, attributes and classes on a line of JSONL."""

from typing import Any

import msgspec
from msgspec import Struct

from seqcrowd.corpora.importing.records import Answer, Attribute, Relation
from seqcrowd.corpora.importing.rows import Row, typed
from seqcrowd.data.details import Schema

_Scalar = str | bool | int | float
_Value = _Scalar | list[_Scalar] | None
_SHAPES: dict[str, Any] = {
    "relations": list[tuple[int, int, str]] | None,
    "attributes": list[tuple[int, str, _Value]] | None,
    "classes": dict[str, _Value] | None,
}
DETAILS = frozenset(_SHAPES)
_SCHEMA_KEYS = {"kinds", "grades", "symmetric"}


class _SettledValue(Struct):
    value: _Value


class _SettledRelation(Struct):
    head: int
    tail: int
    label: str


class _SettledSpan(Struct):
    attributes: dict[str, _SettledValue | None] | None = None


class _Settled(Struct):
    spans: list[_SettledSpan] | None = None
    relations: list[_SettledRelation] | None = None
    classes: dict[str, _SettledValue | None] | None = None


def details_of(row: Row) -> Row:
    """Return those of a vote's `DETAILS` that have our shape. In any other they are metadata."""
    found = {}
    for key in DETAILS.intersection(row):
        try:
            found[key] = msgspec.convert(row[key], _SHAPES[key])
        except msgspec.ValidationError:
            continue
    return found


def settled_details_of(row: Row) -> Row:
    """Return the details of a line of consensus, in the shapes that a vote gives them."""
    found: Row = {}
    for key in ("spans", "relations", "classes"):
        try:
            settled = msgspec.convert({key: row.get(key)}, _Settled)
        except msgspec.ValidationError:
            continue
        if settled.relations:
            found["relations"] = [(r.head, r.tail, r.label) for r in settled.relations]
        if settled.classes:
            found["classes"] = _values(settled.classes)
        for i, span in enumerate(settled.spans or ()):
            for name, value in _values(span.attributes or {}).items():
                found.setdefault("attributes", []).append((i, name, value))
    return found


def schema_of(row: Row) -> Schema | None:
    """Return what a line declares under ``schema``. In any other shape that is metadata."""
    declared = row.get("schema")
    if not isinstance(declared, dict) or not declared or declared.keys() - _SCHEMA_KEYS:
        return None
    return typed(declared, Schema)


def _values(settled: dict[str, _SettledValue | None]) -> Row:
    return {name: entry.value for name, entry in settled.items() if entry is not None}


def add_details(answer: Answer, details: Row) -> None:
    """Give an answer what `details_of` found. A value of null is no answer."""
    answer.relations = [Relation(*relation) for relation in details.get("relations") or ()]
    attributes = details.get("attributes") or ()
    answer.attributes = [Attribute(*triple) for triple in attributes if triple[2] is not None]
    classes = details.get("classes") or {}
    answer.classes = {name: value for name, value in classes.items() if value is not None} or None
