"""The records that iterating over a consensus gives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from seqcrowd.data.details import (
    EMPTY,
    ConsensusRelation,
    ConsensusValue,
    Labelled,
    SettledDetails,
)
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.tuples import KeywordFields


class Rival(NamedTuple):
    """Another reading of the tokens of a consensus span. Offsets are code points."""

    start: int
    end: int
    label: str
    text: str
    confidence: float


class _ConsensusSpan(NamedTuple):
    start: int
    end: int
    label: str
    text: str
    confidence: float
    annotators: list[str]
    rivals: list[Rival]
    layer: str | None


class ConsensusSpan(KeywordFields, _ConsensusSpan):
    """A span of the consensus. Offsets are code points.

    `confidence` is the probability of exactly this span and label, and `annotators` are those
    who marked exactly it. `layer` is None unless labels were aggregated in layers. `attributes`
    maps names to `ConsensusValue`, and has no position in the tuple.
    """

    attributes: Mapping[str, ConsensusValue] = EMPTY


class _ConsensusDocument(NamedTuple):
    id: DocumentId | None
    text: str
    tokens: list[str]
    offsets: list[list[int]]
    tags: list[str]
    token_confidence: list[float]
    confidence: float
    spans: list[ConsensusSpan]
    meta: dict[str, Any]


class ConsensusDocument(KeywordFields, _ConsensusDocument):
    """One document of a consensus, unpacked.

    The token fields describe the outermost spans of the first layer. `relations` lists
    `ConsensusRelation`, and `classes` maps names to `ConsensusValue`. Those two have no position
    in the tuple.
    """

    relations: Sequence[ConsensusRelation] = ()
    classes: Mapping[str, ConsensusValue] = EMPTY


def with_details(
    document: ConsensusDocument, token_spans: Sequence[Labelled], details: SettledDetails | None
) -> ConsensusDocument:
    """Add details to a document. `token_spans` are its spans, in token positions."""
    if details is None:
        return document
    index = {span: i for i, span in enumerate(token_spans)}
    relations = sorted(
        ConsensusRelation(index[head], index[tail], label, confidence, annotators)
        for (head, tail, label), (confidence, annotators) in details.relations.items()
        if head in index and tail in index
    )
    spans = [
        span._replace(attributes=details.attributes.get(key, EMPTY))
        for span, key in zip(document.spans, token_spans, strict=True)
    ]
    return document._replace(spans=spans, relations=relations, classes=details.classes)
