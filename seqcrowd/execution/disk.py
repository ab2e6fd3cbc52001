"""Shards that stay on disk, so that memory holds only those being worked on."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Generic

import numpy as np

from seqcrowd.execution.shards import LocalShards, R, Shards, T
from seqcrowd.storage.shards import load_array


class DiskShards(LocalShards[T]):
    """A sequence that loads each shard on access, and a folder beside which to keep scratch."""

    def __init__(self, shards: Sequence[T], scratch: Path, n_jobs: int | None = None) -> None:
        super().__init__(shards, n_jobs)
        self._scratch = scratch

    def derive(self, function: Callable[..., R], *arguments: Any) -> Shards[R]:
        derived = _Derived(
            len(self), lambda i: function(self._shards[i], *arguments), self._scratch
        )
        return DiskShards(derived, self._scratch, self._threads)


class _Derived(Sequence[R], Generic[R]):
    """Results that are never kept in memory.

    A named tuple of arrays, which is what the rounds read again and again, is written once and
    then mapped. Anything else is computed on each access.
    """

    def __init__(self, length: int, compute: Callable[[int], R], scratch: Path) -> None:
        self._length, self._compute = length, compute
        self._written: dict[int, Any] = {}
        self._folder = Path(tempfile.mkdtemp(prefix=".seqcrowd-", dir=scratch))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, i: Any) -> Any:
        if kind := self._written.get(i):
            return kind._make(load_array(self._folder / f"{i}.{name}.npy") for name in kind._fields)
        result: Any = self._compute(i)
        if hasattr(result, "_fields") and all(isinstance(x, np.ndarray) for x in result):
            for name, array in result._asdict().items():
                np.save(self._folder / f"{i}.{name}.npy", array, allow_pickle=False)
            self._written[i] = type(result)
        return result
