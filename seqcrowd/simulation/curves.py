"""Learning curves: the mean of repeated replays, with intervals."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from seqcrowd import progress
from seqcrowd.active.selection import as_strategy
from seqcrowd.data.corpus import Corpus
from seqcrowd.sequence.methods import make_model
from seqcrowd.simulation.replay import Replay, Step


class CurvePoint(NamedTuple):
    """The mean over repeats after one round, with the 95% interval of the mean F1.

    `vote_share` and `token_share` are of all that the finished corpus holds, and `f1_all_votes`
    is what the method scores on all of it. With one repeat there is no interval.
    """

    method: str
    strategy: str
    round: int
    repeats: int
    votes: float
    tokens: float
    vote_share: float
    token_share: float
    precision: float
    recall: float
    f1: float
    f1_low: float | None
    f1_high: float | None
    f1_all_votes: float


def learning_curves(
    corpus: Corpus,
    gold: Corpus,
    methods: Sequence[str],
    strategies: Sequence[str],
    *,
    repeats: int = 5,
    rounds: int = 10,
    metric: str = "strict",
    random_state: int = 0,
    **settings: Any,
) -> list[CurvePoint]:
    """Replay a corpus under each method and strategy; `settings` are those of `Replay.run`.

    Every curve uses the same seeds, so the ranking strategies share their random first round.
    """
    for method, strategy in product(methods, strategies):
        make_model(method), as_strategy(strategy)  # A wrong name must not wait for its turn.
    points, total = [], len(methods) * len(strategies) * repeats * rounds
    with progress.task("Replaying rounds", total) as advance, progress.listening(None):
        for method in methods:
            replay = Replay(corpus, gold, method=method, metric=metric)
            for strategy in strategies:
                runs: list[list[Step]] = [[] for _ in range(repeats)]
                for seed, run in enumerate(runs, random_state):
                    for step in replay.run(strategy, rounds=rounds, random_state=seed, **settings):
                        run.append(step)
                        advance(1)
                points += mean_curve(method, strategy, runs, replay.whole)
    return points


def mean_curve(
    method: str, strategy: str, runs: Sequence[Sequence[Step]], whole: Step
) -> list[CurvePoint]:
    """Average runs of equal length, round by round. `whole` is the step that has every vote."""
    points = []
    for number, steps in enumerate(zip(*runs, strict=True), 1):
        mean, n = Step(*np.mean(steps, axis=0).tolist()), len(steps)
        low = high = None
        if n > 1:
            error = np.std([step.f1 for step in steps], ddof=1) / np.sqrt(n)
            margin = float(stdtrit(n - 1, 0.975) * error)
            low, high = max(mean.f1 - margin, 0.0), min(mean.f1 + margin, 1.0)
        point = CurvePoint(
            method=method,
            strategy=strategy,
            round=number,
            repeats=n,
            vote_share=mean.votes / whole.votes,
            token_share=mean.tokens / whole.tokens,
            f1_low=low,
            f1_high=high,
            f1_all_votes=whole.f1,
            **mean._asdict(),
        )
        points.append(point)
    return points
