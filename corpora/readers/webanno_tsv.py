"""One file of WebAnno TSV 3: tokens with UTF-16 offsets, and a column per feature of a layer."""

import re
from bisect import bisect_left
from itertools import takewhile
from typing import NamedTuple

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.offsets import ruler
from seqcrowd.corpora.importing.records import Answer, Mark, Place, Record
from seqcrowd.corpora.importing.tokenising import spaced
from seqcrowd.errors import InputError

_ROW = re.compile(r"([0-9]+)-[0-9]+(\.[0-9]+)?\t([0-9]{1,10})-([0-9]{1,10})\t")
_ENTRY = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[([0-9]+)\])?")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r"}


class _Token(NamedTuple):
    sentence: str
    start: int
    end: int
    text: str


def read_columns(file: File) -> list[str]:
    """Return the columns of span layers, in order, each as ``Layer|feature``."""
    if not file.opening.startswith("#FORMAT=WebAnno TSV 3"):
        raise Place(file.name, 1).error("This is not WebAnno TSV 3", "Export as WebAnno TSV 3.x")
    columns = []
    for line in takewhile(lambda line: not _ROW.match(line), file.lines()):
        if line.startswith("#T_SP="):
            layer, *features = line.strip().removeprefix("#T_SP=").split("|")
            layer = layer.rpartition(".")[2]
            columns += [f"{layer}|{feature}" for feature in features if feature] or [layer]
    return columns


def read_tsv(file: File, column: str | None, source: File | None) -> Record:
    """Return a file's tokens, and its spans in `column`, on the text of `source` if that fits."""
    columns = read_columns(file)
    index = 3 + columns.index(column) if column is not None and column in columns else None
    # In a layer without features, being marked is the label.
    unlabelled = "" if column is None or "|" in column else column
    tokens: list[_Token] = []
    marks: dict[object, Mark] = {}
    for number, line in enumerate(file.lines(), 1):
        if line.isspace() or line.startswith("#"):
            continue
        cells = line.rstrip("\r\n").split("\t")
        if not (row := _ROW.match(line)) or len(cells) <= (index or 0):
            raise Place(file.name, number).error(
                "This row lacks a position, offsets, a token or a column that the header names",
                "Check that its cells are separated by tabs",
            )
        start, end = int(row[3]), int(row[4])
        if not row[2]:
            tokens.append(_Token(row[1], start, end, _unescaped(cells[2])))
        for i, (label, tie) in enumerate(_ENTRY.findall(cells[index].strip()) if index else ()):
            if label != "_":
                label = unlabelled if label == "*" else _unescaped(label)
                mark = marks.setdefault(tie or (number, i), Mark(start, end, label, line=number))
                mark.start, mark.end = min(mark.start, start), max(mark.end, end)

    text = _text(tokens, source, file.place)
    units = ruler(text, "utf16")
    for mark in marks.values():
        mark.start, mark.end = bisect_left(units, mark.start), bisect_left(units, mark.end)
    words = [token for token in tokens if token.text.strip()]
    starts = [bisect_left(units, token.start) for token in words]
    answer = Answer(None, file.place, list(marks.values()))
    return Record(file.place, [answer], text, [word.text for word in words], starts, unit=None)


def _unescaped(cell: str) -> str:
    return re.sub(r"\\(->|[\\\[\]|_;*tnr])", lambda m: _CONTROLS.get(m[1], m[1]), cell)


def _text(tokens: list[_Token], source: File | None, place: Place) -> str:
    """Return the original text if the tokens stand in it, and else rebuild it."""
    try:
        original = source.text() if source else ""
    except InputError:
        original = ""  # The source may be in any format, such as PDF.
    units = original.encode("utf-16-le")
    if all(units[2 * t.start : 2 * t.end] == t.text.encode("utf-16-le") for t in tokens):
        return original
    ends = [0, *(token.start + len(token.text.encode("utf-16-le")) // 2 for token in tokens)]
    gaps = [token.start - end for token, end in zip(tokens, ends, strict=False)]
    breaks = {i for i in range(1, len(tokens)) if tokens[i].sentence != tokens[i - 1].sentence}
    return spaced([token.text for token in tokens], gaps, place, breaks)
