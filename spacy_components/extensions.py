"""``span._.crowd_confidence`` and ``span._.crowd_annotators``.

They only read a span group's ``attrs``, so they also work on Docs that come out of a DocBin.
"""

from bisect import bisect_left
from functools import partial
from typing import Any

from spacy.tokens import Span

from seqcrowd.corpora.writers.keys import DETAILS_KEY


def register_extensions() -> None:
    """Add the two extensions. Each is None on a span that is no part of a consensus."""
    for name, attribute in (("crowd_confidence", "scores"), ("crowd_annotators", "annotators")):
        Span.set_extension(name, getter=partial(_look_up, attribute=attribute), force=True)


def _look_up(span: Span, attribute: str) -> Any:
    for group in reversed(list(span.doc.spans.values())):
        if DETAILS_KEY not in group.attrs or len(group.attrs[attribute]) != len(group):
            continue
        first = bisect_left(group, span.start, key=lambda other: other.start)
        for i in range(first, len(group)):
            if group[i].start != span.start:
                break
            if (group[i].end, group[i].label) == (span.end, span.label):
                return group.attrs[attribute][i]
    return None
