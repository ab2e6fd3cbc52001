"""Expected counts, the sufficient statistics of a model."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seqcrowd.annotators.base import sum_rows
from seqcrowd.chain.kernels import UNIT
from seqcrowd.chain.model import Statistics
from seqcrowd.data.arrays import Array, Floats, Ints, positions
from seqcrowd.sequence.index import Index


@dataclass(frozen=True, eq=False)
class ExpectedCounts:
    """How often each cell, word and previous tag is expected to have met each true tag.

    `transitions` has a single row if the tokens were taken to be independent.
    """

    index: Index
    cells: Floats
    words: Floats
    transitions: Floats

    @classmethod
    def zero(cls, index: Index) -> Self:
        """Return the counts of no data."""
        heights = len(index.keys), len(index.vocabulary), index.n_tags
        return cls(index, *(np.zeros((height, index.n_tags)) for height in heights))

    @classmethod
    def from_statistics(cls, index: Index, statistics: Statistics) -> Self:
        """Read the chain's statistics."""
        words, transitions = statistics.words[:-1] * UNIT, statistics.transitions * UNIT
        return cls(index, index.cell_counts(statistics.rows), words, transitions)

    @property
    def tables(self) -> tuple[Floats, Floats, Floats]:
        """The counts of cells, words and transitions."""
        return self.cells, self.words, self.transitions

    def __add__(self, other: "ExpectedCounts") -> "ExpectedCounts":
        transitions = self.transitions, other.transitions
        if len(self.transitions) != len(other.transitions):
            transitions = self.tag_totals, other.tag_totals
        return ExpectedCounts(
            self.index, self.cells + other.cells, self.words + other.words, np.add(*transitions)
        )

    def __sub__(self, other: "ExpectedCounts") -> "ExpectedCounts":
        return self + other * -1

    def __mul__(self, factor: float) -> "ExpectedCounts":
        return ExpectedCounts(self.index, *(factor * table for table in self.tables))

    @property
    def tag_totals(self) -> Floats:
        """The count of each true tag, as one row."""
        totals: Floats = self.transitions.sum(axis=0, keepdims=True)
        return totals

    @property
    def n_spans(self) -> float:
        """The expected number of true spans."""
        return float(self.tag_totals[0, 1::2].sum())

    def clipped(self) -> "ExpectedCounts":
        """Return the counts with zero in place of negative ones."""
        return ExpectedCounts(self.index, *(np.maximum(table, 0) for table in self.tables))

    def share_of_marks(self, annotators: Collection[str]) -> float:
        """Return the share of all marked spans that these annotators marked."""
        cells = self.index.cells
        marks = self.cells.sum(axis=1) * (cells.given % 2)
        theirs = np.isin(self.index.annotators, list(annotators))[cells.annotator]
        return round(float(marks[theirs].sum() / max(marks.sum(), 1)), 6)

    def recall(self, prior_spans: float = 10.0) -> Floats:
        """Return how often each annotator starts a span where one of that label starts.

        The shape is (n_annotators + 1, n_labels). The last row is the mean over all annotators,
        toward which each is drawn by `prior_spans`.
        """
        cells, starts = self.index.cells, self.cells[:, 1::2]
        is_right = cells.given[:, None] == np.arange(1, self.index.n_tags, 2)
        found, seen = (
            sum_rows(table, cells.annotator, cells.n_annotators + 1)
            for table in (starts * is_right, starts)
        )
        mean = (found.sum(axis=0) + 0.5) / (seen.sum(axis=0) + 1)
        recall: Floats = (found + prior_spans * mean) / (seen + prior_spans)
        return recall

    def onto(self, index: Index) -> "ExpectedCounts":
        """Renumber the counts. What the other index lacks is left out; what it adds counts zero."""
        mine, tags = self.index, self.index.tags_in(index.labels)

        def move(table: Floats, rows: Ints, height: int) -> Floats:
            if mine.labels == index.labels and np.array_equal(rows, np.arange(height)):
                return table
            moved = np.zeros((height + 1, index.n_tags + 1))
            moved[np.ix_(rows, tags)] = table
            return moved[:-1, :-1].copy()

        words = positions(mine.vocabulary, index.vocabulary)
        previous = tags[: len(self.transitions)]
        return ExpectedCounts(
            index,
            move(self.cells, mine.cells_in(index), len(index.keys)),
            move(self.words, words, len(index.vocabulary)),
            move(self.transitions, previous, index.n_tags if len(previous) > 1 else 1),
        )

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return JSON content and arrays."""
        index = self.index
        content = {
            "labels": index.labels,
            "annotators": index.annotators,
            "scopes": dict(index.scopes),
            "vocabulary": list(index.vocabulary),
        }
        names = "keys", "cells", "words", "transitions"
        return content, dict(zip(names, (index.keys, *self.tables), strict=True))

    @classmethod
    def from_stored(cls, content: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Undo `to_stored`, checking all that the kernels rely on."""
        index = Index(
            labels=tuple(content["labels"]),
            annotators=tuple(content["annotators"]),
            scopes={name: tuple(labels) for name, labels in content["scopes"].items()},
            vocabulary=content["vocabulary"],
            keys=arrays["keys"].astype(np.int64),
        )
        counts = cls(
            index, *(arrays[name].astype(float) for name in ("cells", "words", "transitions"))
        )
        n_tags = index.n_tags
        if not (
            counts.cells.shape == (len(index.cells), n_tags)
            and counts.words.shape == (len(index.vocabulary), n_tags)
            and counts.transitions.shape in ((1, n_tags), (n_tags, n_tags))
            and all(np.isfinite(table).all() and (table >= 0).all() for table in counts.tables)
        ):
            raise ValueError("its counts do not fit its names")
        return counts
