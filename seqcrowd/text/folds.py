"""Cross-fitting: a tagger for each fold of the text, trained on the other folds.

A tagger that had seen a document's consensus would only repeat it.
"""

import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Array, Bools, Floats, Ints, Ragged, offsets_of, ranges
from seqcrowd.data.documents import Documents
from seqcrowd.data.tags import count_tags, is_inside
from seqcrowd.errors import InputError
from seqcrowd.execution.shards import LocalShards
from seqcrowd.text.features import hash_texts
from seqcrowd.text.tagger import TaggedTokens, Tagger

_TOKENS_PER_BATCH = 100_000
_GOLDEN_RATIO = 2654435769  # Times 2**32. Its multiples spread evenly over the 32-bit numbers.


class Segments(NamedTuple):
    """Documents, of which the long ones are cut into runs of about equally many tokens.

    Attributes
    ----------
    offsets : array of shape (n_segments + 1,)
        Where each segment's tokens begin.
    document : array of shape (n_segments,)
    fold_hash : array of shape (n_segments,)
        A 32-bit number that settles the fold, whatever shard or batch the document comes in.
    """

    offsets: Ints
    document: Ints
    fold_hash: Ints

    @classmethod
    def of(cls, documents: Documents, length: int | None) -> Self:
        """Cut documents into segments of at most `length` tokens; with None, leave them whole."""
        counts = np.ones(len(documents), np.int64)
        if length is not None:
            counts = np.maximum(-(-documents.lengths // length), 1)
        document, number = np.repeat(np.arange(len(counts)), counts), ranges(0 * counts, counts)
        within = documents.lengths[document] * number // counts[document]
        offsets = np.append(documents.offsets[document] + within, documents.n_tokens)
        fold_hash = (hash_texts(documents)[document] + number * _GOLDEN_RATIO) % 2**32
        return cls(offsets, document, fold_hash)

    def tokens(self, chosen: Bools) -> Ragged:
        """Return the tokens of the chosen segments, with a row for each."""
        starts, ends = self.offsets[:-1][chosen], self.offsets[1:][chosen]
        return Ragged(ranges(starts, ends), offsets_of(ends - starts))


@dataclass(frozen=True, eq=False)
class CrossFittedTagger:
    """The fitted tagger of each fold, and the length of the segments that are dealt to folds."""

    taggers: list[Tagger]
    labels: tuple[str, ...]
    segment_length: int | None

    def score_documents(self, documents: Documents) -> Floats:
        """Return each token's log evidence for each tag, of shape (n_tokens, n_tags)."""
        cuts = np.flatnonzero(np.diff(documents.offsets[:-1] // _TOKENS_PER_BATCH)) + 1
        scores = []
        for start, stop in pairwise([0, *cuts.tolist(), len(documents)]):
            batch = documents.take(np.arange(start, stop))
            segments = Segments.of(batch, self.segment_length)
            scores.append(self.score(self.taggers[0].features(batch), segments))
        return np.concatenate(scores)

    def score(self, features: Array, segments: Segments) -> Floats:
        """Like `score_documents`, from the features of the tokens."""
        scores = np.empty((len(features), count_tags(self.labels)), np.float32)
        for fold, tagger in enumerate(self.taggers):
            tokens = segments.tokens(segments.fold_hash % len(self.taggers) == fold).values
            if not len(tokens):
                continue
            found, shape = (
                np.asarray(tagger.score(features[tokens])),
                (len(tokens), scores.shape[1]),
            )
            if found.shape != shape or not np.isfinite(found).all():
                raise InputError(
                    f"The tagger {type(tagger).__name__} gave scores of shape {found.shape}",
                    f"Return finite numbers of shape {shape}, a row for each token",
                )
            scores[tokens] = found
        return scores


def fit_folds(
    tagger: Tagger,
    data: TaggedTokens,
    segments: Segments,
    chosen: Bools,
    starts: list[Tagger] | list[None],
    n_jobs: int | None,
) -> list[Tagger]:
    """Fit a copy of `tagger` from each of `starts`, on the `chosen` segments of the other folds."""

    def fit(fold: int) -> Tagger:
        tokens = segments.tokens(chosen & (segments.fold_hash % len(starts) != fold))
        tags, first = data.tags[tokens.values], tokens.offsets[:-1][tokens.lengths > 0]
        tags[first] -= is_inside(tags[first])  # A span that a segment's start cuts opens anew.
        own = data._replace(
            features=data.features[tokens.values],
            tags=tags,
            offsets=tokens.offsets,
            seed=data.seed + fold,
        )
        fitted = copy.copy(tagger)
        fitted.fit(own, starts[fold])
        return fitted

    return list(LocalShards(range(len(starts)), n_jobs).map(fit))
