"""Work out what a file's offsets count, and turn them into code points."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from seqcrowd.corpora.records import Mark, Place
from seqcrowd.corpora.summary import Event, Summary
from seqcrowd.data.alignment import squeeze

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class Offsets:
    """Reads marks on one text.

    Parameters
    ----------
    usual : str
        The format's own unit. Another is chosen only if it fits better: by the quoted text or,
        without quotes, by the edges of words. If "exact", it is code points in any case.
    forced : str or None
        The unit that the user states.
    """

    def __init__(self, text: str, usual: str, forced: str | None, summary: Summary) -> None:
        self.text = text
        self.summary = summary
        self.may_guess = usual != "exact"
        self.units = [forced or ("codepoints" if usual == "exact" else usual)]
        if not forced:
            bases = ["codepoints", "utf16"] if _ASTRAL.search(text) else ["codepoints"]
            endings = ["", "-lf", "-crlf"] if "\n" in text else [""]
            self.units += [base + ending for ending in endings for base in bases]
        self._rulers: dict[str, Sequence[int]] = {}

    def resolve(self, marks: Sequence[Mark], place: Place) -> list[Mark]:
        """Return the marks in code points, without any whose quote is nowhere in the text."""
        usual = self._convert(marks, self.units[0])
        best = usual
        if len(self.units) > 1 and not all(map(self._fits, usual)):
            best = self._choose(marks, usual, place)
        checked = (
            self._checked(mark, given, place) for mark, given in zip(best, marks, strict=True)
        )
        return [mark for mark in checked if mark]

    def _choose(self, marks: Sequence[Mark], usual: list[Mark], place: Place) -> list[Mark]:
        quoted = any(mark.quote for mark in marks)
        units = [u for u in self.units if quoted or self._is_plausible(u)]
        readings = [self._convert(marks, unit) for unit in units]
        if all(reading == usual for reading in readings):
            return usual
        best = max(readings, key=lambda reading: sum(map(self._fits, reading)))
        if not quoted and not (self.may_guess and all(map(self._fits, best))):
            if self.may_guess or all(map(self._fits, best)):
                self.summary.add(Event.UNSURE_UNIT, place)
            return usual
        self.summary.add(
            Event.SHIFTED, place, sum(a != b for a, b in zip(best, usual, strict=True))
        )
        return best

    def _is_plausible(self, unit: str) -> bool:
        """Without quotes, only what is in the text can be evidence of another count."""
        return not unit.endswith("-crlf") and (not unit.endswith("-lf") or "\r\n" in self.text)

    def _convert(self, marks: Sequence[Mark], unit: str) -> list[Mark]:
        if unit == "codepoints":
            return list(marks)
        if unit not in self._rulers:
            self._rulers[unit] = ruler(self.text, unit)
        marks_at = self._rulers[unit]

        def convert(start: int, end: int) -> tuple[int, int]:
            return bisect_right(marks_at, start) - 1, bisect_left(marks_at, end)

        return [
            Mark(
                *convert(m.start, m.end), m.label, m.quote, [convert(*f) for f in m.fragments] or ()
            )
            for m in marks
        ]

    def _within(self, mark: Mark) -> bool:
        stretches = [(mark.start, mark.end), *mark.fragments]
        return all(0 <= start <= end <= len(self.text) for start, end in stretches)

    def _fits(self, mark: Mark) -> bool:
        if not self._within(mark):
            return False
        found = "".join(self.text[s:e] for s, e in mark.fragments or [(mark.start, mark.end)])
        if mark.quote and mark.fragments:
            return _same(found, mark.quote)
        if mark.quote:
            return found == mark.quote or (
                _same(found, mark.quote)
                and len(found.lstrip())
                == len(found.strip() + mark.quote[len(mark.quote.rstrip()) :])
            )
        return found == found.strip() and self._is_edge(mark.start) and self._is_edge(mark.end)

    def _is_edge(self, at: int) -> bool:
        return at in (0, len(self.text)) or not self.text[at - 1 : at + 1].isalnum()

    def _checked(self, mark: Mark, given: Mark, place: Place) -> Mark | None:
        if mark.quote and not self._fits(mark):
            if self._within(mark) and _same(self.text[mark.start : mark.end], mark.quote):
                return mark
            if not mark.fragments and (start := self._nearest(mark.quote, mark.start)) >= 0:
                self.summary.add(Event.RELOCATED, place)
                return replace(mark, start=start, end=start + len(mark.quote))
            if self._within(mark):
                self.summary.add(Event.MISQUOTED, place)
                return None
        if not self._within(mark):
            raise place.error(
                f"The span {given.start}-{given.end} ends before it starts"
                if given.start > given.end
                else f"The offsets {given.start}-{given.end} lie beyond the text, "
                f"which has {len(self.text):,} characters",
                "Check that the text is the one that was annotated, and see --offsets",
            )
        return mark

    def _nearest(self, quote: str, start: int) -> int:
        start = min(max(start, 0), len(self.text))
        found = self.text.find(quote, start), self.text.rfind(quote, 0, start + len(quote))
        return min((at for at in found if at >= 0), key=lambda at: abs(at - start), default=-1)


def ruler(text: str, unit: str) -> list[int]:
    """Return the offset, in `unit`, of each code point of a text and of its end.

    A unit that ends in ``-lf`` counts every line end as one, and in ``-crlf`` as two.
    """
    widths = [1] * len(text)
    if unit == "graphemes":
        import regex

        for cluster in regex.finditer(r"\X", text):
            widths[cluster.start() : cluster.end() - 1] = [0] * (len(cluster[0]) - 1)
    if unit.startswith("utf16"):
        for match in _ASTRAL.finditer(text):
            widths[match.start()] = 2
    if unit.endswith("-lf"):
        for match in re.finditer("\r\n", text):
            widths[match.start()] = 0
    if unit.endswith("-crlf"):
        for match in re.finditer("(?<!\r)\n", text):
            widths[match.start()] = 2
    return [0, *accumulate(widths)]


def _same(found: str, quote: str) -> bool:
    """Compare but for white space, which Label Studio may spell with a backslash."""
    return squeeze(found) in (squeeze(quote), squeeze(re.sub(r"\\[nr]", "", quote)))
