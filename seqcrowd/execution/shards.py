"""Map a function over the shards of a corpus, and sum the results."""

import operator
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from typing import Any, Generic, TypeVar

from seqcrowd.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class Shards(ABC, Generic[T]):
    """Pieces of work that stay where they are: in memory, on disk or on a cluster."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def map(self, function: Callable[..., R], *arguments: Any) -> Iterator[R]:
        """Yield ``function(shard, *arguments)`` for each shard, in order."""

    @abstractmethod
    def derive(self, function: Callable[..., R], *arguments: Any) -> "Shards[R]":
        """Like `map`, but leave the results beside the shards, as shards of their own."""

    def sum(self, function: Callable[..., R], *arguments: Any) -> R:
        """Like `map`, but add the results up, perhaps into the first."""
        return reduce(operator.iadd, self.map(function, *arguments))


class LocalShards(Shards[T]):
    """Shards that this process works through with threads."""

    def __init__(self, shards: Sequence[T], n_jobs: int | None = None) -> None:
        self._shards = shards
        self._threads = count_threads(n_jobs)

    def __len__(self) -> int:
        return len(self._shards)

    def map(self, function: Callable[..., R], *arguments: Any) -> Iterator[R]:
        def work(i: int) -> R:
            return function(self._shards[i], *arguments)

        if min(self._threads, len(self)) == 1:
            yield from map(work, range(len(self)))
            return
        # Only as many results as there are threads are ever held.
        with ThreadPoolExecutor(self._threads) as pool:
            running: deque[Future[R]] = deque()
            for i in range(len(self)):
                if len(running) == self._threads:
                    yield running.popleft().result()
                running.append(pool.submit(work, i))
            while running:
                yield running.popleft().result()

    def derive(self, function: Callable[..., R], *arguments: Any) -> Shards[R]:
        return LocalShards(list(self.map(function, *arguments)), self._threads)


def count_threads(n_jobs: int | None) -> int:
    """Return `n_jobs` or, for None or -1, the number of cores that this process may use."""
    if n_jobs is None or n_jobs == -1:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if n_jobs < 1:
        raise InputError(f"n_jobs is {n_jobs}", "Give a number of threads, or None for all cores")
    return n_jobs
