"""Folders that keep each annotator's votes apart."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from seqcrowd.corpora.writers.files import FileNames
from seqcrowd.corpora.writers.records import VotedDocument, voted_documents
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.storage.atomic import PathLike, atomic_folder

Votes = list[tuple[VotedDocument, Vote]]


def write_file_per_annotator(
    corpus: Corpus, path: PathLike, suffix: str, write_file: Callable[[Votes, Path], None]
) -> None:
    """Have `write_file` write each annotator's votes to a path that is named after them."""
    by_annotator: dict[str, Votes] = defaultdict(list)
    for document in voted_documents(corpus):
        for vote in document.votes:
            by_annotator[vote.annotator].append((document, vote))
    names = FileNames("annotators' names")
    with atomic_folder(path) as folder:
        for annotator, votes in sorted(by_annotator.items()):
            write_file(votes, folder / f"{names.add(annotator)}{suffix}")
