"""Lay out readings of a text as a grid, so that spans line up under their words.

Text is cut into columns at every span's edges, and every few words so that the page can fold a
grid into lines. A long document is cut into passages, each with a grid of its own, and only those
on which readings differ most are kept.
"""

import textwrap
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from seqcrowd.analysis.disputes import Dispute, Reading
from seqcrowd.analysis.examples import Example
from seqcrowd.data.spans import Span

_CONTEXT = 45  # characters on either side of a passage
_MOST_EDGES = 16
_MOST_PASSAGES = 4
_MOST_VOTES = 12  # beyond which equal votes share a row
_COLUMN_WIDTH = 16
_LONGEST_UNBROKEN = 240  # characters between two edges, beyond which the middle is left out
_LEAST_RIVAL = 0.005  # would read 0%


class Mark(NamedTuple):
    """A span to draw, in code points."""

    start: int
    end: int
    label: str
    confidence: float | None = None


class Layer(NamedTuple):
    """A reading to draw. Its `kind` is consensus, rival, gold or vote."""

    kind: str
    names: list[str]
    marks: list[Mark]
    gaps: Sequence[tuple[int, int]] = ()


class Cell(NamedTuple):
    """Some columns of a row. `state` is agrees or differs with a mark, blank or unread without."""

    width: int
    state: str
    mark: Mark | None = None


class Row(NamedTuple):
    """One line of a layer; a layer whose spans overlap takes several."""

    kind: str
    names: list[str]
    cells: list[Cell]


class Passage(NamedTuple):
    """The text of each column, and the rows under it."""

    columns: list[str]
    rows: list[Row]


class Layout(NamedTuple):
    """The passages of a document that are shown, and how many more have disagreements."""

    passages: list[Passage]
    omitted: int


def direction(text: str) -> str:
    """Return "rtl" if most letters of a text run from right to left, else "ltr"."""
    kinds = [unicodedata.bidirectional(character) for character in text[:2000]]
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def lay_out_example(example: Example, name: str) -> Passage:
    """Line up an example's reference, and the spans that `name` gave."""
    layers = [
        Layer("consensus", ["Reference"], _marks(example.reference)),
        Layer("vote", [name], _marks(example.given)),
    ]
    return _passage(example.text, 0, len(example.text), layers)


def lay_out(dispute: Dispute) -> Layout:
    """Line up a document's consensus, its rivals, any gold and every vote."""
    text, spans = dispute.text, dispute.consensus
    rivals = {x for span in spans for x in span.rivals if x.confidence >= _LEAST_RIVAL}
    likeliest = sorted(rivals, key=lambda rival: (-rival.confidence, rival))
    layers = [
        Layer("consensus", ["Consensus"], [Mark(*x[:3], x.confidence) for x in spans]),
        Layer("rival", ["Rival"], [Mark(*x[:3], x.confidence) for x in likeliest]),
        *(Layer("gold", ["Gold"], _marks(x.spans), x.gaps) for x in [dispute.gold] if x),
        *(Layer("vote", [x.annotator], _marks(x.spans), x.gaps) for x in dispute.votes),
    ]
    stretches = list(_stretches(mark for layer in layers for mark in layer.marks))
    dissent = {stretch: _dissent(dispute.votes, *stretch) for stretch in stretches}
    disputed = sorted((x for x in stretches if dissent[x]), key=lambda x: -dissent[x])
    passages = []
    for start, end in sorted(disputed[:_MOST_PASSAGES]):
        # Context stops at the neighbouring passages, whose spans would seem to be absent in it.
        at = stretches.index((start, end))
        floor = stretches[at - 1][1] if at else 0
        ceiling = stretches[at + 1][0] if at + 1 < len(stretches) else len(text)
        passages.append(_passage(text, *_widen(text, start, end, floor, ceiling), layers))
    return Layout(passages, len(disputed) - len(passages))


def _marks(spans: Iterable[Span]) -> list[Mark]:
    return [Mark(*span) for span in spans]


def _stretches(marks: Iterable[Mark]) -> Iterator[tuple[int, int]]:
    """Group marks that overlap, or that are near each other and not too many."""
    edges: set[int] = set()
    reach = 0
    for start, end in sorted({mark[:2] for mark in marks}):
        if edges and start >= reach and (start - reach > 2 * _CONTEXT or len(edges) >= _MOST_EDGES):
            yield min(edges), reach
            edges = set()
        edges |= {start, end}
        reach = max(reach, end)
    if edges:
        yield min(edges), reach


