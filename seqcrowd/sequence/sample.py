"""A sample of the voted documents, which bounds the cost of what is learnt in one process."""

from typing import NamedTuple, Self

import numpy as np

from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import Documents
from seqcrowd.sequence.answers import gather
from seqcrowd.sequence.fit_data import FitData
from seqcrowd.sequence.prepared import PreparedShard
from seqcrowd.text.features import hash_texts

_LONG = 2_000  # Tokens. A longer document is likelier to be drawn, and is then used in part.


class Sample(NamedTuple):
    """Documents in an order that depends on their text alone, and the share of each to use."""

    shard: PreparedShard
    token_share: Floats

    @classmethod
    def draw(cls, data: FitData, n_tokens: int) -> Self:
        """Draw about `n_tokens` tokens, the same ones however the corpus is sharded."""
        share = min(n_tokens / max(data.stats.n_voted_tokens, 1), 1)
        corpus = gather(data.shards, _drawn, share)
        corpus = corpus.take(np.argsort(hash_texts(corpus.documents), kind="stable"))
        shard = PreparedShard.of(corpus, data.labels, data.truth)
        return cls(shard, share / _chance(corpus.documents, share))


def _chance(documents: Documents, share: float) -> Floats:
    chance: Floats = np.minimum(share * np.maximum(documents.lengths / _LONG, 1), 1)
    return chance


def _drawn(corpus: Corpus, share: float) -> Ints:
    drawn = hash_texts(corpus.documents) < 2**32 * _chance(corpus.documents, share)
    return np.flatnonzero(drawn & (corpus.votes.lengths > 0))
