"""One vote, unpacked, and the packing of what votes hold beside their spans."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from seqcrowd.data.arrays import Array
from seqcrowd.data.details import EMPTY, Attribute, Details, Labelled, Relation, Value
from seqcrowd.data.tuples import KeywordFields
from seqcrowd.errors import InputError

VOTE_INFO = np.dtype(
    [("time", "f8"), ("duration", "f8"), ("is_expert", "?"), ("listed", "i4"), ("unplaced", "i4")]
)
NO_INFO = np.array((np.nan, np.nan, False, 0, 0), VOTE_INFO)


class _Vote(NamedTuple):
    document: int
    annotator: str
    spans: Sequence[Labelled]
    gaps: Sequence[tuple[int, int]] = ()


class Vote(KeywordFields, _Vote):
    """One annotator's reading of one document, in token positions.

    It unpacks as ``document, annotator, spans, gaps``. The other fields are keywords. Two
    votes that say the same are equal, whatever their times, durations and counts of strings.

    Attributes
    ----------
    document : int
        The document's row.
    annotator : str
    spans : sequence of (start, end, label)
        No spans means "read it, found nothing".
    gaps : sequence of (start, end)
        The stretches that the vote leaves open.
    relations : sequence of (head, tail, label)
        `head` and `tail` are among `spans`.
    attributes : sequence of (span, name, value)
    classes : mapping of str to a value or a list of values
    time, duration : float or None
        When the vote was given, in seconds since 1970, and how many seconds it took.
    is_expert : bool
        Whether it is a known answer.
    listed, unplaced : int
        How many strings it gave without offsets, and how many of them are not in the text.

    Examples
    --------
    >>> mira, acme = (0, 1, "PER"), (3, 4, "ORG")
    >>> Vote(0, "anna", [mira, acme], relations=[(mira, acme, "works_for")]).relations
    [((0, 1, 'PER'), (3, 4, 'ORG'), 'works_for')]
    """

    relations: Sequence[tuple[Labelled, Labelled, str]] = ()
    attributes: Sequence[tuple[Labelled, str, Value]] = ()
    classes: Mapping[str, Value] = EMPTY
    time: float | None = None
    duration: float | None = None
    is_expert: bool = False
    listed: int = 0
    unplaced: int = 0

    def _compared(self) -> dict[str, Any]:
        how_given = ("time", "duration", "listed", "unplaced")
        return {name: value for name, value in vars(self).items() if name not in how_given}

    @property
    def details(self) -> Details:
        """Its relations, attributes and classes."""
        relations = [Relation(*row) for row in self.relations]
        return Details(relations, [Attribute(*row) for row in self.attributes], dict(self.classes))


def pack_info(votes: Sequence[Vote]) -> Array | None:
    """Return a row of `VOTE_INFO` for each vote, or None if no vote has any of its fields."""
    rows = [
        (vote.time, vote.duration, vote.is_expert, vote.listed, vote.unplaced) for vote in votes
    ]
    if rows.count((None, None, False, 0, 0)) == len(rows):
        return None
    return np.array(rows, VOTE_INFO)


def unpack_info(row: tuple[float, float, bool, int, int]) -> dict[str, Any]:
    """Return a row of `VOTE_INFO` as keywords of `Vote`."""
    fields = zip(VOTE_INFO.names or (), row, strict=True)
    return {name: value for name, value in fields if not isnan(value)}


def pack_details(vote: Vote) -> Details | None:
    """Return a vote's details without repeats, or None if it has none."""
    if not (vote.relations or vote.attributes or vote.classes):
        return None
    given = vote.details
    details = given.moved({span: (int(span[0]), int(span[1]), span[2]) for span in vote.spans})
    if details != given:
        raise InputError(
            f"A relation or an attribute by {vote.annotator!r} is on none of its spans"
        )
    return details._replace(relations=list(dict.fromkeys(details.relations)))
