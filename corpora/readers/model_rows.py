"""Find a model's answer in a row of JSON that is not in our own shape."""

import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.importing.rows import Row, Rows, others, rows_of
from seqcrowd.corpora.importing.sample import items_have
from seqcrowd.corpora.importing.searching import fold
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.entities import ENTITY_FIELDS
from seqcrowd.corpora.readers.fields import span_field
from seqcrowd.corpora.readers.markup import parse_markup
from seqcrowd.corpora.readers.responses import UNREADABLE, Reading, read_response

# Names that scripts give a model's answer. Other fields count if they list what is in the text.
RESPONSE_FIELDS = ["answer", "completion", "output", "predicted", "prediction", "predictions"]
RESPONSE_FIELDS += ["response", "result"]

_OUR_FIELDS = frozenset({"id", "annotator", "text", "tokens", "offsets", "tags", "spans", "covers"})
_NEVER_ANSWERS = (_OUR_FIELDS - {"spans"}) | {"meta", "metadata", "model", "prompt", "relations"}
_NEVER_ANSWERS |= {"labels", "lemmas", "messages", "sentences", "sents", "words"}
_LOOK_AHEAD = 1000


class ModelRows:
    """Learns from one file's rows how each source answers, and turns its rows into our shape.

    A source answers in one *field*, with a list of strings under each *label*, or *inline*, by
    markup in the text. One row may not show which: without markup, a text is an empty vote if its
    source answers inline, and a failed answer if it answers in a field.

    Attributes
    ----------
    has_entities : bool
        Whether any row so far lists or marks something in a shape other than ours.
    """

    def __init__(self, context: Context, rows: Rows = ()) -> None:
        self.context = context
        self._rest = iter(rows)
        self._ahead: deque[tuple[Place, Row]] = deque()
        self.has_entities = False
        self._styles: dict[object, str] = {}
        self._answer_fields = set(ENTITY_FIELDS)
        self._metadata = set(_NEVER_ANSWERS)
        self._labels: set[str] = set()
        self._seen: set[tuple[object, str]] = set()
        self._has_our_votes = False
        self._model_is_source: bool | None = None

    def __iter__(self) -> Iterator[tuple[Place, Row]]:
        """Yield the file's rows, including those that `translate` has looked ahead at."""
        for placed_row in self._rest:
            yield placed_row
            while self._ahead:
                yield self._ahead.popleft()

    def learn(self, rows: Sequence[Row]) -> None:
        """Find out which fields hold answers, by whether their strings are in the texts."""
        if self.context.purpose == "pool":
            return
        if self._model_is_source is None and any("model" in row for row in rows):
            self._model_is_source = _model_is_source(rows, self.context)
        foreign = [row for row in rows if not self._is_ours(row)]
        self._has_our_votes |= any(row.get("annotator") and self._is_ours(row) for row in rows)
        by_source: dict[object, list[tuple[Row, str]]] = {}
        for row in foreign:
            text = self._text(row)
            if text is not None and (_source(row) is not None or not self._has_our_votes):
                by_source.setdefault(_source(row), []).append((_flattened(row), text))
        for source, group in by_source.items():
            self._learn_source(source, group)

    def translate(self, row: Row, place: Place) -> tuple[Row, Reading | None]:
        """Return a row in our shape and, if it held a model's answer, what that says.

        The answer's marks are not in the returned row. One that is not understood becomes a skip.
        """
        is_ours = self._is_ours(row)
        if is_ours and row.get("annotator") is not None:
            self._has_our_votes = True
            return row, None
        if self.context.purpose == "pool" or (is_ours and "model" not in row):
            return row, None
        if not self._ahead:
            self._ahead.extend(islice(self._rest, _LOOK_AHEAD))
            self.learn([row, *(later for _, later in self._ahead)])
        if not is_ours:
            return self._translate_answer(row, place)
        if self._model_is_source or self.has_entities:
            return others(row, ["model"]) | {"annotator": row["model"]}, None
        return row, None

    def _translate_answer(self, row: Row, place: Place) -> tuple[Row, Reading | None]:
        text, style = self._text(row), self._style(row)
        if text is None or style is None or self._is_faulty_vote(row, text):
            return row, None
        if is_doc_json(row):
            self.context.summary.add(Event.NOT_A_SPAN, place, len(row.get("cats") or ()))
        row = _flattened(row)
        used = ["model", "error", *self._fields(row)]
        if style == "inline":
            original = self._texts.get(_id(row))
            markup = parse_markup(text, original or "")
            reading = Reading(markup.marks) if markup.is_balanced else None
            if original is not None:
                reading = read_response(text, original)
            text = markup.text if original is None else original
        elif style == "label":
            lists = self._lists_by_label(row)
            reading = read_response([{"label": k, "all": v} for k, v in lists.items()], text)
            if not lists and not row.keys().isdisjoint(RESPONSE_FIELDS):
                reading = None  # The script could not parse the response, and saved it.
            used += lists
        else:
            reading = read_response(row.get(self._answer_field(row, place)), text)
        if reading is None or (row.get("error") and not reading.marks):
            self.context.summary.add(UNREADABLE, place)
            reading = None
        text_field = self.context.settings.text_field
        ours: Row = others(row, [*used, "tags"]) | {"annotator": _source(row), "spans": []}
        ours[text_field if text_field in row else "text"] = text
        if "id" not in row and "custom_id" in row:
            ours["id"] = ours.pop("custom_id")
        return ours | {"skipped": reading is None}, reading

    def is_inline(self, row: Row) -> bool:
        """Say whether a row's text is a model's marked copy, for which no original is known."""
        is_inline = bool(self._styles) and not self._is_ours(row) and self._style(row) == "inline"
        return is_inline and _id(row) not in self._texts

    def _is_ours(self, row: Row) -> bool:
        if not _OUR_FIELDS.issuperset(row):
            field = self.context.settings.span_field
            if field in row and field not in ("spans", "tags"):
                return False
            if row.get("annotations") is not None or row.get("skipped"):
                return True
        if row.get("tags") is not None and "tokens" in row:
            return True
        spans = row.get("spans")
        if type(spans) is not list:
            return False
        if spans and type(first := spans[0]) is list and first:
            return type(first[0]) is not str or (len(first) == 3 and first[0].isdigit())
        return all(map(_has_offsets_and_label, spans))

    def _is_faulty_vote(self, row: Row, text: str) -> bool:
        """Say whether a row is a mistake in our own format, which is an error and not a skip."""
        if self.has_entities or self._fields(row) != ["spans"] or isinstance(row["spans"], str):
            return False
        return not is_doc_json(row) and read_response(row["spans"], text) is None

    def _learn_source(self, source: object, group: list[tuple[Row, str]]) -> None:
        keys = {key for row, _ in group for key in row} - {self.context.settings.text_field}
        labels: set[str] = set()
        for key in keys - _NEVER_ANSWERS:
            if (source, key) in self._seen:
                continue
            values = [(row[key], text) for row, text in group if row.get(key)]
            if values:
                self._seen.add((source, key))
            is_named = key in (*ENTITY_FIELDS, *RESPONSE_FIELDS, self.context.settings.span_field)
            is_label = not is_named and all(_is_strings(value) for value, _ in values)
            if not is_named:
                values = [(value, text) for value, text in values if not _is_flat(value)]
            if is_label and key.isupper() and any(_is_strings(row.get(key)) for row, _ in group):
                labels.add(key)
            elif _lists_entities(values, must_occur=key not in ENTITY_FIELDS):
                (labels if is_label else self._answer_fields).add(key)
                self.has_entities |= not is_label
            elif values and not key.isupper():
                self._metadata.add(key)
        self._labels |= labels
        if source in self._styles:
            return
        # One list of words from the text may be its keywords.
        lists = {key for row, _ in group for key in self._lists_by_label(row)}
        has_labels = source is not None or len(lists) > 1 or any(map(str.isupper, labels))
        is_model = any("model" in row for row, _ in group)
        markups = (parse_markup(text) for _, text in group)
        if any(self._fields(row) for row, _ in group):
            self._styles[source] = "field"
        elif (labels and has_labels) or (is_model and len(lists) > 1):
            self._styles[source], self.has_entities = "label", True
        elif any(m.marks or (source is not None and not m.is_balanced) for m in markups):
            self._styles[source], self.has_entities = "inline", True
        elif source is not None or self.context.purpose == "votes":
            self._expect_responses(source, keys)

    def _expect_responses(self, source: object, keys: set[str]) -> None:
        """Go by the names of the fields, for a source that has as yet listed nothing."""
        if not keys.isdisjoint(RESPONSE_FIELDS):
            self._styles[source] = "field"
            self._answer_fields.update(keys.intersection(RESPONSE_FIELDS))

    def _style(self, row: Row) -> str | None:
        """Return how a row's source answers. If it has not shown that, as all others do."""
        if _source(row) is None and self._has_our_votes:
            return None
        if self._fields(row):
            return "field"
        styles = set(self._styles.values())
        shared = styles.pop() if len(styles) == 1 and not self._has_our_votes else None
        return self._styles.get(_source(row), shared)

    def _fields(self, row: Row) -> list[str]:
        chosen = self.context.settings.span_field
        return [key for key in row if key in self._answer_fields or key == chosen]

    def _answer_field(self, row: Row, place: Place) -> str:
        """Return the field of a row's answer. Parsed entities go before the raw response."""
        fields = self._fields(row)
        if (chosen := self.context.settings.span_field) in fields:
            return str(chosen)
        given = [key for key in fields if row[key] is not None]
        parsed = [key for key in given if isinstance(row[key], list) or key in ENTITY_FIELDS]
        fields = parsed or given
        if len(fields) == 1 and chosen is not None and fields[0] in ENTITY_FIELDS:
            return fields[0]  # The option is for another file.
        return span_field(fields, self.context, place, "field") or ""

    def _lists_by_label(self, row: Row) -> Row:
        """Return the lists of strings that are not metadata. A known label may hold any value."""
        lists = {k: v for k, v in row.items() if k not in self._metadata and _is_strings(v)}
        for key in self._labels.intersection(row):
            lists[key] = row[key] if isinstance(row[key], list) else [row[key] or ""]
        return {key: lists[key] for key in row if key in lists}

    def _text(self, row: Row) -> str | None:
        text = row.get(self.context.settings.text_field or "text", row.get("text"))
        if text is None and "entities" in row and _is_strings(row.get("tokens")):
            return " ".join(row["tokens"])
        return text if isinstance(text, str) else self._texts.get(_id(row))

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The texts by their ids, if the user has named a file of them."""
        if (file := self.context.texts()) is None:
            return {}
        field = self.context.settings.text_field or "text"
        texts = {}
        for place, row in rows_of(file):
            if not _id(row) or not isinstance(row.get(field), str):
                raise place.error(f"Each of these texts needs 'id' and {field!r}")
            texts[_id(row)] = row[field]
        return texts


def _source(row: Row) -> Any:
    names = (row.get(key) for key in ("annotator", "model"))
    return next((name for name in names if type(name) in (str, int) and name != ""), None)


def _id(row: Row) -> str:
    return str(row.get("custom_id", row.get("id", "")))


def _model_is_source(rows: Sequence[Row], context: Context) -> bool:
    """Say whether ``model``, on votes in our shape, names who voted and not who wrote the texts.

    It does if several models vote on one text, or if this file alone has its one model.
    """
    unnamed = [row for row in rows if row.get("annotator") is None]
    if not unnamed or not all(isinstance(row.get("model"), str) for row in unnamed):
        return False
    if len({row["model"] for row in unnamed}) > 1:
        return len({str(row.get("text", row.get("tokens"))) for row in unnamed}) < len(unnamed)
    field = re.compile(r'"model":\s*' + re.escape(json.dumps(unnamed[0]["model"])))
    having = (file for file in context.files.values() if field.search(file.opening))
    return len(list(islice(having, 2))) < 2


def _has_offsets_and_label(span: Any) -> bool:
    return type(span) is dict and None not in (
        span.get("start"),
        span.get("end"),
        span.get("label"),
    )


def is_doc_json(row: Row) -> bool:
    """Say whether a row is from ``Doc.to_json``, whose tokens have offsets but no text."""
    return items_have(row, "tokens", "start") and not items_have(row, "tokens", "text")


def _flattened(row: Row) -> Row:
    """Return the output of ``Doc.to_json`` with a field for each span group, and without tokens."""
    if not is_doc_json(row):
        return row
    groups = row["spans"] if isinstance(row.get("spans"), dict) else {}
    flat = others(row, ("tokens", "sents", "cats", "spans"))
    if groups and not row.get("ents"):
        flat.pop("ents", None)
    elif not groups:
        flat.setdefault("ents", [])  # spaCy leaves the field out if no token has an entity tag.
    return flat | groups


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_flat(value: Any) -> bool:
    """Say whether a value is an object of plain values, as metadata usually is."""
    return isinstance(value, dict) and not any(isinstance(v, list | dict) for v in value.values())


def _lists_entities(values: Sequence[tuple[Any, str]], must_occur: bool) -> bool:
    """Say whether values, each with its text, list entities, of which most may have to be in it."""
    n_listed = n_found = 0
    for value, text in values[:100]:
        if reading := read_response(value, text):
            folded = fold(text)
            n_listed += len(reading.marks)
            n_found += sum(fold(mark.quote or "") in folded for mark in reading.marks)
    return n_listed > 0 and (2 * n_found >= n_listed or not must_occur)
