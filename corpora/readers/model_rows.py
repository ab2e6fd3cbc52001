"""Translate rows that hold a model's output into the shape of our own JSONL."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.importing.rows import Row, Rows, others, rows_of
from seqcrowd.corpora.importing.sample import items_have
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.answer_layout import RESPONSE_FIELDS, AnswerLayout, Style
from seqcrowd.corpora.readers.entities import is_strings
from seqcrowd.corpora.readers.markup import parse_markup
from seqcrowd.corpora.readers.responses import UNREADABLE, Reading, read_response

_OUR_FIELDS = frozenset({"id", "annotator", "text", "tokens", "offsets", "tags", "spans", "covers"})
_LOOK_AHEAD = 1000


class ModelRows:
    """One file's rows. At one that is not in our shape, it learns from those that follow."""

    def __init__(self, context: Context, rows: Rows = ()) -> None:
        self.context = context
        self.layout = AnswerLayout(context)
        self._rest = iter(rows)
        self._ahead: deque[tuple[Place, Row]] = deque()
        self._has_our_votes = False  # Beside these, a row that names no source is only a text.
        self._model_is_source: bool | None = None

    def __iter__(self) -> Iterator[tuple[Place, Row]]:
        """Yield the rows, including those that `translate` has looked ahead at."""
        for placed_row in self._rest:
            yield placed_row
            while self._ahead:
                yield self._ahead.popleft()

    def learn(self, rows: Sequence[Row]) -> None:
        """Infer the `layout` from some rows."""
        if self._model_is_source is None and any("model" in row for row in rows):
            self._model_is_source = _model_is_source(rows, self.context)
        self._has_our_votes |= any(row.get("annotator") and self._is_ours(row) for row in rows)
        by_source: dict[object, list[tuple[Row, str]]] = defaultdict(list)
        for row in rows:
            if self._is_ours(row) or (_source(row) is None and self._has_our_votes):
                continue
            if (text := self._text(row)) is not None:
                by_source[_source(row)].append((_flattened(row), text))
        for source, pairs in by_source.items():
            self.layout.learn(source, [row for row, _ in pairs], [text for _, text in pairs])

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
        if self._model_is_source or self.layout.has_entities:
            return others(row, ["model"]) | {"annotator": row["model"]}, None
        return row, None

    def is_rewritten(self, row: Row) -> bool:
        """Say whether a row's text is a model's marked copy, of which no original is known."""
        if not self.layout.styles or self._is_ours(row):
            return False
        return self._style(row) == "inline" and _id(row) not in self._texts

    def _translate_answer(self, row: Row, place: Place) -> tuple[Row, Reading | None]:
        if is_doc_json(row):
            self.context.summary.add(Event.NOT_A_SPAN, place, len(row.get("cats") or ()))
            row = _flattened(row)
        text, style = self._text(row), self._style(row)
        if text is None or style is None or self._is_faulty_vote(row, text):
            return row, None

        used = ["model", "error", "tags", *self.layout.fields(row)]
        if style == "inline":
            text, reading = self._read_inline(text, self._texts.get(_id(row)))
        elif style == "label":
            lists = self.layout.lists_by_label(row)
            reading = read_response([{"label": k, "strings": v} for k, v in lists.items()], text)
            if not lists and not row.keys().isdisjoint(RESPONSE_FIELDS):
                reading = None  # The script could not parse the response, and saved it.
            used += lists
        else:
            reading = read_response(self.layout.answer(row, place), text)
        if reading is None or (row.get("error") and not reading.marks):
            self.context.summary.add(UNREADABLE, place)
            reading = None

        ours = others(row, used)
        ours |= {"annotator": _source(row), "spans": [], "skipped": reading is None}
        text_field = self.context.settings.text_field
        ours[text_field if text_field in row else "text"] = text
        if "custom_id" in row:
            ours["id"] = ours.pop("custom_id")
        return ours, reading

    @staticmethod
    def _read_inline(marked: str, original: str | None) -> tuple[str, Reading | None]:
        """Return the document's text, and what a marked copy says of it."""
        if original is not None:
            return original, read_response(marked, original)
        markup = parse_markup(marked)
        return markup.text, Reading(markup.marks) if markup.is_balanced else None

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
        if self.layout.has_entities or self.layout.fields(row) != ["spans"]:
            return False
        return not isinstance(row["spans"], str) and read_response(row["spans"], text) is None

    def _style(self, row: Row) -> Style | None:
        """Return how a row's source answers. If it has not shown that, as all others do."""
        source, styles = _source(row), self.layout.styles
        if source is None and self._has_our_votes:
            return None
        if self.layout.fields(row):
            return "field"
        if source not in styles and len(set(styles.values())) == 1 and not self._has_our_votes:
            return next(iter(styles.values()))
        return styles.get(source)

    def _text(self, row: Row) -> str | None:
        text = row.get(self.context.settings.text_field or "text", row.get("text"))
        if text is None and "entities" in row and is_strings(row.get("tokens")):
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
