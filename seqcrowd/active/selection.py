"""Fill one round: overlap for newcomers first, then what a strategy chooses."""

from collections.abc import Sequence

import numpy as np

from seqcrowd.active.batch import Batch
from seqcrowd.active.gain import ExpectedGain
from seqcrowd.active.newcomers import add_overlap
from seqcrowd.active.ranking import LeastConfidence, Random, TokenEntropy
from seqcrowd.active.situation import Situation
from seqcrowd.active.strategy import Strategy
from seqcrowd.errors import check_choice

STRATEGIES: dict[str, type[Strategy]] = {
    "gain": ExpectedGain,
    "least-confidence": LeastConfidence,
    "entropy": TokenEntropy,
    "random": Random,
}


def as_strategy(strategy: str | Strategy) -> Strategy:
    """Return a strategy, given it or its name."""
    if isinstance(strategy, Strategy):
        return strategy
    check_choice("strategy", strategy, STRATEGIES)
    return STRATEGIES[strategy]()


def select(
    situation: Situation,
    strategy: Strategy,
    budget: int,
    *,
    unit: str,
    overlap: int,
    seed: Sequence[int],
) -> Batch:
    """Return the assignments of a round."""
    batch, rng = Batch(situation, budget, unit), np.random.default_rng(seed)
    add_overlap(batch, situation, overlap, rng)
    if not batch.full:
        strategy.fill(batch, situation, rng)
    return batch
