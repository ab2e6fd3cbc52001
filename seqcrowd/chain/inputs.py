"""What inference on a chain takes: the evidence at each token, and the weights."""

from typing import NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Floats, Ints


class Evidence(NamedTuple):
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
        """Return the same evidence with other dense evidence."""
        return self._replace(scores=np.ascontiguousarray(scores, np.float32))


class Weights(NamedTuple):
    """Log potentials, with a column for each tag.

    `transitions` has a row for each previous tag, and a sequence starts as though tag 0 came
    before it. With a single row, tokens are independent.
    """

    rows: Floats
    words: Floats
    transitions: Floats
