"""Put the spans of a consensus record on a Doc."""

from dataclasses import dataclass

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from seqcrowd.corpora.writers.docs import consensus_group, in_first_layer
from seqcrowd.corpora.writers.records import Record
from seqcrowd.data.alignment import Alignment, Layout
from seqcrowd.errors import InputError, warn


@dataclass(frozen=True)
class Placement:
    """Where a component's spans go.

    Attributes
    ----------
    spans_key : str
        The span group that receives all of them, and holds their confidence and voters.
    annotate_ents : bool
        Whether those of the first layer also go to ``doc.ents``.
    overwrite : bool
        Whether they replace a Doc's entities. If not, they are added where there is room.
    min_confidence : float
        Less probable spans are left out.
    """

    spans_key: str
    annotate_ents: bool
    overwrite: bool
    min_confidence: float

    def __post_init__(self) -> None:
        check_confidence(self.min_confidence)

    def apply(self, doc: Doc, record: Record) -> None:
        """Annotate a Doc from the record of its text, or of a copy of its text."""
        sure = [span for span in record["spans"] if span["confidence"] >= self.min_confidence]
        spans = _moved(sure, record, doc)
        doc.spans[self.spans_key] = group = consensus_group(doc, self.spans_key, record, spans)
        if self.annotate_ents:
            self._set_ents(
                doc, [group[i] for i, s in enumerate(spans) if in_first_layer(s, record)]
            )

    def _set_ents(self, doc: Doc, spans: list[Span]) -> None:
        kept = [] if self.overwrite else list(doc.ents)
        taken = {i for entity in kept for i in range(entity.start, entity.end)}
        free = [span for span in spans if taken.isdisjoint(range(span.start, span.end))]
        doc.set_ents([*kept, *filter_spans(free)])


def check_confidence(min_confidence: float) -> None:
    """Refuse a threshold that is no probability."""
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence is {min_confidence!r}", "Give a number from 0 to 1")


def _moved(spans: list[Record], record: Record, doc: Doc) -> list[Record]:
    """Return a record's spans with their offsets on the edges of the Doc's tokens."""
    words = [token for token in doc if not token.is_space]
    layout = Layout(
        doc.text, [word.idx for word in words], [word.idx + len(word) for word in words]
    )
    alignment = Alignment(record["text"], layout)
    if not alignment.is_copy:
        raise InputError(
            f"The Doc with id {record['id']!r} has another text than the consensus of that id",
            'Mend or remove doc.user_data["id"]',
        )
    moved = alignment.move((span["start"], span["end"], span["label"]) for span in spans)
    if moved.snapped:
        warn(
            "Some spans begin or end inside a token of this pipeline and were widened to it. "
            "Where two then overlap, doc.ents gets the longer."
        )
    if None in moved.spans:
        warn("Some spans were left out, since their words are missing from the Doc's text.")
    return [
        span | dict(zip(("start", "end"), layout.characters(*tokens[:2]), strict=True))
        for span, tokens in zip(spans, moved.spans, strict=True)
        if tokens is not None
    ]
