"""Our own JSONL: consensus, votes and tasks. A ``.json`` file gets the same as one array."""

import os
from collections.abc import Iterable, Iterator

from seqcrowd.corpora.writers.files import write_json_array, write_json_lines
from seqcrowd.corpora.writers.options import WriteOptions
from seqcrowd.corpora.writers.records import (
    Record,
    VotedDocument,
    file_records,
    span_record,
)
from seqcrowd.corpora.writers.tasks import Task
from seqcrowd.data.consensus import Consensus, ConsensusSpan
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.details import Schema
from seqcrowd.storage.atomic import PathLike


def write_consensus(shards: Iterable[Consensus], path: PathLike, options: WriteOptions) -> None:
    """Write a line per document."""
    _write(file_records(shards, options.probabilities), path)


def write_votes(corpus: Corpus, path: PathLike, options: WriteOptions) -> None:
    """Write a line per vote, per skip, and per document that has neither."""
    _write(_vote_records(corpus), path)


def write_tasks(tasks: Iterable[Task], path: PathLike, options: WriteOptions) -> None:
    """Write a line per task."""
    _write(map(_task_record, tasks), path)


def _write(records: Iterable[Record], path: PathLike) -> None:
    is_array = os.fspath(path).lower().removesuffix(".gz").endswith(".json")
    (write_json_array if is_array else write_json_lines)(records, path)


def _vote_records(corpus: Corpus) -> Iterator[Record]:
    declared = {} if corpus.schema == Schema() else {"schema": corpus.schema}
    for document in corpus:
        rows = [_vote_fields(document, vote) for vote in document.votes]
        rows.extend({"annotator": name, "skipped": True} for name in document.skips)
        head = {} if document.id is None else {"id": document.id}
        tail: Record = {"tokens": document.tokens, "offsets": document.offsets}
        if document.meta:
            tail["meta"] = document.meta
        for row in rows or [{"annotations": []}]:
            yield {**head, "text": document.text, **row, **tail, **declared}
            declared = {}


def _vote_fields(document: VotedDocument, vote: Vote) -> Record:
    fields: Record = {"annotator": vote.annotator, "spans": document.spans(vote)}
    if vote.gaps:
        fields["covers"] = document.covers(vote)
    if vote.relations:
        fields["relations"] = document.relations(vote)
    if vote.attributes:
        fields["attributes"] = document.attributes(vote)
    if vote.classes:
        fields["classes"] = vote.classes
    if vote.is_expert:
        fields["expert"] = True
    return fields


def _task_record(task: Task) -> Record:
    record = {"id": task.id, "text": task.text, **task.fields}
    if task.confidence is not None:
        record["confidence"] = task.confidence
    if task.spans is not None:
        record["spans"] = [
            span_record(span)
            if isinstance(span, ConsensusSpan)
            else {**span._asdict(), "text": task.text[span.start : span.end]}
            for span in task.spans
        ]
    if task.relations:
        record["relations"] = [
            {"head": head, "tail": tail, "label": label} for head, tail, label in task.relations
        ]
    if task.classes:
        record["classes"] = {name: {"value": value} for name, value in task.classes.items()}
    if task.doubts:
        record["doubts"] = task.doubts
    if task.readings:
        record["readings"] = task.readings
    if task.meta:
        record["meta"] = task.meta
    return record
