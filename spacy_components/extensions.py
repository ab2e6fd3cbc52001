"""The extensions of Span and Doc that give what a consensus knows.

They only read a span group's ``attrs``, so they also work on Docs that come out of a DocBin.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from typing import Any

from spacy.tokens import Doc, Span, SpanGroup

from seqcrowd.corpora.writers.keys import DETAILS_KEY

_ON_SPANS = {
    "crowd_confidence": "scores",
    "crowd_annotators": "annotators",
    "crowd_attributes": "attributes",
}


def register_extensions() -> None:
    """Add the extensions. Each is None on a span or a Doc that is no part of a consensus."""
    for name, key in _ON_SPANS.items():
        Span.set_extension(name, getter=partial(_of_span, key=key), force=True)
    Doc.set_extension("crowd_relations", getter=_relations, force=True)
    Doc.set_extension("crowd_classes", getter=_classes, force=True)


def _consensus_groups(doc: Doc) -> Iterator[SpanGroup]:
    """Yield the consensus groups, newest first, but for any whose spans no longer fit its attrs."""
    for group in reversed(list(doc.spans.values())):
        if DETAILS_KEY in group.attrs and len(group.attrs["scores"]) == len(group):
            yield group


def _of_span(span: Span, key: str) -> Any:
    for group in _consensus_groups(span.doc):
        first = bisect_left(group, span.start, key=lambda other: other.start)
        for i in range(first, len(group)):
            if group[i].start != span.start:
                break
            if (group[i].end, group[i].label) == (span.end, span.label):
                return group.attrs[key][i] if key in group.attrs else {}
    return None


def _relations(doc: Doc) -> list[dict[str, Any]] | None:
    if (group := next(_consensus_groups(doc), None)) is None:
        return None
    return [
        {**relation, "head": group[relation["head"]], "tail": group[relation["tail"]]}
        for relation in group.attrs.get("relations", ())
    ]


def _classes(doc: Doc) -> dict[str, Any] | None:
    group = next(_consensus_groups(doc), None)
    return None if group is None else dict(group.attrs.get("classes", {}))
