"""Keep an answer's relations and attributes on their spans while those are checked and moved."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from seqcrowd.corpora.importing.records import Answer, Place
from seqcrowd.corpora.importing.summary import Event, Summary
from seqcrowd.data.alignment import Labelled


def check_details(answer: Answer, n_spans: int) -> None:
    """Refuse a relation or an attribute that is on none of the spans, and a value that is none."""
    for relation in answer.relations:
        for end in (relation.head, relation.tail):
            what = f"The relation {relation.label!r}"
            _check_span(end, n_spans, what, _place(answer, relation.line))
    for attribute in answer.attributes:
        what, place = f"The attribute {attribute.name!r}", _place(answer, attribute.line)
        _check_span(attribute.span, n_spans, what, place)
        _check_value(attribute.value, what, place)
    for name, value in (answer.classes or {}).items():
        _check_value(value, f"The class {name!r}", answer.place)


def renumber(answer: Answer, numbers: Sequence[int | None], summary: Summary) -> None:
    """Point relations and attributes at their spans' new `numbers`, or drop them with a span."""
    relations = [
        replace(relation, head=head, tail=tail)
        for relation in answer.relations
        if (head := numbers[int(relation.head)]) is not None
        and (tail := numbers[int(relation.tail)]) is not None
    ]
    attributes = [
        replace(attribute, span=span)
        for attribute in answer.attributes
        if (span := numbers[int(attribute.span)]) is not None
    ]
    summary.add(Event.LOOSE_RELATION, answer.place, len(answer.relations) - len(relations))
    summary.add(Event.LOOSE_ATTRIBUTE, answer.place, len(answer.attributes) - len(attributes))
    answer.relations, answer.attributes = relations, attributes


def says_more(answer: Answer) -> bool:
    """Say whether an answer has anything for `vote_fields`. Most have spans alone."""
    if answer.relations or answer.attributes or answer.classes or answer.n_listed:
        return True
    return answer.is_expert or answer.time is not None or answer.duration is not None


def vote_fields(
    answer: Answer, spans: Sequence[Labelled | None], summary: Summary
) -> dict[str, Any]:
    """Return the keywords of an answer's `Vote`, given where its `spans` ended up, if anywhere."""
    renumber(answer, [i if span else None for i, span in enumerate(spans)], summary)
    summary.used.update(f"relation {relation.label}" for relation in answer.relations)
    names = [*(attribute.name for attribute in answer.attributes), *(answer.classes or ())]
    summary.used.update(f"class or attribute {name}" for name in names)
    attributes = [(spans[int(x.span)], x.name, x.value) for x in answer.attributes]
    return {
        "relations": [(spans[int(x.head)], spans[int(x.tail)], x.label) for x in answer.relations],
        "attributes": list({repr(row): row for row in attributes}.values()),
        "classes": answer.classes or {},
        "time": answer.time,
        "duration": answer.duration,
        "is_expert": answer.is_expert,
        "listed": answer.n_listed,
        "unplaced": answer.n_not_found,
    }


def _place(answer: Answer, line: int | None) -> Place:
    return answer.place if line is None else Place(answer.place.path, line)


def _check_span(index: int | str, n_spans: int, what: str, place: Place) -> None:
    if isinstance(index, str):
        raise place.error(
            f"{what} refers to {index!r}, but no span has that id", "Add the span, or remove this"
        )
    if not 0 <= index < n_spans:
        raise place.error(
            f"{what} refers to span {index}, but the answer has {n_spans:,} "
            f"{'span' if n_spans == 1 else 'spans'}",
            "Count the spans of this answer from 0",
        )


def _check_value(value: object, what: str, place: Place) -> None:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) for item in values):
        raise place.error(
            f"{what} has the value {repr(value)[:60]}",
            "Give text, a number, true or false, or a list of those",
        )
