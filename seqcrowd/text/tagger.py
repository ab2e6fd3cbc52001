"""A tagger that never scores a document with weights that were learnt from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seqcrowd.chain.kernels import exponentiate_moves
from seqcrowd.data.arrays import Array, Floats, Ints
from seqcrowd.execution.shards import LocalShards
from seqcrowd.text import crf
from seqcrowd.text.features import HASH_BITS, Reading

_FOLDS = 5
_EPOCHS = 3
_ENCODED_EPOCHS = 2  # More would only fit the mistakes of the consensus.
_STEP = 2.0**-8  # Sparse weights are kept as whole multiples of this, and so compress well.
_BATCH = 20_000


@dataclass(frozen=True, eq=False)
class Tagger:
    """A linear-chain CRF for each fold of documents, trained on the other folds.

    Were it to see a document's own consensus, it would only repeat it. The CRF shares the
    aggregator's transitions, so its scores are evidence on the same chain. Unlike a classifier
    of tokens, it does not count a long span's words as so many independent witnesses.

    Attributes
    ----------
    keys : array of shape (n_features,)
        The hashes of the features met in training.
    sparse : int16 array of shape (n_folds, n_features + 1, n_tags)
        Their weights, then zeros for all other features.
    dense : array of shape (n_folds, n_tags, width)
        The weights of an encoder's vectors, once `centre` is taken from those.
    """

    keys: Ints
    sparse: Ints
    dense: Floats
    centre: Floats

    @classmethod
    def train(cls, reading: Reading, tags: Ints, transitions: Floats, n_jobs: int | None) -> Self:
        """Learn to predict these tags, given the log transitions."""
        features, n_tags = reading.features, len(transitions)
        keys = np.flatnonzero(np.bincount(features.values.ravel())).astype(np.int32)
        rows = _slots(keys)[features.values]
        vectors = reading.encodings.astype(np.float32)
        centre = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        vectors -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", vectors, vectors) / len(vectors)) + np.float32(1e-6)
        vectors /= spread
        moves, tags = exponentiate_moves(transitions), tags.astype(np.int32)
        epochs = _ENCODED_EPOCHS if vectors.size else _EPOCHS

        def train_fold(fold: int) -> tuple[Ints, Floats]:
            others = np.flatnonzero(reading.lots % _FOLDS != fold)
            # RandomState, because NumPy promises never to change its stream.
            shuffled = np.random.RandomState(fold).permutation
            order = np.concatenate([shuffled(others) for _ in range(epochs)])
            sparse = np.zeros((len(keys) + 1, n_tags), np.float32)
            dense = np.zeros((n_tags, len(centre)), np.float32)
            crf.descend(rows, vectors, tags, features.offsets, order, moves, sparse, dense)
            always_shown = sparse[rows[0, 0]].copy()
            sparse *= 1 - crf.DROPOUT
            sparse[rows[0, 0]] = always_shown
            return np.rint(sparse / _STEP).astype(np.int16), dense / spread

        sparse, dense = zip(*LocalShards(range(_FOLDS), n_jobs).map(train_fold), strict=True)
        return cls(keys, np.stack(sparse), np.stack(dense), centre)

    def scores(self, reading: Reading) -> Floats:
        """Return each token's log evidence for each tag."""
        features = reading.features
        folds = np.repeat(reading.lots % len(self.sparse), features.lengths)
        scores = np.zeros((len(folds), self.sparse.shape[2]), np.float32)
        crf.add_sparse_scores(features.values, self._slots, folds, self.sparse, scores)
        scores *= _STEP
        for start in range(0, len(folds) if self.dense.size else 0, _BATCH):
            for fold, weights in enumerate(self.dense):
                tokens = start + np.flatnonzero(folds[start : start + _BATCH] == fold)
                scores[tokens] += np.einsum(
                    "ti,ji->tj", reading.encodings[tokens] - self.centre, weights
                )
        return scores

    def to_stored(self) -> dict[str, Array]:
        """Return the arrays to store."""
        return {name: getattr(self, name) for name in ("keys", "sparse", "dense", "centre")}

    @classmethod
    def from_stored(cls, arrays: dict[str, Array], n_tags: int) -> Self:
        """Undo `to_stored`, checking all that the kernels rely on."""
        tagger = cls(**arrays)
        n_folds = len(tagger.sparse)
        if not (
            n_folds
            and tagger.sparse.dtype == np.int16
            and tagger.sparse.shape == (n_folds, len(tagger.keys) + 1, n_tags)
            and tagger.dense.shape == (n_folds, n_tags, len(tagger.centre))
            and tagger._slots.max() == len(tagger.keys)
        ):
            raise ValueError("its tagger does not fit its tags")
        return tagger

    def __reduce__(self) -> tuple[type[Self], tuple[Array, ...]]:
        return type(self), tuple(self.to_stored().values())  # Not the large table of slots.

    @cached_property
    def _slots(self) -> Ints:
        return _slots(self.keys)


def _slots(keys: Ints) -> Ints:
    """Return the row of every possible hash."""
    slots = np.full(1 << HASH_BITS, len(keys), np.int32)
    slots[keys] = np.arange(len(keys))
    return slots
