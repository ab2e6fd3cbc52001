"""Find the header and the columns of a file with a token a line, and return its rows of data."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice, pairwise

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.importing.rows import parse_json
from seqcrowd.corpora.importing.summary import Note, Weight
from seqcrowd.corpora.importing.tagging import is_tag
from seqcrowd.corpora.readers.conll_lines import Sentence, blocks, sentences
from seqcrowd.corpora.tables.cells import NOTES
from seqcrowd.corpora.tables.delimited import REPEATED_HEADER, TITLE, TOTAL, is_total, name_key

_SENTENCES_SEEN = 200
_TITLE_LINES = 10
_TOKEN_NAMES = ("token", "tokens", "word", "words", "form", "surfaceform", "text")
_GROUP_NAME = re.compile(r"(sentence|sent|doc|document)(id|no|nr|num|number|idx|index)?|textid")
_ANNOTATOR_NAME = re.compile(r"(annotator|worker|rater|coder|user)(id|name)?")
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "NC", "VC", "PC"}
_MISTYPED_TAG = re.compile(r"[O0_-]\Z|[BIESLU][-_]", re.IGNORECASE)
_GUESSED_HEADER = Note(Weight.NOTE, "line", "without tags taken as the header")


@dataclass(frozen=True)
class Layout:
    """What the columns of a file hold, by their index.

    Attributes
    ----------
    width : int
        How many cells every row must have.
    tags : list of int
    names : list of str
        What the header or a comment calls the columns of tags; empty if nothing does.
    groups : list of int
        The columns that name a token's document or sentence.
    annotator : int or None
        The column that says whose tag a row holds.
    """

    header: list[str]
    width: int
    token: int
    tags: list[int]
    names: list[str]
    groups: list[int]
    annotator: int | None

    @property
    def unused(self) -> list[int]:
        """The columns that are not read. Without a header, the tokens' numbers do not count."""
        used = {self.token, *self.tags, *self.groups, self.annotator}
        return [i for i in range(0 if self.header else self.token, self.width) if i not in used]


def laid_out(file: File) -> tuple[Layout | None, Iterator[Sentence]]:
    """Return the layout, or None for a file without rows, and the sentences of data."""
    rest = sentences(file)
    head = list(islice(rest, _SENTENCES_SEEN))
    stated = head[0].comments.get("annotators") if head else None
    header = _take_header(head, file)
    if not head:
        return None, iter(())
    layout = _find_layout(head, header, file)
    if not layout.names:
        layout = replace(layout, names=_stated_names(stated, file))
    parts: Iterator[Sentence]
    parts = (_checked(s, layout, file) for s in _data(chain(head, rest), header, file))
    if any(name_key(header[i]).startswith("sent") for i in layout.groups):
        parts = blocks(parts)  # Empty rows then divide nothing.
    if layout.groups or layout.annotator is not None:
        return layout, (part for sentence in parts for part in _regrouped(sentence, layout, file))
    return layout, parts


def _take_header(head: list[Sentence], file: File) -> list[str]:
    """Remove any title and header from the first sentences, and return the header.

    Both stand above the first tag. The header has a name such as "token", or else is the last of
    those rows and names every column of tags. Without a header, a title needs a blank line below.
    """
    rows = ((s, line, row) for s in head for line, row in zip(s.lines, s.rows, strict=True))
    top = list(islice(rows, _TITLE_LINES))
    n_untagged = next((i for i, (*_, row) in enumerate(top) if any(map(is_tag, row))), len(top))
    header: list[str] = []
    n_taken = 0
    if named := [i for i, (*_, row) in enumerate(top[:n_untagged]) if _names_tokens(row)]:
        header, n_taken = top[named[-1]][2], named[-1] + 1
    elif 0 < n_untagged < len(top):
        (sentence, line, row), (following, _, tagged) = top[n_untagged - 1 : n_untagged + 1]
        if following is not sentence and _is_title(row, tagged):
            n_taken = n_untagged
        elif _names_tags(row, tagged, head):
            header, n_taken = row, n_untagged
            file.note(_GUESSED_HEADER, Place(file.name, line))
    for _, line, row in top[:n_taken]:
        if row is not header:
            file.note(TITLE, Place(file.name, line))
        del head[0].rows[0], head[0].lines[0]
        if not head[0].rows:
            del head[0]
    return header


