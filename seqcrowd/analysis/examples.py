"""Real cases to show beside a finding."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.comparison import Comparison
from seqcrowd.data.arrays import Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.spans import Span
from seqcrowd.metrics.error_kinds import Cases

MOST_EXAMPLES = 3
_MOST_READINGS = 5
_CONTEXT = 20  # characters on either side, and the rest of the last word


class Example(NamedTuple):
    """An excerpt with an annotator's spans and the reference's. Offsets count from its start."""

    document: DocumentId | None
    text: str
    given: list[Span]
    reference: list[Span]


class SharedReading(NamedTuple):
    """The spans that some annotators all gave to a place."""

    annotators: list[str]
    spans: list[Span]


class Excerpt(NamedTuple):
    """A place with its commonest readings. Offsets count from the start of `text`."""

    document: DocumentId | None
    text: str
    readings: list[SharedReading]


def examples_of(comparison: Comparison, cases: Cases) -> list[Example]:
    """Return the cases whose reference is surest, each on other words."""
    corpus, sides = comparison.corpus, (comparison.given, comparison.reference)
    examples: dict[bytes, Example] = {}
    for case in np.argsort(-comparison.confidence[cases.rows], kind="stable"):
        row, *spans = (column[case] for column in cases)
        at_fault = [side.values[i].tolist() for side, i in zip(sides, spans, strict=True) if i >= 0]
        start, end = min(span[0] for span in at_fault), max(span[1] for span in at_fault)
        document = int(comparison.documents[row])
        words = corpus.documents.words[document][start:end].tobytes()
        if words not in examples:
            readings = _differences([_touching(side[row], start, end) for side in sides])
            text, quoted = _quote(corpus, document, start, end, readings)
            examples[words] = Example(corpus.documents.ids[document], text, *quoted)
        if len(examples) == MOST_EXAMPLES:
            break
    return list(examples.values())


def excerpt(
    corpus: Corpus, document: int, start: int, end: int, only: int | None = None
) -> Excerpt:
    """Quote a stretch of tokens with the spans on it, by all who voted or by `only` one."""
    voters = defaultdict(list)
    for vote in range(*corpus.votes.offsets[document : document + 2]):
        annotator = corpus.votes.values[vote]
        if only in (None, annotator):
            voters[_touching(corpus.spans[vote], start, end)].append(corpus.annotators[annotator])
    commonest = sorted(voters, key=lambda reading: -len(voters[reading]))[:_MOST_READINGS]
    shown = _differences(commonest) if len(commonest) > 1 else commonest
    text, quoted = _quote(corpus, document, start, end, shown)
    readings = [SharedReading(voters[x], spans) for x, spans in zip(commonest, quoted, strict=True)]
    return Excerpt(corpus.documents.ids[document], text, readings)


_Reading = tuple[tuple[int, ...], ...]


def _touching(spans: Ints, start: int, end: int) -> _Reading:
    return tuple(tuple(span) for span in spans.tolist() if span[0] < end and span[1] > start)


def _differences(readings: list[_Reading]) -> list[_Reading]:
    """Leave out the spans that all readings have, such as an agreed one around the place."""
    agreed = set(readings[0]).intersection(*readings)
    return [tuple(span for span in reading if span not in agreed) for reading in readings]


def _quote(
    corpus: Corpus, document: int, start: int, end: int, readings: list[_Reading]
) -> tuple[str, list[list[Span]]]:
    """Return the text of a place with some words around, and each reading's spans in it."""
    starts, ends = corpus.documents.token_bounds(document).T.tolist()
    edges = [start, end, *(edge for reading in readings for span in reading for edge in span[:2])]
    first = bisect_right(ends, starts[min(edges)] - _CONTEXT)
    last = bisect_left(starts, ends[max(edges) - 1] + _CONTEXT) - 1
    before, after = "… " if first else "", " …" if last < len(ends) - 1 else ""
    shift = len(before) - starts[first]
    spans = [
        [Span(starts[a] + shift, ends[b - 1] + shift, corpus.labels[label]) for a, b, label in x]
        for x in readings
    ]
    return before + corpus.documents.texts[document][starts[first] : ends[last]] + after, spans
