"""Disputes, as lines of JSONL or as tasks for an annotation tool."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from seqcrowd.corpora.writers.codebook import Codebook
from seqcrowd.corpora.writers.files import write_json_array, write_json_lines
from seqcrowd.corpora.writers.tasks import Task
from seqcrowd.data.details import Labelled
from seqcrowd.data.dispute import Dispute, DisputeSequence, Reading
from seqcrowd.storage.atomic import PathLike

_DIGITS = 6
_READINGS_IN_REASON = 3


def write_dispute_lines(disputes: Iterable[Dispute], path: PathLike) -> None:
    """Write a line of JSONL for each dispute or, to a ``.json`` file, one array."""
    is_array = os.fspath(path).lower().removesuffix(".gz").endswith(".json")
    (write_json_array if is_array else write_json_lines)(map(dispute_record, disputes), path)


def dispute_record(dispute: Dispute) -> dict[str, Any]:
    """Return a dispute as a line of JSONL. Any reading, with `covers`, is a whole answer to it."""
    record: dict[str, Any] = {
        "id": dispute.id,
        "text": dispute.text,
        "start": dispute.start,
        "end": dispute.end,
        "score": round(dispute.score, _DIGITS),
        "readings": [_reading_record(dispute, reading) for reading in dispute.readings],
    }
    if dispute.kind != "spans":
        record |= {"kind": dispute.kind, "name": dispute.name, "covers": dispute.covers}
    if dispute.meta:
        record["meta"] = dispute.meta
    return record


def dispute_tasks(disputes: DisputeSequence) -> Iterator[Task]:
    """Yield a task for each dispute that settles only it, filled in with the consensus."""
    codebook = Codebook.of(disputes.votes)
    for dispute in disputes:
        reasons = [
            f"{dispute.describe(reading)} ({_backing(reading)})"
            for reading in dispute.readings[:_READINGS_IN_REASON]
        ]
        filled = _reading_record(dispute, dispute.consensus)
        yield Task(
            dispute.id,
            dispute.text,
            filled["spans"],
            fields={"score": round(dispute.score, _DIGITS), "reason": "; or ".join(reasons)},
            meta=dispute.meta,
            offsets=dispute.offsets,
            confidence=filled["confidence"],
            readings={name: x.spans for x in dispute.readings for name in x.annotators},
            doubts=dispute.covers,
            partial=True,
            relations=filled.get("relations", ()) if dispute.consensus.values else (),
            attributes=filled.get("attributes", ()) if dispute.consensus.values else (),
            classes=dispute.consensus.classes,
            codebook=codebook,
        )


def _backing(reading: Reading) -> str:
    return ", ".join([f"{reading.confidence:.0%}", *reading.annotators])


def _reading_record(dispute: Dispute, reading: Reading) -> dict[str, Any]:
    spans: list[Labelled] = sorted({*reading.spans, *dispute.nested})
    record: dict[str, Any] = {
        "spans": spans,
        "annotators": reading.annotators,
        "confidence": round(reading.confidence, _DIGITS),
    }
    if reading.relations:
        record["relations"] = [(spans.index(a), spans.index(b), x) for a, b, x in reading.relations]
    if reading.attributes:
        record["attributes"] = [(spans.index(span), *rest) for span, *rest in reading.attributes]
    if reading.classes:
        record["classes"] = reading.classes
    return record
