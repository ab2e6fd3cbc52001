"""Catch offsets that were counted by another convention, as they often are by hand."""

import re
import unicodedata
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
    """Refuse (text, start, end) rows that cut words, if another convention explains it."""
    if cause := _decomposed_accents(spans) or _other_counting(spans):
        raise place.error(
            f"These spans cut through words. It seems that {cause}",
            "Count characters from 0, with end just after the span, or add a column 'quote'. "
            f"If the offsets are right, use {option('offsets', 'codepoints')}",
        )


def _decomposed_accents(spans: Sequence[tuple[str, int, int]]) -> str | None:
    """Say so if the offsets fit the texts only once their accents are composed."""
    affected = [span for span in spans if not unicodedata.is_normalized("NFC", span[0])]
    composed = [(unicodedata.normalize("NFC", text), start, end) for text, start, end in affected]
    if affected and _share_on_words(composed, 0, 0) >= 0.9 > _share_on_words(affected, 0, 0):
        return "accents were saved as characters of their own (NFD) after the offsets were counted"
    return None


def _other_counting(spans: Sequence[tuple[str, int, int]]) -> str | None:
    """Return the convention that explains offsets most of which cut words, if one does."""
    if len(spans) < _ENOUGH_SPANS or _share_on_words(spans, 0, 0) >= 0.5:
        return None
    for shift, cause in _SHIFTS.items():
        if _share_on_words(spans, *shift) >= 0.9:
            return cause
    n_tokens = {text: len(_TOKEN.findall(text)) for text in {text for text, _, _ in spans}}
    if all(end <= n_tokens[text] for text, _, end in spans):
        return "the offsets count tokens"
    return None


def _share_on_words(spans: Sequence[tuple[str, int, int]], to_start: int, to_end: int) -> float:
    shifted = ((text, start + to_start, end + to_end) for text, start, end in spans)
    return sum(_is_on_words(*span) for span in shifted) / len(spans)


def _is_on_words(text: str, start: int, end: int) -> bool:
    if not 0 <= start < end <= len(text) or text[start].isspace() or text[end - 1].isspace():
        return False
    return not any(0 < i < len(text) and text[i - 1 : i + 1].isalnum() for i in (start, end))
