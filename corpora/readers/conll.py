"""CoNLL: a token a line, with a column of tags per annotator or a file per annotator."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import NamedTuple

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.rows import parse_json
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.importing.tagging import is_tag
from seqcrowd.corpora.readers.columns import column_answers, column_names
from seqcrowd.data.documents import DocumentId

_SENTENCES_SEEN = 200
_COMMENT = re.compile(r"#\s+([\w ]+?) = (.*)")
_HEADERS = ("token", "tokens", "word", "words", "form", "text")
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "NC", "VC", "PC"}


@dataclass
class Sentence:
    """The rows between two blank lines, with the comments before them."""

    block: int = 0
    lines: list[int] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)


class _Columns(NamedTuple):
    width: int
    token: int
    tags: list[int]


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per sentence, or per ``-DOCSTART-`` block if whole documents are asked for."""
    for file in files:
        yield from _read_file(file, context)


def sentences(file: File) -> Iterator[Sentence]:
    """Yield a file's sentences. `block` counts the ``-DOCSTART-`` lines before each."""
    current = Sentence()
    for number, line in enumerate(chain(file.lines(), [""]), 1):
        line = line.rstrip("\r\n")
        opens_block = line.startswith("-DOCSTART-")
        if opens_block or not line.strip(" \t"):
            if current.rows:
                yield current
                current = Sentence(current.block)
            current.block += opens_block
        elif line[0] == "#" and not current.rows and (comment := _COMMENT.match(line)):
            current.comments[comment[1]] = comment[2].strip()
        elif not (line[:2] == "# " and not current.rows and not is_tag(line.split()[-1])):
            current.lines.append(number)
            current.rows.append(_cells(line))


def _cells(line: str) -> list[str]:
    """Split at tabs or, without any, at spaces; never at a no-break space."""
    if "\t" not in line:
        return list(filter(None, line.split(" ")))
    if " " not in line:
        return line.split("\t")
    token, *cells = (cell.strip(" ") or cell for cell in line.split("\t"))
    tags = " ".join(cells).split()
    return [token, *(tags if len(tags) > len(cells) and all(map(is_tag, tags)) else cells)]


def _read_file(file: File, context: Context) -> Iterator[Record]:
    rest = sentences(file)
    head = list(islice(rest, _SENTENCES_SEEN))
    stated = head[0].comments.get("annotators") if head else None
    header = _take_header(head)
    if not head:
        return
    columns = _find_columns(head, file, context)
    names = [header[i] for i in columns.tags if i < len(header)] or _stated_names(stated, file)
    annotators = column_names(len(columns.tags), names, file.place, context)

    parts = chain(head, rest)
    for number, sentence in enumerate(
        _blocks(parts) if context.settings.whole_documents else parts
    ):
        place = Place(file.name, sentence.lines[0])
        table = _table(sentence, columns.width, file)
        answers = column_answers(
            [table[i] for i in columns.tags], annotators, sentence.lines, place
        )
        record = Record(place, answers, sentence.comments.get("text"), table[columns.token])
        name = sentence.comments.get("id") or sentence.comments.get("sent_id")
        record.id, record.id_kind = (_id(name, place), "own") if name else (number, "position")
        if sentence.block and not context.settings.whole_documents:
            record.meta = {"doc_id": f"{file.path.stem}:{sentence.block}"}
        yield record


def _take_header(head: list[Sentence]) -> list[str]:
    """Remove and return a first row that names the columns."""
    first = head[0].rows[0] if head else [""]
    if first[0].lower() not in _HEADERS or any(map(is_tag, first)):
        return []
    del head[0].rows[0], head[0].lines[0]
    if not head[0].rows:
        del head[0]
    return first


def _stated_names(stated: str | None, file: File) -> list[str]:
    if stated and stated.startswith("["):
        return [str(name) for name in parse_json(stated, Place(file.name, 1))]
    return re.findall(r"[^\s,]+", stated or "")


def _id(text: str, place: Place) -> DocumentId:
    if re.fullmatch(r'".*"|0|-?[1-9][0-9]*', text):
        name: DocumentId = parse_json(text, place)
        return name
    return text


def _find_columns(head: list[Sentence], file: File, context: Context) -> _Columns:
    """Take the columns of tags that end the rows, but not chunks after parts of speech."""
    rows = [row for sentence in head for row in sentence.rows]
    width = len(rows[0])
    while width > 2 and not any(row[width - 1].strip() for row in rows if len(row) >= width):
        width -= 1
    if width < 2:
        raise Place(file.name, head[0].lines[0]).error(
            "This line has a token but no tag", "Separate tags from tokens by tabs or spaces"
        )
    table = [[row[i] for row in rows if i < len(row) and row[i].strip()] for i in range(width)]
    tagged = [2 * sum(map(is_tag, column)) >= len(column) for column in table]
    numbered = all(s.rows[0][0] in ("0", "1") for s in head) and all(map(str.isdigit, table[0]))
    token = int(numbered and width > 2 and not tagged[1])
    first = width - 1
    while first > token + 1 and tagged[first - 1]:
        first -= 1
    if token + 1 < first < width - 1 and _CHUNKS.intersection(tag[2:] for tag in table[first]):
        first += 1
    context.summary.add(Event.OTHER_COLUMN, file.place, first - token - 1)
    return _Columns(width, token, list(range(first, width)))


def _table(sentence: Sentence, width: int, file: File) -> list[tuple[str, ...]]:
    for line, row in zip(sentence.lines, sentence.rows, strict=True):
        if len(row) != width and (len(row) < width or any(map(str.strip, row[width:]))):
            raise Place(file.name, line).error(
                f"The first line has {width} columns, but this one has {len(row)}",
                "Give each token one tag per annotator, and ? for no vote",
            )
    return list(zip(*sentence.rows, strict=False))


def _blocks(parts: Iterator[Sentence]) -> Iterator[Sentence]:
    for block, group in groupby(parts, lambda sentence: sentence.block):
        whole = Sentence(block)
        for sentence in group:
            whole.lines += sentence.lines
            whole.rows += sentence.rows
        yield whole