def _dissent(votes: Sequence[Reading], start: int, end: int) -> int:
    """Count the readings of a stretch beyond the first."""
    readings = {
        tuple(vote.spans[bisect_left(vote.spans, (start,)) : bisect_left(vote.spans, (end,))])
        for vote in votes
    }
    return len(readings) - 1


def _widen(text: str, start: int, end: int, floor: int, ceiling: int) -> tuple[int, int]:
    """Add context, in whole words where the script has spaces."""
    first, last = max(start - _CONTEXT, floor), min(end + _CONTEXT, ceiling)
    if first > floor:
        first = max(text.find(" ", first, start), first)
    if last < ceiling and (space := text.rfind(" ", end, last)) >= 0:
        last = space
    return first, last


def _passage(text: str, start: int, end: int, layers: Sequence[Layer]) -> Passage:
    layers = [x._replace(marks=[m for m in x.marks if start <= m.start < end]) for x in layers]
    stretches = [mark[:2] for x in layers for mark in x.marks]
    stretches += [gap for x in layers for gap in x.gaps]
    edges = sorted({start, end, *(edge for edge in chain(*stretches) if start < edge < end)})
    bounds = [(a, b) for a, b in pairwise(edges) if text[a:b].strip()] or [(start, end)]
    pieces = [_columns(text[a:b]) for a, b in bounds]
    columns, first_column = list(chain(*pieces)), [0, *accumulate(map(len, pieces))]
    if text[:start].strip():
        columns[0] = f"… {columns[0]}"
    if text[end:].strip():
        columns[-1] += " …"
    agreed = {mark[:3] for mark in layers[0].marks}
    rows = [
        Row(layer.kind, layer.names, list(_cells(track, layer.gaps, bounds, first_column, agreed)))
        for layer in _merged(layers)
        for track in _tracks(layer.marks) or ([] if layer.kind == "rival" else [[]])
    ]
    return Passage(columns, rows)


def _columns(text: str) -> list[str]:
    if len(text) > _LONGEST_UNBROKEN:
        text = f"{text[: _LONGEST_UNBROKEN // 2]} … {text[-_LONGEST_UNBROKEN // 2 :]}"
    unspaced = any(unicodedata.east_asian_width(character) == "W" for character in text)
    words = " ".join(text.split())
    lines = textwrap.wrap(words, _COLUMN_WIDTH, break_long_words=unspaced, break_on_hyphens=False)
    return lines or [""]


def _merged(layers: Sequence[Layer]) -> list[Layer]:
    """Let equal votes share a row, if there are too many for a row each."""
    votes = [layer for layer in layers if layer.kind == "vote"]
    if len(votes) <= _MOST_VOTES:
        return list(layers)
    alike: dict[tuple[tuple[Mark, ...], tuple[tuple[int, int], ...]], list[str]] = defaultdict(list)
    for vote in votes:
        alike[tuple(vote.marks), tuple(vote.gaps)] += vote.names
    merged = [Layer("vote", names, list(marks), gaps) for (marks, gaps), names in alike.items()]
    return [*layers[: -len(votes)], *sorted(merged, key=lambda layer: -len(layer.names))]


def _tracks(marks: Iterable[Mark]) -> list[list[Mark]]:
    """Put each mark on the first line that has room for it."""
    tracks: list[list[Mark]] = []
    for mark in marks:
        free = (t for t in tracks if all(x.end <= mark.start or mark.end <= x.start for x in t))
        if (track := next(free, None)) is None:
            tracks.append([mark])
        else:
            track.append(mark)
    return tracks


def _cells(
    marks: Sequence[Mark],
    gaps: Sequence[tuple[int, int]],
    bounds: Sequence[tuple[int, int]],
    first_column: Sequence[int],
    agreed: set[tuple[int, int, str]],
) -> Iterator[Cell]:
    """Fill a row; `bounds` are the pieces of text between edges, each of one or more columns."""
    starts = [start for start, _ in bounds]
    opening = {bisect_left(starts, mark.start): mark for mark in marks}
    piece = 0
    while piece < len(bounds):
        if mark := opening.get(piece):
            state = "agrees" if mark[:3] in agreed else "differs"
            following = max(bisect_left(starts, mark.end), piece + 1)
        elif gaps:
            start, end = bounds[piece]
            state = "unread" if any(a < end and start < b for a, b in gaps) else "blank"
            following = piece + 1
        else:
            state, following = "blank", min((i for i in opening if i > piece), default=len(bounds))
        yield Cell(first_column[following] - first_column[piece], state, mark)
        piece = following
