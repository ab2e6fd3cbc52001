"""Label Studio's import format: an array of tasks, with spans as predictions."""

from collections.abc import Iterable, Iterator, Sequence

from seqcrowd.corpora.writers.files import write_json_array
from seqcrowd.corpora.writers.options import WriteOptions
from seqcrowd.corpora.writers.records import Record, voted_documents
from seqcrowd.corpora.writers.tasks import Task, document_task
from seqcrowd.data.consensus import ConsensusSpan
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.spans import Span
from seqcrowd.storage.atomic import PathLike


def write_tasks(tasks: Iterable[Task], path: PathLike, options: WriteOptions) -> None:
    """Write tasks, with all of a task's spans in one prediction."""
    write_json_array((_task_record(task, options) for task in tasks), path)


def write_votes(corpus: Corpus, path: PathLike, options: WriteOptions) -> None:
    """Write each vote as a prediction named after its annotator.

    An annotation could only be imported under the name of one of the project's own users.
    """
    write_json_array(_vote_records(corpus, options), path)


def _task_record(task: Task, options: WriteOptions) -> Record:
    record: Record = {"data": {**task.payload(), options.text_key: task.text}}
    if task.spans is not None:
        prediction = _prediction("seqcrowd", task.text, task.spans, options)
        if task.confidence is not None:
            prediction["score"] = task.confidence
        record["predictions"] = [prediction]
    return record


def _vote_records(corpus: Corpus, options: WriteOptions) -> Iterator[Record]:
    for document in voted_documents(corpus):
        predictions = [
            _prediction(vote.annotator, document.text, document.spans(vote), options, f"v{i}")
            for i, vote in enumerate(document.votes)
        ]
        yield {**_task_record(document_task(document), options), "predictions": predictions}


def _prediction(
    author: str,
    text: str,
    spans: Sequence[Span | ConsensusSpan],
    options: WriteOptions,
    id_prefix: str = "",
) -> Record:
    regions = []
    for i, span in enumerate(spans):
        quoted = text[span.start : span.end]
        region: Record = {
            "id": f"{id_prefix}r{i}",
            "from_name": options.from_name,
            "to_name": options.to_name,
            "type": "labels",
            "value": {"start": span.start, "end": span.end, "text": quoted, "labels": [span.label]},
        }
        if isinstance(span, ConsensusSpan):
            region["score"] = span.confidence
        regions.append(region)
    return {"model_version": author, "result": regions}
