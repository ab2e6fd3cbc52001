"""Votes and consensus as spaCy Docs."""

from collections.abc import Iterator, Sequence

import msgspec
from spacy.tokens import Doc, Span, SpanGroup
from spacy.vocab import Vocab

from seqcrowd.corpora.writers.files import to_json
from seqcrowd.corpora.writers.keys import DETAILS_KEY, SPANCAT_KEY
from seqcrowd.corpora.writers.records import Record, consensus_records, voted_documents
from seqcrowd.data.consensus import Consensus, layer_name
from seqcrowd.data.corpus import Corpus


def make_doc(vocab: Vocab, text: str, offsets: Sequence[Sequence[int]]) -> Doc:
    """Return a Doc of exactly this text and these tokens.

    As in spaCy, whatever lies between two tokens, beyond one space, is a token of its own.
    """
    words: list[str] = []
    spaces: list[bool] = []
    position = 0
    for start, end in [*offsets, (len(text), len(text))]:
        if words and start > position and text[position] == " ":
            spaces[-1] = True
            position += 1
        for word in filter(None, (text[position:start], text[start:end])):
            words.append(word)
            spaces.append(False)
        position = end
    return Doc(vocab, words=words, spaces=spaces)


def span_at(doc: Doc, start: int, end: int, label: str = "") -> Span:
    """Return the tokens that a stretch of characters touches."""
    span = doc.char_span(start, end, label, alignment_mode="expand")
    assert span is not None  # Only strict alignment can fail.
    return span


def doc_records(consensus: Consensus, probabilities: bool) -> Iterator[Record]:
    """Return consensus records that each stand alone, as the Docs that will hold them do."""
    about = {"labels": list(consensus.labels)} | (
        {"layers": [list(layer) for layer in consensus.layers]} if consensus.layers else {}
    )
    return ({**record, **about} for record in consensus_records(consensus, probabilities))


def in_first_layer(span: Record, record: Record) -> bool:
    """Return whether a span of a record is one that ``doc.ents`` can hold."""
    return "layers" not in record or span["layer"] == layer_name(record["layers"][0])


def consensus_group(doc: Doc, name: str, record: Record, spans: Sequence[Record]) -> SpanGroup:
    """Return some `spans` of a consensus record as a group, with all that is known of them.

    That goes into the group's ``attrs``, which unlike extensions survive in any DocBin.
    ``scores`` follows spaCy's span categoriser, and ``aggregated`` follows skweak.
    """
    held_by_the_doc = {"id", "tokens", "meta", *(["text"] if record["text"] == doc.text else [])}
    attrs = {
        "aggregated": True,
        "scores": [span["confidence"] for span in spans],
        "annotators": [span["annotators"] for span in spans],
        DETAILS_KEY: {key: value for key, value in record.items() if key not in held_by_the_doc},
    }
    placed = [span_at(doc, span["start"], span["end"], span["label"]) for span in spans]
    return SpanGroup(doc, name=name, attrs=attrs, spans=placed)


def consensus_docs(
    consensus: Consensus, vocab: Vocab, spans_key: str = SPANCAT_KEY
) -> Iterator[Doc]:
    """Yield a Doc per document, with all spans in one group and the first layer in ``ents``."""
    for record in doc_records(consensus, probabilities=True):
        doc = _identified(make_doc(vocab, record["text"], record["offsets"]), record)
        doc.spans[spans_key] = group = consensus_group(doc, spans_key, record, record["spans"])
        doc.set_ents(
            [group[i] for i, span in enumerate(record["spans"]) if in_first_layer(span, record)]
        )
        yield doc


def vote_docs(corpus: Corpus, vocab: Vocab) -> Iterator[Doc]:
    """Yield a Doc per document, with a span group per vote."""
    for document in voted_documents(corpus):
        doc = _identified(make_doc(vocab, document.text, document.offsets), document._asdict())
        for vote in document.votes:
            doc.spans[vote.annotator] = [span_at(doc, *span) for span in document.spans(vote)]
            if vote.gaps:
                covered = [span_at(doc, *stretch) for stretch in document.covers(vote)]
                doc.spans[vote.annotator].attrs["covers"] = [[s.start, s.end] for s in covered]
        if document.skips:
            doc.user_data["skipped"] = document.skips
        yield doc


def _identified(doc: Doc, record: Record) -> Doc:
    if record["id"] is not None:
        doc.user_data["id"] = record["id"]
    if record["meta"]:
        doc.user_data["meta"] = msgspec.json.decode(to_json(record["meta"]))  # A plain copy.
    return doc
