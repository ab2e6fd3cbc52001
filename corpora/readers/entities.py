"""Entities in the JSON shapes that models give them, with or without offsets."""

from collections.abc import Sequence
from typing import Any

from seqcrowd.corpora.importing.placing import lacks_offsets, unplaced
from seqcrowd.corpora.importing.records import Mark
from seqcrowd.corpora.importing.rows import Row
from seqcrowd.corpora.importing.searching import TextSearch
from seqcrowd.corpora.importing.tagging import is_tag

ENTITY_FIELDS = ("spans", "entities", "ents")
# The label of strings that are listed without one.
STAND_IN = "ENTITY"

# The names that an entity's fields go by, in order of preference. "entity" may be either.
_LABEL_KEYS = ["entity_group", "label", "type", "entity_type", "entity_label", "category", "class"]
_LABEL_KEYS += ["tag", "extraction_class", "entity"]
_TEXT_KEYS = ["text", "word", "span", "mention", "quote", "entity_text", "extraction_text"]
_TEXT_KEYS += ["entity", "name", "entity_name", "value", "string", "term", "phrase", "token"]
_OFFSET_KEYS = (
    ("start", "end"),
    ("begin", "end"),
    ("start_char", "end_char"),
    ("start_index", "end_index"),
    ("start_offset", "end_offset"),
    ("start_pos", "end_pos"),
)


class UnreadableError(ValueError):
    """A model's answer is in no shape that we know, and so is not a vote."""


def entity_marks(value: Any, text: str) -> list[Mark]:
    """Return the marks that a JSON value lists on a text.

    The value is a list of objects, pairs or strings, or an object with such a list for each label.
    Words that are listed with tags such as ``B-PER`` are joined into spans.
    """
    marks = _marks(value, TextSearch(text), STAND_IN)
    if marks and all(is_tag(mark.label) for mark in marks):
        return join_tagged(marks, text)
    return marks


def join_tagged(pieces: Sequence[Mark], text: str) -> list[Mark]:
    """Join pieces of a text into spans. A piece that continues a word follows that word's start.

    A piece's label is a tag such as ``I-PER``, or a plain label, which opens a span.
    """
    search = TextSearch(text)
    spans: list[Mark] = []
    for piece in pieces:
        prefix, label = ("B", piece.label)
        if is_tag(piece.label) and piece.label != "O":
            prefix, label = piece.label[0], piece.label[2:]
        last = spans[-1] if spans else Mark(-1, -1, "O")
        continues = prefix in "IEL" and label == last.label
        if lacks_offsets(piece):
            word = piece.quote or ""
            if spans and (continues or word.startswith("##")):
                last.quote = f"{last.quote} {word}".replace(" ##", "")
            else:
                spans.append(unplaced(word, label))
            continue
        between = text[last.end : piece.start]
        in_word = not any(map(search.is_edge, range(last.end, piece.start + 1)))
        if spans and last.end <= piece.start and (in_word or (continues and not between.strip())):
            last.end = piece.end
        else:
            spans.append(Mark(piece.start, piece.end, label))
    return [span for span in spans if span.label != "O"]


def _marks(value: Any, search: TextSearch, label: str) -> list[Mark]:
    if isinstance(value, dict):
        return _object(value, search, label)
    if not isinstance(value, list):
        raise UnreadableError
    marks = []
    for item in value:
        if isinstance(item, dict):
            marks += _object(item, search, label)
        elif isinstance(item, list):
            marks += _tuple(item, search, label)
        elif not _is_text(item):
            raise UnreadableError
        elif str(item).strip():
            marks.append(unplaced(str(item), label))
    return marks


def _object(value: Row, search: TextSearch, label: str) -> list[Mark]:
    """Read one entity, one label with its strings, or a mapping between labels and strings."""
    fields = {str(key).lower(): item for key, item in value.items() if item is not None}
    label_key = next((key for key in _LABEL_KEYS if key in fields), None)
    lists = {key: item for key, item in fields.items() if isinstance(item, list)}
    if label_key in lists and any(key in lists for key in ("start", "text", "word")):
        if len(set(map(len, lists.values()))) > 1:
            raise UnreadableError
        rows = [dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=True)]
        return _marks(rows, search, label)

    has_label = label_key is not None and _is_text(fields[label_key])
    if has_label:
        label = str(fields.pop(str(label_key)))
    quote = next((str(fields[key]) for key in _TEXT_KEYS if _is_text(fields.get(key))), None)
    offsets = _offsets(fields)
    if (has_label or label != STAND_IN) and (quote is not None or offsets):
        if offsets:
            return [Mark(*offsets, label, quote)]
        return _marks([quote], search, label)
    if has_label and len(lists) == 1:
        return _marks(next(iter(lists.values())), search, label)
    for key in ENTITY_FIELDS:
        if key in fields:
            return _marks(fields[key], search, label)
    if has_label or quote is not None or offsets:
        raise UnreadableError
    return _mapping(value, search)


def _offsets(fields: Row) -> tuple[int, int] | None:
    for keys in _OFFSET_KEYS:
        try:
            start, end = (int(fields[key]) for key in keys)
        except (KeyError, TypeError, ValueError, OverflowError):
            continue
        return start, end
    return None


def _mapping(value: Row, search: TextSearch) -> list[Mark]:
    """Read ``{label: [strings]}``, ``{label: string}`` or ``{string: label}``."""
    lists = {str(key): item for key, item in value.items() if isinstance(item, list)}
    pairs = [(str(key), item) for key, item in value.items() if isinstance(item, str)]
    keys_found = sum(bool(search.loose(key)) for key, _ in pairs)
    values_found = sum(bool(search.loose(item)) for _, item in pairs)
    if not lists and keys_found > values_found:
        return [unplaced(quote, label) for quote, label in pairs]
    if value and not lists and not values_found:
        raise UnreadableError
    marks = [mark for label, items in lists.items() for mark in _marks(items, search, label)]
    # Beside the labels there may be remarks, such as "reasoning", or a copy of the text.
    for label, quote in pairs:
        if quote != search.text and (label.isupper() or search.loose(quote)):
            marks += _marks([quote], search, label)
    return marks


def _tuple(items: list[Any], search: TextSearch, label: str) -> list[Mark]:
    """Read a string, a label and offsets, or some of them, in any order. A score is ignored."""
    if not items or all(isinstance(item, dict) for item in items):
        return _marks(items, search, label)  # The output for a batch of one text.
    numbers = [item for item in items if type(item) is int]
    words = [item for item in items if isinstance(item, str)]
    if len(words) == 2:
        quote, label = words
        if not search.loose(quote) and search.exact(label):
            quote, label = label, quote
        if len(numbers) == 2:
            return [Mark(numbers[0], numbers[1], label, quote)]
        return _marks([quote], search, label)
    if len(words) == 1 and len(numbers) == 2:
        return [Mark(numbers[0], numbers[1], words[0])]
    raise UnreadableError


def is_strings(value: Any) -> bool:
    """Say whether a value is a list of strings."""
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_text(value: Any) -> bool:
    return type(value) in (str, int, float)
