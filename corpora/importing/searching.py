"""Find where a string stands in a text: exactly, ignoring case and spacing, or nearly."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property

from seqcrowd.corpora.importing.tokenising import needs_language
from seqcrowd.data.alignment import Layout, Stretch

# One edit in five characters: "Velmora" is close to "Velmorra", but not "Austria" to "Australia".
_MIN_SIMILARITY = 0.8
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---")
_SURROUNDING = "\"'.,;:!?*`()[]"


class TextSearch:
    """Searches one text. Each method returns stretches of code points, in the order of the text."""

    def __init__(self, text: str) -> None:
        self.text = text

    def anywhere(self, quote: str) -> list[Stretch]:
        """Return the exact occurrences of a string, also inside words."""
        return [(start, start + len(quote)) for start in _starts(quote, self.text)]

    def exact(self, quote: str) -> list[Stretch]:
        """Return the exact occurrences of a string as whole words."""
        return self._on_words(self.anywhere(quote))

    def loose(self, quote: str) -> list[Stretch]:
        """Return the occurrences as whole words, ignoring case, spacing and accents.

        If there are none, the punctuation around the string is ignored too.
        """
        folded, origins = self._folded
        for key in (fold(quote), fold(quote).strip(_SURROUNDING)):
            bounds = [(origins[at], origins[at + len(key) - 1] + 1) for at in _starts(key, folded)]
            if found := self._on_words([(s, self._past_accents(e)) for s, e in bounds]):
                return found
        return []

    def close(self, quote: str) -> list[Stretch]:
        """Return the runs of words that are fewest edits from a string and have the same digits."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        key, (folded, _), edges = fold(quote), self._folded, self._folded_edges
        n_words = len(TextSearch(quote).words.starts)
        scores: dict[Stretch, float] = {}
        for length in range(max(n_words - 1, 1), n_words + 2):
            runs = [folded[start:end] for start, end in zip(edges, edges[length:], strict=False)]
            for run, score, i in process.extract_iter(
                key, runs, scorer=OSA.normalized_similarity, score_cutoff=_MIN_SIMILARITY - 1e-6
            ):
                if _digits(run) == _digits(key):
                    scores[self.words.characters(int(i), int(i) + length)] = score
        best = max(scores.values(), default=0)
        return self._on_words(sorted(run for run, score in scores.items() if score == best))

    @cached_property
    def words(self) -> Layout:
        """The words and punctuation marks; in a script without spaces, the characters."""
        visible = [i for i, character in enumerate(self.text) if not character.isspace()]
        starts = [i for i in visible if self.is_edge(i)]
        return Layout(self.text, starts, [i + 1 for i in visible if self.is_edge(i + 1)])

    def is_edge(self, at: int) -> bool:
        """Say whether an offset lies outside every word."""
        if not 0 < at < len(self.text):
            return True
        return not (_joins(self.text[at - 1]) and _joins(self.text[at]))

    def _on_words(self, stretches: list[Stretch]) -> list[Stretch]:
        """Keep the stretches that start and end with words, and do not overlap an earlier one."""
        kept: list[Stretch] = []
        for start, end in stretches:
            if self.is_edge(start) and self.is_edge(end) and not (kept and start < kept[-1][1]):
                kept.append((start, end))
        return kept

    def _past_accents(self, end: int) -> int:
        while _ACCENTS.match(self.text, end):
            end += 1
        return end

    @cached_property
    def _folded(self) -> tuple[str, list[int]]:
        """The folded text, and the offset in `text` of each of its characters."""
        pieces = list(map(_fold_character, self.text))
        return "".join(pieces), [i for i, piece in enumerate(pieces) for _ in piece]

    @cached_property
    def _folded_edges(self) -> list[int]:
        """Where each of the `words` starts in the folded text, and where the last one ends."""
        origins = self._folded[1]
        return [bisect_left(origins, start) for start in self.words.starts] + [len(origins)]


def fold(text: str) -> str:
    """Return a text without case, white space and accents, and with plain quotes and dashes."""
    return "".join(map(_fold_character, text))


@cache
def _fold_character(character: str) -> str:
    plain = unicodedata.normalize("NFKD", character.casefold()).translate(_PLAIN_PUNCTUATION)
    return "".join(_ACCENTS.sub("", plain).split())


@cache
def _joins(character: str) -> bool:
    """Say whether a character forms one word with its like. Korean attaches particles to names."""
    if needs_language(character, None) or "\uac00" <= character <= "\ud7a3":
        return False
    return unicodedata.category(character)[0] in "LMN"


def _starts(part: str, whole: str) -> Iterator[int]:
    at = whole.find(part) if part else -1
    while at >= 0:
        yield at
        at = whole.find(part, at + 1)


def _digits(text: str) -> list[str]:
    return re.findall(r"\d", text)
