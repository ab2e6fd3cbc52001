"""Run the steps of an import as ordered maps: in this process, in others, or on a cluster."""

import gc
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, nullcontext
from typing import Self, TypeVar

from seqcrowd.corpora.importing.tokenising import do_without_torch
from seqcrowd.errors import InputError, SeqcrowdError, naming_flags, option

T = TypeVar("T")
R = TypeVar("R")

_IDLE_SECONDS = 30  # After which a worker ends, as it must if its parent was killed.


class Workers:
    """Where the work of one import is done. Processes start when first needed.

    Parameters
    ----------
    n_jobs : int, optional
        The most processes; by default one for each core.
    executor : Executor, optional
        Runs the work instead, `n_jobs` tasks at a time.
    """

    def __init__(self, n_jobs: int | None = None, executor: Executor | None = None) -> None:
        if n_jobs is not None and n_jobs < 1 and n_jobs != -1:
            raise InputError(f"{option('n_jobs')} is {n_jobs}", "Give a number of 1 or more")
        self._n_jobs = None if n_jobs == -1 else n_jobs
        self._executor, self._is_own = executor, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None and self._is_own:
            self._executor.shutdown(kill_workers=True)  # type: ignore[call-arg]

    @property
    def are_running(self) -> bool:
        """Whether `map` works elsewhere than in this process."""
        return self._executor is not None

    def start(self) -> None:
        """Start processes, unless there is only one core or they are not allowed here."""
        if self.are_running or self._n_jobs == 1 or multiprocessing.current_process().daemon:
            return
        # Unlike multiprocessing, loky neither forks threads nor runs the user's script again.
        from joblib.externals import loky

        self._n_jobs = self._n_jobs or loky.cpu_count()
        if self._n_jobs > 1:
            self._executor = loky.ProcessPoolExecutor(
                self._n_jobs, timeout=_IDLE_SECONDS, initializer=do_without_torch
            )
            self._is_own = True

    def map(self, function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        """Yield the result of each task, in order, with only a few under way at a time."""
        names_flags = option("strict").startswith("--")
        if self._executor is None:
            yield from (_run(function, task, names_flags) for task in tasks)
            return
        running: deque[Future[R]] = deque()
        try:
            for task in tasks:
                running.append(self._executor.submit(_run, function, task, names_flags))
                if len(running) > 2 * (self._n_jobs or 1):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except BrokenExecutor:
            raise SeqcrowdError(
                "A process that was reading the input has died, perhaps for want of memory. "
                f"Try again with {option('n_jobs', 1)}."
            ) from None


def _run(function: Callable[[T], R], task: T, names_flags: bool) -> R:
    with naming_flags() if names_flags else nullcontext(), without_collection():
        return function(task)


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the cycle collector, which would scan every record many times and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
