"""Decide which occurrence is meant by each quoted string whose offsets are missing or wrong."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from seqcrowd.corpora.importing.records import Mark
from seqcrowd.corpora.importing.searching import TextSearch, fold
from seqcrowd.data.alignment import Labelled, Stretch


class Found(NamedTuple):
    """Where a string was placed, and whether the text there is exactly that string."""

    start: int
    end: int
    is_exact: bool


class Placement(NamedTuple):
    """The place of each string that was found, by its index, and their unused occurrences."""

    found: dict[int, Found]
    left_open: list[Labelled]


def unplaced(quote: str, label: str) -> Mark:
    """Return the mark of a string that is listed without offsets."""
    return Mark(0, 0, label, quote)


def lacks_offsets(mark: Mark) -> bool:
    """Say whether a mark has a quote and no range."""
    return bool(mark.quote) and mark.start == mark.end


def place_quotes(text: str, marks: Sequence[Mark], wrong: Sequence[int]) -> Placement:
    """Place the quotes of those of an answer's marks whose indices are `wrong`.

    A string is sought as whole words: exactly, then ignoring case and spacing, then by a close
    match. Occurrences within a longer string of the answer are used last. A string listed as often
    as it occurs takes its occurrences in order. One listed less often takes those nearest to its
    offsets or, without offsets, the first after the string listed before it; its other occurrences
    are then left open.
    """
    search = TextSearch(text)
    groups: dict[str, list[int]] = defaultdict(list)
    for i in wrong:
        groups[(marks[i].quote or "").strip()].append(i)
    places = {i: (mark.start, mark.end) for i, mark in enumerate(marks)}
    for i in wrong:
        del places[i]
    is_taken = bytearray(len(text))
    _take(is_taken, list(places.values()))

    candidates: dict[str, list[Stretch]] = {}
    for quote in sorted(groups, key=len, reverse=True):
        candidates[quote] = _candidates(search, quote, [marks[i] for i in groups[quote]], is_taken)
        _take(is_taken, candidates[quote])

    found, left_open = {}, []
    for quote, group in groups.items():
        if not candidates[quote]:
            continue
        for i, (start, end) in _assign(group, candidates[quote], marks, places):
            places[i] = start, end
            found[i] = Found(start, end, text[start:end] == quote)
        if lacks_offsets(first := marks[group[0]]):
            used = set(places.values())
            left_open += [(*place, first.label) for place in candidates[quote] if place not in used]
    return Placement(found, left_open)


def _take(is_taken: bytearray, stretches: Sequence[Stretch]) -> None:
    for start, end in stretches:
        is_taken[start:end] = b"\1" * (end - start)


def _candidates(
    search: TextSearch, quote: str, marks: Sequence[Mark], is_taken: bytearray
) -> list[Stretch]:
    """Return the best occurrences of a quote: at least one for each mark, if there are enough."""
    hints = [mark for mark in marks if not lacks_offsets(mark)]
    stated = [(mark.start, mark.end) for mark in hints if mark.start >= 0]
    if stated and all(fold(search.text[start:end]) == fold(quote) for start, end in stated):
        return sorted((start, min(end, len(search.text))) for start, end in stated)
    # Offsets that are a little off may well belong to a span inside a word.
    inside = search.anywhere(quote) if hints else []
    near = [s for s in inside if any(abs(s[0] - mark.start) <= len(quote) for mark in hints)]

    chosen: set[Stretch] = set()
    for find in (search.exact, search.loose):
        stretches = [*near, *find(quote)]
        free = [(start, end) for start, end in stretches if not any(is_taken[start:end])]
        for more in (free, stretches):
            chosen.update(more)
            if len(chosen) >= len(marks):
                return sorted(chosen)
    return sorted(chosen) or inside or search.close(quote)


def _assign(
    group: list[int], stretches: list[Stretch], marks: Sequence[Mark], places: dict[int, Stretch]
) -> list[tuple[int, Stretch]]:
    """Give each mark of one string a stretch, in order. Surplus marks share the last stretch."""
    assigned = []
    first = 0
    for rank, i in enumerate(sorted(group, key=lambda i: marks[i].start)):
        n_spare = max(len(stretches) - first - (len(group) - rank), 0)
        options = stretches[first : first + n_spare + 1] or stretches[-1:]
        if lacks_offsets(marks[i]):
            previous_start = places.get(i - 1, (0, 0))[0]
            choice = next((s for s in options if s[0] >= previous_start), options[0])
        else:
            choice = min(options, key=lambda stretch: abs(stretch[0] - marks[i].start))
        first += options.index(choice) + 1
        assigned.append((i, choice))
    return assigned
