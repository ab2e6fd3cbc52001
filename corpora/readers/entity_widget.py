"""The forms of Amazon's crowd elements, on MTurk and in SageMaker."""

from typing import Any

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.records import Answer, Mark
from seqcrowd.corpora.importing.rows import Row, typed
from seqcrowd.corpora.importing.summary import Note, Weight
from seqcrowd.corpora.readers.fields import span_field
from seqcrowd.corpora.readers.tool_answers import one_or_all, parse_cell
from seqcrowd.data.details import Schema
from seqcrowd.errors import InputError

_LONGEST_CHOICE = 3  # In words. A longer answer is taken for free text.


class _Entity(Struct, rename="camel"):
    label: str
    start_offset: int
    end_offset: int


def read_form(form: Row, to: Answer, context: Context) -> None:
    """Fill the answer `to`: spans from ``crowd-entity-annotation``, classes from other fields."""
    widgets = {
        key: v["entities"] for key, v in form.items() if isinstance(v, dict) and "entities" in v
    }
    widget = span_field(widgets, context, to.place, "widget")
    to.classes = {}
    for key, given in form.items():
        if key == widget or given in (None, ""):
            continue
        if (value := _class_value(given)) is None:
            context.summary.add(Note(Weight.NOTE, "answer", f"to {key!r} left out"), to.place)
        else:
            to.classes[key] = value
        if isinstance(given, str) and len(given.split()) > _LONGEST_CHOICE:
            context.declare(Schema({key: "text"}))
    if widget is None:
        if not to.classes:
            raise InputError("This answer has no 'entities'", "Only entity annotation can be read")
        to.covers = []
    elif str(entities := widgets[widget]).strip():
        found = typed(parse_cell(entities, to.place), list[_Entity])
        to.marks = [Mark(entity.start_offset, entity.end_offset, entity.label) for entity in found]


def _class_value(given: Any) -> Any:
    """Return the value of a field, a classifier, or radio buttons or checkboxes; else None."""
    if not isinstance(given, dict):
        return None if isinstance(given, list) else given
    if given and all(isinstance(state, bool) for state in given.values()):
        if len(given) == 1:
            return next(iter(given.values()))
        return one_or_all([choice for choice, is_ticked in given.items() if is_ticked]) or None
    if isinstance(given.get("labels"), list):
        return typed(given["labels"], list[str])
    return given["label"] if isinstance(given.get("label"), str) else None
