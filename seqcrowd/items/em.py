"""The one loop of expectation-maximisation: rounds until convergence, and the best of restarts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Protocol, TypeVar

from seqcrowd import progress
from seqcrowd.errors import InputError, warn

State = TypeVar("State")
Rounds = Iterator[tuple[State, float]]
"""An endless supply of rounds: what each has learnt, and the objective that it has reached."""


class Stopping(Protocol):
    """A model's settings for when to stop."""

    max_iter: int
    tol: float


@dataclass(frozen=True, eq=False)
class Run(Generic[State]):
    """The outcome of a fit: its last state, and its objective after each round."""

    state: State
    trace: list[float]
    converged: bool


def converge(starts: Iterable[Rounds[State]], model: Stopping, n_labels: int) -> Run[State]:
    """Follow each start until a round changes the objective by less than `tol` a label.

    Returns the run that ends highest, with a warning if `max_iter` cut it short. A `tol` of zero
    asks for exactly `max_iter` rounds.
    """
    if not (model.max_iter >= 1 and model.tol >= 0):
        raise InputError(
            f"max_iter is {model.max_iter!r} and tol is {model.tol!r}",
            "Give at least one round, and a tolerance of at least 0",
        )
    runs = (_follow(rounds, model.max_iter, model.tol * n_labels) for rounds in starts)
    best = max(runs, key=lambda run: run.trace[-1])
    if model.tol and not best.converged:
        warn(f"The fit was still changing after {model.max_iter} rounds. Raise max_iter to go on.")
    return best


def _follow(rounds: Rounds[State], max_iter: int, tolerance: float) -> Run[State]:
    trace: list[float] = []
    with progress.task("Rounds of fitting") as advance:
        for state, objective in islice(rounds, max_iter):
            trace.append(objective)
            advance(1)
            if len(trace) > 1 and abs(objective - trace[-2]) < tolerance:
                return Run(state, trace, converged=True)
    return Run(state, trace, converged=False)
