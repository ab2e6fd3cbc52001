"""Real cases to show beside a finding."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.comparison import Comparison
from seqcrowd.data.arrays import Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.spans import Span
from seqcrowd.metrics.error_kinds import Cases

_MOST_EXAMPLES = 3
_CONTEXT = 20  # characters on either side, and the rest of the last word


class Example(NamedTuple):
    """An excerpt with an annotator's spans and the reference's. Offsets count from its start."""

    document: DocumentId | None
    text: str
    given: list[Span]
    reference: list[Span]


def examples_of(comparison: Comparison, cases: Cases) -> list[Example]:
    """Return the cases whose reference is surest, each on other words."""
    examples: dict[bytes, Example] = {}
    for case in np.argsort(-comparison.confidence[cases.rows], kind="stable"):
        row, *spans = (column[case] for column in cases)
        sides = comparison.given, comparison.reference
        at_fault = np.array(
            [side.values[i] for side, i in zip(sides, spans, strict=True) if i >= 0]
        )
        place = at_fault[:, 0].min(), at_fault[:, 1].max()
        document = int(comparison.documents[row])
        words = comparison.corpus.documents.words[document][slice(*place)].tobytes()
        if words not in examples:
            examples[words] = _excerpt(comparison.corpus, document, place, [x[row] for x in sides])
        if len(examples) == _MOST_EXAMPLES:
            break
    return list(examples.values())


def _excerpt(corpus: Corpus, document: int, place: tuple[int, int], sides: list[Ints]) -> Example:
    """Quote the spans of either side that touch a stretch of tokens, with some words around."""
    sides = [spans[(spans[:, 0] < place[1]) & (spans[:, 1] > place[0])] for spans in sides]
    starts, ends = corpus.documents.token_bounds(document).T.tolist()
    first = bisect_right(ends, starts[np.vstack(sides)[:, 0].min()] - _CONTEXT)
    last = bisect_left(starts, ends[np.vstack(sides)[:, 1].max() - 1] + _CONTEXT) - 1
    before, after = "… " if first else "", " …" if last < len(ends) - 1 else ""
    shift = len(before) - starts[first]
    given, reference = (
        [
            Span(starts[start] + shift, ends[end - 1] + shift, corpus.labels[label])
            for start, end, label in spans.tolist()
        ]
        for spans in sides
    )
    quoted = before + corpus.documents.texts[document][starts[first] : ends[last]] + after
    return Example(corpus.documents.ids[document], quoted, given, reference)
