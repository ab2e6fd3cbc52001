"""Where the shards of a corpus are worked on."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from seqcrowd.data.corpus import Corpus
from seqcrowd.errors import InputError
from seqcrowd.execution.disk import DiskShards
from seqcrowd.execution.shards import LocalShards, Shards, count_threads
from seqcrowd.storage.shards import ShardedCorpus

if TYPE_CHECKING:
    from distributed import Client

AnyCorpus = Corpus | ShardedCorpus | Shards[Corpus]
"""A corpus in memory, on disk or on a cluster."""

# Every shard returns tables of its own, so a small one would cost more than its thread saves.
_MIN_TOKENS_PER_TAG = 2_000
# Voting and decoding hold a few numbers for each token and tag of a shard.
_MAX_TOKENS_TIMES_TAGS = 25_000_000


def as_shards(corpus: AnyCorpus, n_jobs: int | None) -> Shards[Corpus]:
    """Return the shards of a corpus; one in memory is cut into a shard for each thread."""
    if isinstance(corpus, Shards):
        return corpus
    if isinstance(corpus, ShardedCorpus):
        return DiskShards(corpus, corpus.folder.parent, n_jobs)
    if not isinstance(corpus, Corpus):
        raise not_a_corpus(corpus, "The votes")
    worthwhile = corpus.documents.n_tokens // (_MIN_TOKENS_PER_TAG * corpus.n_tags)
    threads = max(min(count_threads(n_jobs), worthwhile), 1)
    turns = 1 + corpus.documents.n_tokens * corpus.n_tags // (threads * _MAX_TOKENS_TIMES_TAGS)
    return LocalShards(_cut(corpus, threads * turns), n_jobs)


def not_a_corpus(value: object, role: str) -> InputError:
    """Return the error for something that was given in place of a corpus."""
    argument = repr(os.fspath(value)) if isinstance(value, str | os.PathLike) else "..."
    return InputError(
        f"{role} must be a Corpus, not a {type(value).__name__}",
        f"Read them first, with seqcrowd.read({argument})",
    )


def distribute(corpus: Corpus | ShardedCorpus, client: "Client") -> Shards[Corpus]:
    """Share a corpus out among the workers of a Dask cluster, for a model's `fit`.

    The workers need the same release of seqcrowd, and no access to this machine's files.
    """
    from seqcrowd.execution.cluster import ClusterShards

    if isinstance(corpus, Corpus):
        return ClusterShards.of(_cut(corpus, sum(client.nthreads().values())), client)
    return ClusterShards.of(corpus, client)


def _cut(corpus: Corpus, n: int) -> Sequence[Corpus]:
    """Cut a corpus into at most `n` runs of documents, of about equally many tokens."""
    if n <= 1 or len(corpus) <= 1:
        return [corpus]
    documents = corpus.documents
    cuts = np.searchsorted(documents.offsets, np.arange(1, n) * documents.n_tokens / n).tolist()
    return [corpus.between(*pair) for pair in pairwise(sorted({0, *cuts, len(corpus)}))]
