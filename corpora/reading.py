"""Read votes, gold and consensus from any supported format."""

from typing import Any

from seqcrowd.corpora.importing import load
from seqcrowd.corpora.readers.consensus import read_consensus_rows
from seqcrowd.corpora.rows import json_rows
from seqcrowd.corpora.settings import Settings
from seqcrowd.corpora.sources import opened
from seqcrowd.corpora.summary import Weight
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.storage.atomic import PathLike


def read(source: Any, **settings: Any) -> Corpus:
    """Read votes."""
    corpus, summary = load(source, Settings(**settings))
    summary.warn(Weight.REPAIR, Weight.WARNING)
    return corpus


def read_consensus(path: PathLike) -> Consensus:
    """Read a consensus file back, with all its fields."""
    with opened([path]) as files:
        return read_consensus_rows(row for file in files for row in json_rows(file))
