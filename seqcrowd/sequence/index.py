"""The numbering of tags, annotators, words and cells that all shards of a fit share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seqcrowd.annotators import Cells
from seqcrowd.chain.inputs import Evidence
from seqcrowd.chain.kernels import UNIT
from seqcrowd.data.arrays import Bools, Floats, Ints, Ragged, positions
from seqcrowd.data.corpus import Corpus, looked_for
from seqcrowd.data.tags import count_tags, tag_names
from seqcrowd.sequence.token_labels import token_labels, uncovered


@dataclass(frozen=True, eq=False)
class Index:
    """Names in the order of their numbers, and the cells in use.

    Most labels are O after O. The chain is therefore told that each vote says so throughout, and
    then corrected at the other tokens. Its table has a row for each cell, then one for each
    annotator's leaving a token open; all but the O-after-O rows hold the difference from those.

    Attributes
    ----------
    keys : array of shape (n_cells,)
        Each cell's position in a table of annotator, previous tag and given tag, ascending.
        Every annotator's O after O is among them.
    """

    labels: tuple[str, ...]
    annotators: tuple[str, ...]
    scopes: Mapping[str, tuple[str, ...]]
    vocabulary: Sequence[str]
    keys: Ints

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        """Index one corpus."""
        labelled, shape = (
            token_labels(corpus),
            (len(corpus.annotators), corpus.n_tags, corpus.n_tags),
        )
        outside = np.arange(shape[0]) * corpus.n_tags**2
        keys = _distinct([np.ravel_multi_index(labelled[1:], shape), outside])
        vocabulary = corpus.documents.vocabulary
        return cls(corpus.labels, corpus.annotators, corpus.scopes, vocabulary, keys)

    @classmethod
    def union(cls, parts: Sequence[Self], vocabulary: Sequence[str] | None = None) -> Self:
        """Return the union of several indices, with the given vocabulary if there is one.

        Of two scopes for one annotator, the later counts.
        """
        if vocabulary is None:
            vocabulary = parts[0].vocabulary
            if any(part.vocabulary is not vocabulary for part in parts):
                vocabulary = list(dict.fromkeys(w for part in parts for w in part.vocabulary))
        labels = tuple(sorted({label for part in parts for label in part.labels}))
        annotators = tuple(sorted({name for part in parts for name in part.annotators}))
        scopes = {name: scope for part in parts for name, scope in part.scopes.items()}
        keys = _distinct(part._keys_among(labels, annotators) for part in parts)
        return cls(labels, annotators, scopes, vocabulary, keys)

    @property
    def n_tags(self) -> int:
        """The number of tags."""
        return count_tags(self.labels)

    @cached_property
    def cells(self) -> Cells:
        """The cells, in the order of `keys`."""
        annotator, previous, given = np.unravel_index(self.keys, self._shape)
        return Cells(annotator, previous, given, *self._shape[:2])

    @cached_property
    def tags_in_scope(self) -> Bools:
        """Whether an annotator could give a tag, of shape (n_annotators, n_tags)."""
        looked = looked_for(self.annotators, self.labels, self.scopes)
        return np.column_stack([np.ones(len(looked), bool), np.repeat(looked, 2, axis=1)])

    def cells_in(self, other: "Index") -> Ints:
        """Return each cell's number in another index, or -1."""
        keys = self._keys_among(other.labels, other.annotators)
        return np.where(np.isin(keys, other.keys), np.searchsorted(other.keys, keys), -1)

    def tags_in(self, labels: Sequence[str]) -> Ints:
        """Return each tag's number under other labels, or -1."""
        return positions(tag_names(self.labels), tag_names(labels))

    def encode(self, corpus: Corpus, fixed: Ints) -> Evidence:
        """Return the chain's evidence for a corpus that has this index's labels and cells."""
        documents, labelled = corpus.documents, token_labels(corpus)
        who = positions(corpus.annotators, self.annotators)
        keys = np.ravel_multi_index(
            (who[labelled.annotator], labelled.previous, labelled.given), self._shape
        )
        open_tokens, open_annotators = uncovered(corpus)
        rows = [np.searchsorted(self.keys, keys), len(self.keys) + who[open_annotators]]
        token_rows = Ragged.from_owners(
            np.concatenate(rows).astype(np.int32),
            np.concatenate([labelled.token, open_tokens]),
            documents.n_tokens,
        )
        words = positions(documents.vocabulary, self.vocabulary)
        words[words < 0] = len(self.vocabulary)
        return Evidence(
            offsets=np.array(documents.offsets, np.int64),
            words=words[documents.words.values],
            sequence_rows=self.outside[who[corpus.votes.values]].astype(np.int32),
            sequence_offsets=np.array(corpus.votes.offsets, np.int64),
            token_rows=token_rows.values,
            token_offsets=token_rows.offsets,
            scores=np.empty((0, self.n_tags), np.float32),
            fixed=fixed,
        )

    def chain_rows(self, log_likelihood: Floats) -> Floats:
        """Lay a table of cells out as the chain's rows."""
        outside = log_likelihood[self.outside]
        rows = (-outside)[self._row_annotators]
        rows[: len(log_likelihood)] += log_likelihood
        rows[self.outside] = outside
        return rows

    def cell_counts(self, rows: Ints) -> Floats:
        """Turn the chain's statistics of its rows into the counts of the cells."""
        cells, outside = rows[: len(self.keys)], rows[self.outside]
        others = np.add.reduceat(cells, self.outside) - outside + rows[len(self.keys) :]
        counts = cells * UNIT
        counts[self.outside] = (outside - others) * UNIT
        return counts

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(self.annotators), self.n_tags, self.n_tags

    @cached_property
    def outside(self) -> Ints:
        """Each annotator's O-after-O cell, which is their first."""
        return np.searchsorted(self.keys, np.arange(len(self.annotators)) * self.n_tags**2)

    @cached_property
    def _row_annotators(self) -> Ints:
        return np.concatenate([self.cells.annotator, np.arange(len(self.annotators))])

    def _keys_among(self, labels: Sequence[str], annotators: Sequence[str]) -> Ints:
        """Return the cells' keys under other names, or -1 where those lack one."""
        tags, cells, n_tags = self.tags_in(labels), self.cells, count_tags(labels)
        who = positions(self.annotators, annotators).astype(np.int64)[cells.annotator]
        previous, given = tags[cells.previous], tags[cells.given]
        keys = (who * n_tags + previous) * n_tags + given
        return np.where((who < 0) | (previous < 0) | (given < 0), -1, keys)


def _distinct(keys: Iterable[Ints]) -> Ints:
    ordered = np.sort(np.concatenate(list(keys)))
    distinct: Ints = ordered[np.diff(ordered, prepend=-1) != 0]
    return distinct
