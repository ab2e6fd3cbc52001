"""A linear chain of tags whose evidence is a sum of rows of tables."""

import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from seqcrowd.chain import kernels
from seqcrowd.data.arrays import Floats, Ints, Ragged
from seqcrowd.data.tags import decode_spans
from seqcrowd.execution.lanes import LANES


class Features(NamedTuple):
    """Which evidence bears on each token of some sequences.

    A token's log evidence for each tag is the sum of its sequence's rows and its own rows of
    ``Weights.rows``, its word's row of ``Weights.words``, and its row of `scores`. Evidence that
    holds along nearly all of a sequence is thus stated once, and corrected where it does not.

    Attributes
    ----------
    offsets : int64 array of shape (n_sequences + 1,)
        Where each sequence's tokens begin.
    words : int32 array of shape (n_tokens,)
    sequence_rows, sequence_offsets, token_rows, token_offsets : int32 and int64 arrays
        The rows of each sequence and of each token, packed.
    scores : float32 array of shape (n_tokens or 0, n_tags)
    fixed : int32 array of shape (n_tokens or 0,)
        A token's tag where it is known, else -1.
    """

    offsets: Ints
    words: Ints
    sequence_rows: Ints
    sequence_offsets: Ints
    token_rows: Ints
    token_offsets: Ints
    scores: Floats
    fixed: Ints

    def with_scores(self, scores: Floats) -> Self:
        """Return the same features with other dense evidence."""
        return self._replace(scores=np.ascontiguousarray(scores, np.float32))


class Weights(NamedTuple):
    """Log potentials, with a column for each tag.

    `transitions` has a row for each previous tag, and a sequence starts as though tag 0 came
    before it. With a single row, tokens are independent.
    """

    rows: Floats
    words: Floats
    transitions: Floats


@dataclass(eq=False)
class Statistics:
    """How often each weight is expected to apply, and the log normaliser of the sequences.

    They are whole multiples of ``2**-30``, held as integers. Their sums are therefore exact,
    and no result depends on how sequences are shared out among threads or machines.
    """

    rows: Ints
    words: Ints
    transitions: Ints
    log_normaliser: int

    def __add__(self, other: "Statistics") -> "Statistics":
        return copy.deepcopy(self).__iadd__(other)

    def __iadd__(self, other: "Statistics") -> Self:
        self.rows += other.rows
        self.words += other.words
        self.transitions += other.transitions
        self.log_normaliser += other.log_normaliser
        return self


class Decoding(NamedTuple):
    """The likeliest tags of some sequences, and how likely they and others are.

    `candidates` are rows of (start, end, label), with repeats: the spans that were asked about,
    and all others of some probability.
    """

    tags: Ints
    spans: Ragged
    span_probability: Floats
    sequence_probability: Floats
    marginals: Floats
    candidates: Ragged
    candidate_probability: Floats


def expect(features: Features, weights: Weights) -> Statistics:
    """Run forward-backward over the sequences that have rows or known tags."""
    counts = [np.zeros((len(table) + LANES, table.shape[1]), np.int64) for table in weights]
    log_normalisers = kernels.expect(features, *_tables(weights), *counts)
    rows, words, transitions = (table[:-LANES] for table in counts)
    return Statistics(rows, words, transitions, sum(log_normalisers.tolist()))


def decode(
    features: Features, weights: Weights, asked: Ragged | None = None, sharpness: Floats | float = 1
) -> Decoding:
    """Find each sequence's likeliest IOB2 tags, with the probabilities of tags and spans.

    `weights.transitions` must exclude illegal moves. A sequence's potentials are all raised to
    the power of its `sharpness`, which changes the probabilities but not the likeliest tags.
    """
    n_sequences = len(features.offsets) - 1
    asked = Ragged.empty(n_sequences, 3) if asked is None else asked
    powers = np.full(n_sequences, sharpness, float)
    tags, marginals, sequence_probability, span_probability, found, offsets = kernels.decode(
        features, *_tables(weights), powers, asked.values, asked.offsets
    )
    return Decoding(
        tags=tags,
        spans=decode_spans(tags, features.offsets),
        span_probability=span_probability,
        sequence_probability=sequence_probability,
        marginals=marginals,
        candidates=Ragged(found[:, :3].astype(np.int32), offsets),
        candidate_probability=found[:, 3],
    )


def _tables(weights: Weights) -> tuple[Floats, Floats, Floats]:
    rows, words = (np.ascontiguousarray(table, float) for table in weights[:2])
    return rows, words, kernels.exponentiate_moves(weights.transitions)
