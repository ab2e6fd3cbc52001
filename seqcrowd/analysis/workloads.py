"""How much each annotator did, and how long it took."""

from math import nan
from typing import NamedTuple

import numpy as np

from seqcrowd.data.arrays import Floats, Ragged
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.tuples import KeywordFields


class _Workload(NamedTuple):
    annotator: str
    votes: int
    empty_votes: int
    skips: int
    scope: list[str] | None


class Workload(KeywordFields, _Workload):
    """What an annotator did. `scope` is None for one who looked for every label.

    The further fields have no position in the tuple. `abstains` says that their silence is no
    evidence, and `median_seconds` is their time per task. `listed_strings` counts the strings that
    they gave without offsets, and `unplaced_rate` is the share of those that are not in the text.
    """

    abstains: bool = False
    median_seconds: float = nan
    listed_strings: int = 0
    unplaced_rate: float = nan


def measure_workloads(corpus: Corpus) -> list[Workload]:
    """Return a row for each annotator."""
    voters, strings = corpus.votes.values, corpus.unplaced_strings
    counts = (
        np.bincount(who, minlength=len(corpus.annotators)).tolist()
        for who in (voters, voters[corpus.spans.lengths == 0], corpus.skips.values)
    )
    abstainers, rows = set(corpus.abstainers), []
    columns = zip(corpus.annotators, *counts, _median_seconds(corpus).tolist(), strict=True)
    for name, votes, empty_votes, skips, seconds in columns:
        listed, unplaced = strings.get(name, (0, 0))
        rows.append(
            Workload(
                annotator=name,
                votes=votes,
                empty_votes=empty_votes,
                skips=skips,
                scope=list(corpus.scopes[name]) if name in corpus.scopes else None,
                abstains=name in abstainers,
                median_seconds=seconds,
                listed_strings=listed,
                unplaced_rate=unplaced / listed if listed else nan,
            )
        )
    return rows


def _median_seconds(corpus: Corpus) -> Floats:
    timed = np.flatnonzero(~np.isnan(corpus.durations))
    seconds = Ragged.from_owners(
        corpus.durations[timed], corpus.votes.values[timed], len(corpus.annotators)
    )
    return np.array([np.median(own) if own else nan for own in seconds.tolist()])
