"""Columns of tags, one per annotator, as CoNLL and MACE files have them."""

import re
from collections.abc import Sequence

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.records import Answer, Place
from seqcrowd.corpora.importing.tagging import NO_VOTE, is_tag
from seqcrowd.corpora.tables.delimited import name_key
from seqcrowd.data.spans import tags_to_spans
from seqcrowd.errors import InputError, option

_GENERIC = re.compile(
    "((ner|ne|bio|iob2?|entity|tag|label|annotation|pred|prediction|predicted|gold|true|truth"
    "|reference|expected|target|y)s?)+"
)


def column_names(
    width: int, stated: Sequence[str], place: Place, context: Context
) -> Sequence[str | None]:
    """Name the columns as the user does, or the file; else by number, or a lone one not at all."""
    names = context.settings.columns or stated
    if context.settings.columns and width == 1 < len(names):
        names = stated  # The setting is meant for another file of the input.
    if not names:
        return [None] if width == 1 else [str(number + 1) for number in range(width)]
    if len(set(names)) != width or len(names) != width:
        raise place.error(
            f"There are {width} columns of tags, but {len(set(names))} different names for them",
            f"List one name for each with {option('columns')}",
        )
    return [None] if width == 1 and is_generic(names[0]) else names


def is_generic(name: str) -> bool:
    """Say whether a column's name says what it holds, as "ner_tag" does, and not whose it is."""
    return _GENERIC.fullmatch(name_key(name)) is not None


def column_answers(
    columns: Sequence[Sequence[str]],
    names: Sequence[str | None],
    lines: Sequence[int],
    place: Place,
) -> list[Answer]:
    """Return an answer for each column that holds a tag. A blank cell, like ``?``, is no vote."""
    answers = []
    for name, column in zip(names, columns, strict=True):
        used = set(column)
        if used <= {NO_VOTE, ""}:
            continue
        if not all(map(is_tag, used)):
            column = [
                checked_tag(tag, Place(place.path, n)) for tag, n in zip(column, lines, strict=True)
            ]
        answers.append(Answer(name, place, tags=column))
    return answers


def checked_tag(cell: str, place: Place) -> str:
    """Return a cell as a tag, or refuse it at its own line."""
    tag = cell.strip() or NO_VOTE
    try:
        tags_to_spans([] if tag == NO_VOTE else [tag])
    except InputError as error:
        raise place.locate(error) from None
    return tag
