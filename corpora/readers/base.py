"""What every reader is given."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from seqcrowd.corpora.files import File
from seqcrowd.corpora.records import Record
from seqcrowd.corpora.settings import Settings
from seqcrowd.corpora.summary import Summary


class Context(NamedTuple):
    """The user's settings, the summary to report to, and all files in the reader's format."""

    settings: Settings
    summary: Summary
    files: Sequence[File] = ()


Reader = Callable[[File, Context], Iterator[Record]]
