"""Choose among the fields that a project's owner has named."""

from collections import Counter
from collections.abc import Collection, Iterable

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.rows import Row, others
from seqcrowd.errors import InputError, option


def text_field(rows: Iterable[Row], context: Context, place: Place, hint: str | None = None) -> str:
    """Return the field of the text: the user's, `hint`, ``text``, or the one with most words."""
    if context.settings.text_field is not None:
        return context.settings.text_field
    spaces = Counter[str]()
    for row in rows:
        spaces.update({key: v.count(" ") for key, v in row.items() if isinstance(v, str)})
    for key in (hint, "text"):
        if key in spaces:
            return str(key)
    ranked = spaces.most_common()
    if len(ranked) > 1 and ranked[0][1] <= 3 * ranked[1][1]:
        raise place.error(
            f"The text may be in any of the fields {', '.join(spaces)}",
            f"Name one with {option('text_field')}",
        )
    return ranked[0][0] if ranked else "text"


def span_field(found: Collection[str], context: Context, place: Place, noun: str) -> str | None:
    """Return the one of the fields `found` that holds the spans, or None if there is none."""
    chosen = context.settings.span_field
    if not found or chosen in found or (chosen is None and len(found) == 1):
        return chosen or next(iter(found), None)
    problem = (
        f"Spans are in more than one {noun}" if chosen is None else f"There is no {noun} {chosen!r}"
    )
    raise place.error(problem, f"Choose with {option('span_field')}: {', '.join(sorted(found))}")


def text_record(data: Row, field: str, place: Place) -> Record:
    """Return a record, as yet without answers, of the text in `field` and the other fields."""
    if not isinstance(text := data.get(field), str):
        raise InputError(
            f"There is no text under {field!r}", f"Name its field with {option('text_field')}"
        )
    return Record(place, [], text, meta=others(data, [field]), id_kind="tool")


def name(value: object) -> str | None:
    """Return an annotator's id as text, or None if it is blank."""
    return None if value is None else str(value).strip() or None
