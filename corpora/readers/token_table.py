"""The tokens behind formats that hold only tags: a table of them, or one token a line."""

import re
from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.rows import Row, Rows, is_arrow, is_json, parsed, rows_of, typed
from seqcrowd.corpora.importing.tokenising import spaced
from seqcrowd.corpora.readers.conll_lines import sentences
from seqcrowd.corpora.tables.delimited import first_rows, name_key
from seqcrowd.errors import InputError

_COLUMNS = ("task", "token", "doc", "position", "start", "worker", "performer", "label")


class _Token(Struct):
    task: str | int
    token: str
    doc: str | int | None = None
    position: int | None = None
    start: int | None = None


class Tokens(NamedTuple):
    """A document without answers, and the task that each of its tokens is."""

    record: Record
    tasks: list[str]


def task_rows(file: File) -> Rows:
    """Return the rows of a table of tokens or of their labels, with names in lower case."""
    rows = rows_of(file, _COLUMNS)
    return ((place, {key.lower(): value for key, value in row.items()}) for place, row in rows)


def read_tokens(file: File) -> list[Tokens]:
    """Read a table with the columns ``task`` and ``token``, or else a token a line."""
    is_table = is_arrow(file) or is_json(file)
    if is_table or any({"task", "token"} <= set(map(name_key, row)) for row in first_rows(file)):
        return tokens_of(task_rows(file))
    return [
        Tokens(
            Record(file.place, [], None, [row[0] for row in s.rows], id=i, id_kind="position"), []
        )
        for i, s in enumerate(sentences(file))
    ]


def tokens_of(rows: Rows) -> list[Tokens]:
    """Group tasks by ``doc`` and order them by ``position``, or by a name such as ``doc:3``."""
    documents: dict[str | int, dict[str, _Token]] = defaultdict(dict)
    places: dict[str | int, Place] = {}
    for place, token in parsed(rows, _parse):
        name = "" if token.doc is None else token.doc
        documents[name][str(token.task).strip()] = token
        places.setdefault(name, place)
    return [_document(name, tokens, places[name]) for name, tokens in documents.items()]


def _parse(row: Row, place: Place) -> tuple[Place, _Token]:
    token = typed(row, _Token)
    if token.doc is None or token.position is None:
        if not (match := re.fullmatch(r"(.+)[:_#/-]([0-9]{1,9})", str(token.task).strip())):
            raise InputError(
                f"Nothing says where the task {token.task!r} stands in a document",
                "Add the columns doc and position, or name tasks DOCUMENT:POSITION",
            )
        token.doc, token.position = match[1], int(match[2])
    return place, token


def _document(name: str | int, by_task: dict[str, _Token], place: Place) -> Tokens:
    tasks = sorted(by_task, key=lambda task: by_task[task].position or 0)
    words = [by_task[task].token for task in tasks]
    record = Record(place, [], None, words, id=name)
    starts = [start for task in tasks if (start := by_task[task].start) is not None]
    if len(starts) == len(words):
        ends = [0, *(start + len(word) for start, word in zip(starts, words, strict=True))]
        gaps = [start - end for start, end in zip(starts, ends, strict=False)]
        record.text, record.starts = spaced(words, gaps, place), starts
    return Tokens(record, tasks)
