"""Catch offsets that were counted by another convention, as they often are by hand."""

import re
from collections.abc import Sequence

from seqcrowd.corpora.importing.records import Place
from seqcrowd.errors import option

# What would have to be added to each start and end, and the cause that this points to.
_SHIFTS = {
    (0, 1): "end is the last character of the span",
    (-1, 0): "start counts from 1",
    (-1, -1): "start and end count from 1",
    (1, 1): "the texts have gained a space at their beginning",
}
_TOKEN = re.compile(r"\w+|\S")
_ENOUGH_SPANS = 3


def check_convention(spans: Sequence[tuple[str, int, int]], place: Place) -> None:
    """Refuse (text, start, end) rows that mostly cut words, if another convention explains it."""
    if len(spans) < _ENOUGH_SPANS or _share_on_words(spans, 0, 0) >= 0.5:
        return
    causes = [cause for shift, cause in _SHIFTS.items() if _share_on_words(spans, *shift) >= 0.9]
    n_tokens = {text: len(_TOKEN.findall(text)) for text in {text for text, _, _ in spans}}
    if all(end <= n_tokens[text] for text, _, end in spans):
        causes.append("the offsets count tokens")
    if causes:
        raise place.error(
            f"Most of these spans cut through words. It seems that {causes[0]}",
            "Count characters from 0, with end just after the span, or add a column 'quote'. "
            f"If the offsets are right, use {option('offsets', 'codepoints')}",
        )


def _share_on_words(spans: Sequence[tuple[str, int, int]], to_start: int, to_end: int) -> float:
    shifted = ((text, start + to_start, end + to_end) for text, start, end in spans)
    return sum(_is_on_words(*span) for span in shifted) / len(spans)


def _is_on_words(text: str, start: int, end: int) -> bool:
    if not 0 <= start < end <= len(text) or text[start].isspace() or text[end - 1].isspace():
        return False
    return not any(0 < i < len(text) and text[i - 1 : i + 1].isalnum() for i in (start, end))
