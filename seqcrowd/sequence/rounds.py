"""The one variational loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from seqcrowd import progress
from seqcrowd.chain.kernels import UNIT
from seqcrowd.chain.model import Features, expect
from seqcrowd.execution.shards import Shards
from seqcrowd.sequence.counts import Counts
from seqcrowd.sequence.recipe import Recipe


class Rounds(NamedTuple):
    """The last round's counts, the evidence lower bound of each round, and whether they settled."""

    counts: Counts
    elbo: list[float]
    converged: bool


def run_rounds(
    features: Shards[Features],
    recipe: Recipe,
    counts: Counts,
    max_iter: int,
    tol: float = 0.0,
    adjust: Callable[[Counts], Counts] | None = None,
) -> Rounds:
    """Alternate between the parameters and the tags, starting from `counts`.

    A round is a map and a sum: the weights go to the shards, and their statistics come back.
    `adjust` sees each round's counts before the next one uses them. The loop stops once no cell's
    count moves by `tol` or more.
    """
    elbo, state = [], None
    with progress.task("Fitting", max_iter) as advance:
        for _ in range(max_iter):
            weights, divergence, state = recipe.update(counts, state)
            statistics = features.sum(expect, weights)
            elbo.append(statistics.log_normaliser * UNIT - divergence)
            del weights  # With many labels and annotators, each of these tables is large.
            before, counts = counts.cells, Counts.from_statistics(counts.index, statistics)
            del statistics
            if adjust is not None:
                counts = adjust(counts)
            advance(1)
            if tol and np.abs(counts.cells - before).max(initial=0) < tol:
                return Rounds(counts, elbo, True)
            del before
    return Rounds(counts, elbo, False)