def _names_tokens(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(name_key(cell) in _TOKEN_NAMES for cell in row)


def _is_title(row: list[str], tagged: list[str]) -> bool:
    return len(row) != len(tagged) or " " in row[0]


def _names_tags(row: list[str], tagged: list[str], head: list[Sentence]) -> bool:
    """Say whether a row has a name, and no mistyped tag, above each tag of the row `tagged`."""
    labels = {cell[2:] for s in head for cells in s.rows for cell in cells if is_tag(cell)}
    names = [name for name, cell in zip(row, tagged, strict=False) if is_tag(cell)]
    if len(names) < sum(map(is_tag, tagged)):
        return False
    return all(name and name not in labels and not _MISTYPED_TAG.match(name) for name in names)


def _stated_names(stated: str | None, file: File) -> list[str]:
    if stated and stated.startswith("["):
        return [str(name) for name in parse_json(stated, Place(file.name, 1))]
    return re.findall(r"[^\s,]+", stated or "")


def _find_layout(head: list[Sentence], header: list[str], file: File) -> Layout:
    """Give each column its role, by the header and by the cells of the first sentences."""
    rows = [row for sentence in head for row in sentence.rows]
    keys = [name_key(name) for name in header]
    width = len(rows[0])
    while width > 2 and not any(header[width - 1 : width] + _filled(rows, width - 1)):
        width -= 1
    if width < 2:
        raise Place(file.name, head[0].lines[0]).error(
            "This line has a token but no tag",
            "Separate tags from tokens by tabs or spaces, and put a blank line below any title",
        )
    table = [_filled(rows, i) for i in range(width)]
    token = next((keys.index(name) for name in _TOKEN_NAMES if name in keys[:width]), None)
    if token is None:
        is_index = all(s.rows[0][0] in ("", "0", "1") for s in head)
        is_index &= all(map(str.isdigit, table[0][:-1]))  # The last may be a total.
        token = int(is_index and width > 2 and not _is_tagged(table[1]))
    tags = _tag_columns(table, token, keys)
    others = [(i, key) for i, key in enumerate(keys[:width]) if i != token and i not in tags]
    groups = [i for i, key in others if _GROUP_NAME.fullmatch(key) or _is_run(key, table[i])]
    annotator = next((i for i, key in others if _ANNOTATOR_NAME.fullmatch(key)), None)
    names = [header[i] for i in tags if i < len(header) and header[i].strip()]
    return Layout(header, width, token, tags, names, groups, annotator)


def _filled(rows: list[list[str]], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column].strip()]


def _is_tagged(cells: list[str]) -> bool:
    return 2 * sum(map(is_tag, cells)) >= len(cells)


def _tag_columns(table: list[list[str]], token: int, keys: list[str]) -> list[int]:
    """Return the columns of tags, but not chunks after parts of speech.

    Below a header they may stand anywhere. Otherwise they are those that end the rows.
    """
    named = [i for i, key in enumerate(keys[: len(table)]) if table[i] or key not in NOTES]
    tags = [i for i in named if i != token and _is_tagged(table[i])]
    if not any(table[i] for i in tags):
        first = len(table) - 1
        while first > token + 1 and _is_tagged(table[first - 1]):
            first -= 1
        tags = list(range(first, len(table)))
    is_chunked = not _CHUNKS.isdisjoint(tag[2:] for tag in table[tags[0]])
    return tags[1:] if is_chunked and tags[0] > token + 1 and len(tags) > 1 else tags


def _is_run(key: str, cells: list[str]) -> bool:
    """Say whether a column "id" names sentences, rather than tokens."""
    return key == "id" and 2 * sum(a == b for a, b in pairwise(cells)) >= len(cells) > 0


def _data(parts: Iterator[Sentence], header: list[str], file: File) -> Iterator[Sentence]:
    """Leave out repeats of the header, and a last row of totals."""
    for sentence, following in pairwise(chain(parts, [None])):
        assert sentence is not None
        if following is None and is_total([*sentence.rows[-1], "", ""]):
            sentence.rows.pop()
            file.note(TOTAL, Place(file.name, sentence.lines.pop()))
        while header and header in sentence.rows:
            del sentence.rows[i := sentence.rows.index(header)]
            file.note(REPEATED_HEADER, Place(file.name, sentence.lines.pop(i)))
        if sentence.rows:
            yield sentence


def _checked(sentence: Sentence, layout: Layout, file: File) -> Sentence:
    width = layout.width
    for line, row in zip(sentence.lines, sentence.rows, strict=True):
        if len(row) != width and (len(row) < width or any(map(str.strip, row[width:]))):
            raise Place(file.name, line).error(
                f"The first line has {width} columns, but this one has {len(row)}",
                "Give each token one tag per annotator, and ? for no vote",
            )
    return sentence


def _regrouped(sentence: Sentence, layout: Layout, file: File) -> Iterator[Sentence]:
    """Split rows where their sentence's name changes, and then by their annotator."""
    named = zip(
        _filled_down(sentence.rows, layout.groups), sentence.lines, sentence.rows, strict=True
    )
    for name, group in groupby(named, lambda entry: entry[0]):
        parts: dict[str | None, Sentence] = {}
        for _, line, row in group:
            annotator = None if layout.annotator is None else row[layout.annotator].strip()
            if annotator == "":
                raise Place(file.name, line).error("This row names no annotator", "Fill it in")
            if annotator not in parts:
                parts[annotator] = Sentence(sentence.block, name=name, annotator=annotator)
            parts[annotator].lines.append(line)
            parts[annotator].rows.append(row)
        yield from parts.values()


def _filled_down(rows: Iterable[list[str]], columns: Sequence[int]) -> Iterator[str | None]:
    """Yield each row's cells in `columns` as one name. An empty cell repeats the one above."""
    cells = [""] * len(columns)
    for row in rows:
        cells = [row[i].strip() or above for i, above in zip(columns, cells, strict=True)]
        yield unicodedata.normalize("NFKC", ":".join(cells)) or None
