"""doccano's JSONL. Offsets are UTF-16 units, which is what its interface counts."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from seqcrowd.corpora.writers.files import write_json_lines
from seqcrowd.corpora.writers.folders import write_file_per_annotator
from seqcrowd.corpora.writers.options import WriteOptions
from seqcrowd.corpora.writers.records import Record, VotedDocument
from seqcrowd.corpora.writers.tasks import Task, document_task
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.storage.atomic import PathLike

_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")


def write_tasks(tasks: Iterable[Task], path: PathLike, options: WriteOptions) -> None:
    """Write a line per task."""
    write_json_lines(map(_task_record, tasks), path)


def write_votes(corpus: Corpus, path: PathLike, options: WriteOptions) -> None:
    """Write a folder with a file per annotator, which lists only what they voted on."""

    def write_file(votes: Iterable[tuple[VotedDocument, Vote]], file: PathLike) -> None:
        write_tasks((document_task(doc, doc.spans(vote)) for doc, vote in votes), file, options)

    write_file_per_annotator(corpus, path, ".jsonl", write_file)


def _task_record(task: Task) -> Record:
    wide = [match.start() for match in _TWO_UNITS.finditer(task.text)]
    spans = [
        [*(edge + bisect_left(wide, edge) for edge in (span.start, span.end)), span.label]
        for span in task.spans or []
    ]
    return {**task.payload(), "text": task.text, "label": spans}
