"""Prodigy's JSONL: tasks for its manual recipes, and votes as ``db-in`` takes them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from seqcrowd.corpora.writers.files import write_json_lines
from seqcrowd.corpora.writers.options import WriteOptions
from seqcrowd.corpora.writers.records import Record, voted_documents
from seqcrowd.corpora.writers.tasks import Task, document_task
from seqcrowd.data.consensus import ConsensusSpan
from seqcrowd.data.corpus import Corpus
from seqcrowd.storage.atomic import PathLike


def write_tasks(tasks: Iterable[Task], path: PathLike, options: WriteOptions) -> None:
    """Write a line per task."""
    write_json_lines(map(_task_record, tasks), path)


def write_votes(corpus: Corpus, path: PathLike, options: WriteOptions) -> None:
    """Write a line per decision: a vote is accepted, and a skip ignored."""
    write_json_lines(_vote_records(corpus), path)


def _vote_records(corpus: Corpus) -> Iterator[Record]:
    for document in voted_documents(corpus):
        decisions = [(vote.annotator, "accept", document.spans(vote)) for vote in document.votes]
        decisions += [(name, "ignore", []) for name in document.skips]
        for name, answer, spans in decisions:
            record = _task_record(document_task(document, spans))
            yield {**record, "answer": answer, "_annotator_id": name, "_session_id": name}


def _task_record(task: Task) -> Record:
    """Give the tokens too, since Prodigy refuses spans that miss the edges of its own."""
    text, offsets = task.text, task.offsets or []
    record: Record = {"text": text, "meta": task.payload()}
    if offsets:
        record["tokens"] = [
            {"text": text[s:e], "start": s, "end": e, "id": i, "ws": text[e : e + 1].isspace()}
            for i, (s, e) in enumerate(offsets)
        ]
    if task.spans is not None:
        starts = [start for start, _ in offsets]
        record["spans"] = []
        for span in task.spans:
            entry = {"start": span.start, "end": span.end, "label": span.label}
            if starts:
                entry["token_start"] = bisect_right(starts, span.start) - 1
                entry["token_end"] = bisect_left(starts, span.end) - 1  # Inclusive.
            if isinstance(span, ConsensusSpan):
                entry["score"] = span.confidence
            record["spans"].append(entry)
    return record
