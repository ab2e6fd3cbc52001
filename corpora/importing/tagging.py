"""Read rows of tags, in any scheme, as spans."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from seqcrowd.corpora.importing.records import Place
from seqcrowd.data.alignment import Labelled, Stretch, complement
from seqcrowd.data.spans import tags_to_spans

NO_VOTE = "?"

_TAG = re.compile(r"[O?]\Z|[BIESLU]-.")


class Tagging(NamedTuple):
    """What a row of tags says.

    Attributes
    ----------
    covers : list of (start, end) or None
        The tokens that have a tag, if not all do.
    strays : list of int
        The spans that open with a tag that should continue one.
    touching, free : bool
        Whether a span is opened properly right after one of its label, and anywhere else.
        IOB1 does only the former.
    """

    spans: Sequence[Labelled]
    covers: Sequence[Stretch] | None
    strays: Sequence[int]
    touching: bool
    free: bool


_NOTHING = Tagging((), None, (), False, False)


def is_tag(cell: object) -> bool:
    """Say whether something looks like a tag, or like the mark of no vote."""
    return isinstance(cell, str) and _TAG.match(cell) is not None


def name_of(number: Any, names: Sequence[str], place: Place) -> Any:
    """Return the name of a class number. A negative one, such as -100, stands for no class."""
    if type(number) is not int:
        return number
    if number >= len(names):
        raise place.error(f"The tag number {number} has no name; there are {len(names)} names")
    return names[number] if number >= 0 else None


def read_tags(tags: Sequence[str | None]) -> Tagging:
    """Read a row of tags, of which ``?`` and None leave a token open."""
    if tags.count("O") == len(tags):
        return _NOTHING
    # Most rows of a corpus of sentences recur, but long ones are not worth keeping.
    return (_remembered if len(tags) < 200 else _read)(tuple(tags))


def _read(given: tuple[str | None, ...]) -> Tagging:
    covers = None
    tags: Sequence[str] = given  # type: ignore[assignment]
    if not {None, NO_VOTE}.isdisjoint(given):
        left_open = [(i, i + 1) for i, tag in enumerate(given) if tag in (None, NO_VOTE)]
        covers = complement(left_open, len(given))
        tags = ["O" if tag is None or tag == NO_VOTE else tag for tag in given]
    spans = tags_to_spans(tags)[0]
    strays, touching, free = [], False, False
    for i, (start, _, label) in enumerate(spans):
        if tags[start][0] in "IEL":
            strays.append(i)
        elif start and tags[start - 1][2:] == label:
            touching = True
        else:
            free = True
    # Plain tuples, unlike lists and named ones, cost the cycle collector nothing while remembered.
    return Tagging(tuple([span[:] for span in spans]), covers, tuple(strays), touching, free)


_remembered = lru_cache(maxsize=2**14)(_read)
