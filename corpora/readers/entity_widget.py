"""The answers of Amazon's ``crowd-entity-annotation`` widget, on MTurk and in SageMaker."""

from typing import Any

from msgspec import Struct

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.records import Mark, Place
from seqcrowd.corpora.importing.rows import Row, parse_json, typed
from seqcrowd.corpora.readers.fields import span_field
from seqcrowd.errors import InputError


class _Entity(Struct, rename="camel"):
    label: str
    start_offset: int
    end_offset: int


def widget_marks(form: Row, place: Place, context: Context) -> list[Mark]:
    """Return the spans in a submitted form, whatever its template named the widget."""
    widgets = {
        key: v["entities"] for key, v in form.items() if isinstance(v, dict) and "entities" in v
    }
    widget = span_field(widgets, context, place, "widget")
    if widget is None:
        raise InputError("This answer has no 'entities'", "Only entity annotation can be read")
    entities: Any = widgets[widget]
    if isinstance(entities, str):
        entities = parse_json(entities, place) if entities.strip() else []
    return [Mark(e.start_offset, e.end_offset, e.label) for e in typed(entities, list[_Entity])]
