"""The records of our own formats, which the other writers build on."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from seqcrowd.corpora.readers.consensus import VERSION, VERSION_OF_SPANS
from seqcrowd.data.arrays import Floats
from seqcrowd.data.consensus import Consensus, ConsensusSpan
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.details import ConsensusValue, Schema, object_array
from seqcrowd.data.tags import tag_names
from seqcrowd.data.unpacked import VotedDocument as VotedDocument

Record = dict[str, Any]

_DIGITS = 7


def voted_documents(corpus: Corpus) -> Iterator[VotedDocument]:
    """Unpack a corpus, a document at a time."""
    return iter(corpus)


def rounded(probabilities: Floats) -> Floats:
    """Round to seven significant digits, so that a small probability stays above zero."""
    values = np.asarray(probabilities, np.float64)
    magnitude = np.floor(np.log10(np.maximum(values, 1e-300)))
    scale = 10.0 ** (_DIGITS - 1 - magnitude)
    return np.where(values < 1e-300, values, np.minimum(np.rint(values * scale) / scale, 1.0))


def _rounded_one(probability: float) -> float:
    return float(f"{probability:.{_DIGITS}g}")


def with_rounded_confidence(consensus: Consensus) -> Consensus:
    """Return the consensus with each confidence as it is written."""
    if consensus.details is not None:
        details = (
            None if row is None else row.with_confidences(_rounded_one) for row in consensus.details
        )
        consensus = replace(consensus, details=object_array(details))
    return replace(
        consensus,
        span_confidence=rounded(consensus.span_confidence),
        rival_confidence=rounded(consensus.rival_confidence),
        token_confidence=rounded(consensus.token_confidence),
        confidence=rounded(consensus.confidence),
    )


def first_layer_tags(consensus: Consensus) -> list[str]:
    """Return the names of the tags that the token fields can hold."""
    if not consensus.layers:
        return consensus.tag_names
    return tag_names([label for label in consensus.labels if label in consensus.layers[0]])


def span_record(span: ConsensusSpan) -> Record:
    """Return a span as a consensus file holds it."""
    record = span._asdict()
    record["rivals"] = [rival._asdict() for rival in span.rivals]
    if span.layer is None:
        del record["layer"]
    if span.attributes:
        record["attributes"] = values_record(span.attributes)
    return record


def values_record(values: Mapping[str, ConsensusValue]) -> Record:
    """Return a span's attributes, or a document's classes, as a consensus file holds them."""
    return {name: settled._asdict() for name, settled in values.items()}


def consensus_records(consensus: Consensus, probabilities: bool) -> Iterator[Record]:
    """Return each document as a consensus file holds it, with `probabilities` if there are any."""
    names = first_layer_tags(consensus)
    columns = np.flatnonzero(np.isin(consensus.tag_names, names))
    offsets = consensus.documents.offsets.tolist()
    for i, document in enumerate(with_rounded_confidence(consensus)):
        record = {"version": VERSION_OF_SPANS, **document._asdict()}
        record["spans"] = [span_record(span) for span in document.spans]
        if consensus.details is not None:
            record["version"] = VERSION
            record["relations"] = [relation._asdict() for relation in document.relations]
            record["classes"] = values_record(document.classes)
            for span in record["spans"]:
                span.setdefault("attributes", {})
        if probabilities and consensus.probabilities is not None:
            rows = rounded(consensus.probabilities[offsets[i] : offsets[i + 1], columns])
            record["probabilities"] = [dict(zip(names, row, strict=True)) for row in rows.tolist()]
        yield record


def file_records(shards: Iterable[Consensus], probabilities: bool) -> Iterator[Record]:
    """Return the records of a whole file, the first of which also says what the set is made of."""
    introduced = False
    for shard in shards:
        for record in consensus_records(shard, probabilities):
            if not introduced:
                record.update(labels=shard.labels, annotators=shard.annotators)
                if shard.layers:
                    record["layers"] = shard.layers
                if shard.details is not None and shard.schema != Schema():
                    record["schema"] = msgspec.to_builtins(shard.schema)
                introduced = True
            yield record
