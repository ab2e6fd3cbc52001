"""Carry spans from one copy of a text to another, by characters."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from seqcrowd.data.arrays import Ints
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.documents import Documents
from seqcrowd.errors import warn

Stretch = tuple[int, int]
Labelled = tuple[int, int, str]

# Two texts are copies if this share of their characters agree, in order.
_MIN_SIMILARITY = 0.75


def squeeze(text: str) -> str:
    """Return what is left of a text whatever its tokens, line ends and Unicode composition."""
    return "".join(unicodedata.normalize("NFC", text).split())


class Layout(NamedTuple):
    """A text, and where its tokens start and end."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def characters(self, start: int, end: int) -> Stretch:
        """Return the characters of a stretch of tokens."""
        return self.starts[start], self.ends[end - 1]

    def snap(self, start: int, end: int) -> Stretch | None:
        """Return all tokens that a stretch of characters touches, or None."""
        first, last = bisect_right(self.ends, start), bisect_left(self.starts, end)
        return (first, last) if first < last and start < end else None


class Moved(NamedTuple):
    """A vote in the tokens of its target.

    `spans` holds None for each span that has no place there. `snapped` counts those whose edges
    had to move.
    """

    spans: list[Labelled | None]
    gaps: list[Stretch]
    snapped: int


class Alignment:
    """The correspondence between a source text and a tokenised target.

    Attributes
    ----------
    is_copy : bool
        Whether the two are similar enough to be copies of one text.
    """

    def __init__(self, source: str, target: Layout) -> None:
        self.target = target
        self.is_copy = True
        self._pairs: tuple[Ints, Ints] | None = None
        self._shown: list[Stretch] | None = None
        if source != target.text:
            self._align(source, target.text)

    def _align(self, source: str, target: str) -> None:
        from rapidfuzz.distance import Indel

        here, there = _visible(source), _visible(target)
        a, b = "".join(source.split()), "".join(target.split())
        blocks = Indel.opcodes(a, b).as_matching_blocks()
        left = np.concatenate([np.arange(m.a, m.a + m.size) for m in blocks])
        right = np.concatenate([np.arange(m.b, m.b + m.size) for m in blocks])
        self._pairs = here[left], there[right]
        self.is_copy = 2 * len(left) >= _MIN_SIMILARITY * (len(a) + len(b))

    def move(self, spans: Iterable[Labelled], covers: Iterable[Stretch] | None = None) -> Moved:
        """Move spans, and the stretches that their vote covers, from characters of the source."""
        moved: list[Labelled | None] = []
        snapped = 0
        for start, end, label in spans:
            characters = self._characters(start, end)
            tokens = self.target.snap(*characters)
            moved.append(tokens and (*tokens, label))
            snapped += tokens is not None and self.target.characters(*tokens) != characters
        if covers is None:
            return Moved(moved, [], snapped)
        seen = [self.target.snap(*self._characters(*stretch)) for stretch in covers]
        known = [stretch[:2] for stretch in (*seen, *moved) if stretch]
        return Moved(moved, complement(known, len(self.target.starts)), snapped)

    def _characters(self, start: int, end: int) -> Stretch:
        if self._pairs is None:
            return start, end
        source, target = self._pairs
        first, last = np.searchsorted(source, [start, end])
        return (int(target[first]), int(target[last - 1]) + 1) if first < last else (0, 0)


def complement(stretches: Iterable[Stretch], length: int) -> list[Stretch]:
    """Return the stretches of ``range(length)`` that lie in none of the given ones."""
    rest, reached = [], 0
    for start, end in [*sorted(stretches), (length, length)]:
        if start > reached:
            rest.append((reached, start))
        reached = max(reached, end)
    return rest


def _visible(text: str) -> Ints:
    return np.flatnonzero([not character.isspace() for character in text])


def project(answers: Corpus, documents: Documents) -> Corpus:
    """Move the votes of `answers` onto `documents`, and warn of what has no place there."""
    by_id = {str(name): i for i, name in enumerate(documents.ids) if name is not None}
    names = [None if name is None else str(name) for name in answers.documents.ids]
    if not any(name in by_id for name in names):
        names = [None] * len(names)
    by_text = {squeeze(t): i for i, t in enumerate(documents.texts)} if None in names else {}
    targets = [
        by_text.get(squeeze(text)) if name is None else by_id.get(name)
        for name, text in zip(names, answers.documents.texts, strict=True)
    ]
    votes, lost = {}, Counter[str]()
    for vote in answers.iter_votes():
        if (target := targets[vote.document]) is None:
            lost["votes"] += 1
            continue
        source = Layout(
            answers.documents.texts[vote.document],
            *answers.documents.token_bounds(vote.document).T.tolist(),
        )
        layout = Layout(documents.texts[target], *documents.token_bounds(target).T.tolist())
        covers = (
            [source.characters(*s) for s in complement(vote.gaps, len(source.starts))]
            if vote.gaps
            else None
        )
        moved = Alignment(source.text, layout).move(
            [(*source.characters(s, e), x) for s, e, x in vote.spans], covers
        )
        votes[target, vote.annotator] = Vote(
            target, vote.annotator, list(set(filter(None, moved.spans))), moved.gaps
        )
    if lost:
        warn(f"{lost['votes']:,} answers are on documents that are not in the corpus.")
    return Corpus.from_votes(documents, votes.values(), labels=answers.labels)
