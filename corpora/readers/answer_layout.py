"""Infer where in its rows each model answers, from which fields list what is in the texts."""

from collections.abc import Sequence
from typing import Any, Literal

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.importing.rows import Row
from seqcrowd.corpora.importing.searching import fold
from seqcrowd.corpora.readers.entities import ENTITY_FIELDS, is_strings
from seqcrowd.corpora.readers.fields import span_field
from seqcrowd.corpora.readers.markup import parse_markup
from seqcrowd.corpora.readers.responses import read_response

Style = Literal["field", "label", "inline"]

# Names that scripts give a model's answer. Other fields count if they list what is in the text.
RESPONSE_FIELDS = ["answer", "completion", "output", "predicted", "prediction", "predictions"]
RESPONSE_FIELDS += ["response", "result"]

_NEVER_ANSWERS = {"id", "annotator", "model", "text", "tokens", "offsets", "tags", "covers"}
_NEVER_ANSWERS |= {"meta", "metadata", "prompt", "messages", "relations", "labels"}
_NEVER_ANSWERS |= {"lemmas", "sentences", "sents", "words"}
_VALUES_SEEN = 100


class AnswerLayout:
    """How the sources of one file answer.

    A source answers in one *field*, with a list of strings under each *label*, or *inline*, by
    markup in the text. One row may not show which: without markup, a text is an empty vote if its
    source answers inline, and a failed answer if it answers in a field.

    Attributes
    ----------
    styles : dict
        Each source's way of answering. The source None stands for rows that name none.
    has_entities : bool
        Whether any row so far lists or marks something.
    """

    def __init__(self, context: Context) -> None:
        self.context = context
        self.styles: dict[object, Style] = {}
        self.has_entities = False
        self._answer_fields = set(ENTITY_FIELDS)
        self._labels: set[str] = set()
        self._metadata = set(_NEVER_ANSWERS)
        self._classified: set[tuple[object, str]] = set()

    def learn(self, source: object, rows: Sequence[Row], texts: Sequence[str]) -> None:
        """Take in some rows of one source, with the text of each."""
        keys = {key for row in rows for key in row} - {self.context.settings.text_field}
        for key in keys - _NEVER_ANSWERS:
            if (source, key) not in self._classified:
                values = [row.get(key) for row in rows]
                self._classify(key, values, texts)
                if any(values):
                    self._classified.add((source, key))
        if source not in self.styles and (style := self._style(source, rows, texts)):
            self.styles[source] = style
            self.has_entities |= style != "field"

    def fields(self, row: Row) -> list[str]:
        """Return those of a row's fields that hold an answer."""
        chosen = self.context.settings.span_field
        return [key for key in row if key in self._answer_fields or key == chosen]

    def answer(self, row: Row, place: Place) -> Any:
        """Return the value of a row's answer, or None. Parsed entities go before a raw response."""
        chosen = self.context.settings.span_field
        if chosen in row:
            return row[chosen]
        given = [key for key in self.fields(row) if row[key] is not None]
        parsed = [key for key in given if isinstance(row[key], list) or key in ENTITY_FIELDS]
        if len(parsed) == 1 and parsed[0] in ENTITY_FIELDS:
            return row[parsed[0]]  # Whatever field the user chose is in another file.
        field = span_field(parsed or given, self.context, place, "field")
        return None if field is None else row[field]

    def lists_by_label(self, row: Row) -> dict[str, list[Any]]:
        """Return a row's lists of strings but for metadata. A known label may hold one string."""
        lists = {}
        for key, value in row.items():
            if key in self._labels:
                lists[key] = value if isinstance(value, list) else [value or ""]
            elif key not in self._metadata and is_strings(value):
                lists[key] = value
        return lists

    def _classify(self, key: str, values: Sequence[Any], texts: Sequence[str]) -> None:
        """Decide whether a key holds answers, is a label, or is metadata."""
        is_expected = key in (*ENTITY_FIELDS, *RESPONSE_FIELDS, self.context.settings.span_field)
        given = [(value, text) for value, text in zip(values, texts, strict=True) if value]
        may_be_label = not is_expected and all(is_strings(value) for value, _ in given)
        if may_be_label and key.isupper() and any(map(is_strings, values)):
            self._labels.add(key)
            return
        if not is_expected:
            given = [(value, text) for value, text in given if not _is_flat(value)]
        n_listed, n_found = _count_entities(given[:_VALUES_SEEN])
        if not n_listed or (2 * n_found < n_listed and key not in ENTITY_FIELDS):
            if given and not key.isupper():
                self._metadata.add(key)
        elif may_be_label:
            self._labels.add(key)
        else:
            self._answer_fields.add(key)
            self.has_entities = True

    def _style(self, source: object, rows: Sequence[Row], texts: Sequence[str]) -> Style | None:
        if any(map(self.fields, rows)):
            return "field"
        lists = {key for row in rows for key in self.lists_by_label(row)}
        labels = lists & self._labels
        # In rows that name no source, a single list of words from the text may be its keywords.
        if labels and (source is not None or len(lists) > 1 or any(map(str.isupper, labels))):
            return "label"
        if len(lists) > 1 and "model" in rows[0]:
            return "label"
        for markup in map(parse_markup, texts):
            if markup.marks or (source is not None and not markup.is_balanced):
                return "inline"
        # Nothing has been listed yet, so only the names of the fields can tell.
        responses = {key for row in rows for key in RESPONSE_FIELDS if key in row}
        if responses and (source is not None or self.context.purpose == "votes"):
            self._answer_fields |= responses
            return "field"
        return None


def _is_flat(value: Any) -> bool:
    """Say whether a value is an object of plain values, as metadata usually is."""
    return isinstance(value, dict) and not any(isinstance(v, list | dict) for v in value.values())


def _count_entities(answers: Sequence[tuple[Any, str]]) -> tuple[int, int]:
    """Count the entities that values list, and those of them that are in each value's text."""
    n_listed = n_found = 0
    for value, text in answers:
        if reading := read_response(value, text):
            folded = fold(text)
            n_listed += len(reading.marks)
            n_found += sum(fold(mark.quote or "") in folded for mark in reading.marks)
    return n_listed, n_found
