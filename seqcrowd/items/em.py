"""The EM loop that all item models share: iterate to convergence, and keep the best restart."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Protocol, TypeVar

from seqcrowd import progress
from seqcrowd.errors import InputError, option, warn

State = TypeVar("State")
Iterations = Iterator[tuple[State, float]]
"""Yields the state and the objective after each EM iteration, without end."""


class Stopping(Protocol):
    """A model's settings for when to stop."""

    max_iter: int
    tol: float


@dataclass(frozen=True, eq=False)
class Run(Generic[State]):
    """The outcome of a fit: its last state, and its objective after each iteration."""

    state: State
    trace: list[float]
    converged: bool


def run_em(starts: Iterable[Iterations[State]], model: Stopping, n_labels: int) -> Run[State]:
    """Run each start until an iteration changes the objective by less than `tol` per label.

    Returns the run that ends highest, with a warning if `max_iter` cut it short. A `tol` of zero
    asks for exactly `max_iter` iterations.
    """
    if not (model.max_iter >= 1 and model.tol >= 0):
        raise InputError(
            f"max_iter is {model.max_iter!r} and tol is {model.tol!r}",
            "Give at least one iteration, and a tolerance of at least 0",
        )
    runs = (_iterate(start, model.max_iter, model.tol * n_labels) for start in starts)
    best = max(runs, key=lambda run: run.trace[-1])
    if model.tol and not best.converged:
        warn(
            f"The fit was still changing after {model.max_iter} iterations. "
            f"Raise {option('max_iter')} to go on."
        )
    return best


def _iterate(start: Iterations[State], max_iter: int, tolerance: float) -> Run[State]:
    trace: list[float] = []
    with progress.task("Fitting") as advance:
        for state, objective in islice(start, max_iter):
            trace.append(objective)
            advance(1)
            if len(trace) > 1 and abs(objective - trace[-2]) < tolerance:
                return Run(state, trace, converged=True)
    return Run(state, trace, converged=False)
