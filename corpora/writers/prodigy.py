"""Prodigy's JSONL: tasks for its manual recipes, and votes as ``db-in`` takes them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from seqcrowd.corpora.writers.codebook import Codebook
from seqcrowd.corpora.writers.files import write_json_lines
from seqcrowd.corpora.writers.keys import PRODIGY_CLASS
from seqcrowd.corpora.writers.options import WriteOptions
from seqcrowd.corpora.writers.records import Record, voted_documents
from seqcrowd.corpora.writers.tasks import Task, document_task
from seqcrowd.data.consensus import ConsensusSpan
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.storage.atomic import PathLike


def write_tasks(tasks: Iterable[Task], path: PathLike, options: WriteOptions) -> None:
    """Write a line per task."""
    write_json_lines((_task_record(task.as_asked()) for task in tasks), path)


def write_votes(corpus: Corpus, path: PathLike, options: WriteOptions) -> None:
    """Write a line per decision: a vote is accepted, and a skip ignored."""
    write_json_lines(_vote_records(corpus), path)


def _vote_records(corpus: Corpus) -> Iterator[Record]:
    codebook = Codebook.of(corpus)
    for document in voted_documents(corpus):
        decisions = [("accept", vote) for vote in document.votes]
        decisions += [("ignore", Vote(0, name, [])) for name in document.skips]
        for answer, vote in decisions:
            record = _task_record(document_task(document, codebook, vote))
            name = vote.annotator
            yield {**record, "answer": answer, "_annotator_id": name, "_session_id": name}


def _task_record(task: Task) -> Record:
    """Give the tokens too, since Prodigy refuses spans that miss the edges of its own."""
    text = task.text
    record: Record = {"text": text, "meta": task.payload()}
    if task.offsets:
        record["tokens"] = [
            {"text": text[s:e], "start": s, "end": e, "id": i, "ws": text[e : e + 1].isspace()}
            for i, (s, e) in enumerate(task.offsets)
        ]
    if task.spans is not None:
        record["spans"] = spans = _spans(task)
        if task.codebook.relations:
            record["relations"] = [
                _relation(spans[head], spans[tail], label) for head, tail, label in task.relations
            ]
    offered = {name: list(question.values) for name, question in task.codebook.classes.items()}
    options = (
        []
        if task.partial and task.doubts
        else list(task.codebook.categories(offered, PRODIGY_CLASS))
    )
    if options:
        record["options"] = [{"id": option, "text": option} for option in options]
        record["accept"] = list(task.codebook.categories(task.classes, PRODIGY_CLASS))
        if len(offered) > 1 or any(q.kind == "multiple" for q in task.codebook.classes.values()):
            record["config"] = {"choice_style": "multiple"}
    return record


def _spans(task: Task) -> list[Record]:
    starts = [start for start, _ in task.offsets or []]
    entries = []
    for span in task.spans or []:
        entry: Record = {"start": span.start, "end": span.end, "label": span.label}
        if starts:
            entry["token_start"] = bisect_right(starts, span.start) - 1
            entry["token_end"] = bisect_left(starts, span.end) - 1  # Inclusive.
        if isinstance(span, ConsensusSpan):
            entry["score"] = span.confidence
        entries.append(entry)
    return entries


def _relation(head: Record, child: Record, label: str) -> Record:
    """Name each end by its span, and by that span's last token."""
    tokens = {"head": head.get("token_end"), "child": child.get("token_end")}
    return {**tokens, "head_span": head, "child_span": child, "label": label}
