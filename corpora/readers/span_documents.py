"""Group the rows of a span table by document, and find each document's text."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.importing.rows import is_arrow, is_json, rows_of
from seqcrowd.corpora.importing.sources import opened
from seqcrowd.corpora.importing.summary import Note, Weight
from seqcrowd.corpora.readers.span_columns import ALL_NAMES, Cells, is_span_header, named
from seqcrowd.corpora.tables.values import cell_text
from seqcrowd.corpora.tables.writing import unescape_formula
from seqcrowd.errors import InputError, option

Line = tuple[Place, Cells]

_ROW_NUMBERS = Note(
    Weight.REPAIR, "column", "of ids passed over, as it differs on every row; texts were matched"
)


class Document(NamedTuple):
    """A document's id, which is empty if it has none, and its text."""

    id: str
    text: str


def text_rows(file: File) -> list[Line]:
    """Return a table's rows with every cell as text, so that all kinds of table read alike."""
    is_csv = not (file.table or file.is_sheet or is_arrow(file) or is_json(file))
    read = unescape_formula if is_csv else cell_text
    return [
        (place, {str(column): read(cell) for column, cell in row.items()})
        for place, row in rows_of(file, ALL_NAMES)
    ]


def by_document(lines: Sequence[Line], context: Context) -> dict[Document, list[Line]]:
    """Group rows, whose cells are keyed by role. An id or a text need be given only once."""
    if _ids_number_rows(lines):
        context.summary.add(_ROW_NUMBERS, Place(lines[0][0].path))
        lines = [(place, row | {"id": ""}) for place, row in lines]
    given = [Document(row.get("id", "").strip(), row.get("text", "")) for _, row in lines]
    texts = {name: text for name, text in reversed(given) if name and text.strip()}
    if any(name and name not in texts for name, _ in given):
        texts = _separate_texts(context) | texts
    ids: dict[str, set[str]] = defaultdict(set)
    for name, text in given:
        if name:
            ids[text].add(name)

    documents: dict[Document, list[Line]] = defaultdict(list)
    for (name, text), (place, row) in zip(given, lines, strict=True):
        if text.strip() and not name and len(ids[text]) == 1:
            (name,) = ids[text]
        if name in texts and text.rstrip() not in ("", texts[name].rstrip()):
            raise place.error(
                f"The id {name!r} has another text here than on an earlier row",
                "Give each text an id of its own, or remove the column of ids",
            )
        text = texts.get(name, text)
        if not text and ("text" not in row or _marks_a_span(row)):
            raise _no_text(name, place)
        documents[Document(name, text)].append((place, row))
    return documents


def _marks_a_span(row: Cells) -> bool:
    return any(row.get(role, "").strip() for role in ("start", "end", "quote", "label"))


def _ids_number_rows(lines: Sequence[Line]) -> bool:
    """Say whether no id occurs twice, though one text has rows that differ."""
    ids = {row.get("id", "").strip() for _, row in lines}
    if "" in ids or len(ids) < len(lines):
        return False
    roles = ("text", "annotator", "start", "quote")
    distinct = {tuple(row.get(role) for role in roles) for _, row in lines if row.get("text")}
    return len({cells[0] for cells in distinct}) < len(distinct)


def _separate_texts(context: Context) -> dict[str, str]:
    """Return the texts that the user names: tables of id and text, or a .txt file for each id."""
    texts: dict[str, str] = {}
    if context.settings.texts is None:
        return texts
    with opened([context.settings.texts], context.settings.encoding) as files:
        for file in files:
            if file.suffix == ".txt":
                texts[file.path.name] = texts[file.path.stem] = file.text()
            elif file.named or file.suffix in (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"):
                texts |= _texts_of_table(file)
            file.report(context.summary)
    return texts


def _texts_of_table(file: File) -> dict[str, str]:
    rows = [row for _, row in text_rows(file)]
    header = list(rows[0]) if rows else []
    texts = named("text", header)[:1]
    ids = [column for column in named("id", header) if column not in texts]
    if texts and ids and (file.named or not is_span_header(header)):
        return {row.get(ids[0], "").strip(): row.get(texts[0], "") for row in rows}
    if file.named:
        raise file.place.error("These texts need the columns id and text", "Rename the columns")
    return {}


def _no_text(name: str, place: Place) -> InputError:
    if not name:
        return place.error(
            "This row has neither an id nor the text of its document",
            "Fill in one of them on every row",
        )
    return place.error(
        f"There is no text for the document {name!r}",
        "Put the whole text in a column 'text', or name a table of id and text, or a folder of "
        f".txt files, with {option('texts')}",
    )
