"""Dawid and Skene (1979), "Maximum likelihood estimation of observer error-rates"."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seqcrowd.data.arrays import Floats
from seqcrowd.errors import check_choice
from seqcrowd.items.base import LatentClassModel
from seqcrowd.items.confusions import LikeliestConfusion
from seqcrowd.items.em import Rounds
from seqcrowd.items.labels import Labels
from seqcrowd.items.votes import Belief, Votes, likeliest_shares, rounds


@dataclass(kw_only=True, eq=False)
class DawidSkene(LatentClassModel):
    """A confusion matrix for each worker, by maximum likelihood.

    Without smoothing, ``trace_`` is the log likelihood, leaving out multinomial coefficients.

    Parameters
    ----------
    start : {"shares", "random", "majority"}
        Where a task begins: at its vote shares, at a class drawn in proportion to them, or at its
        majority class.
    smoothing : float
        Added to every count, of errors and of classes. Without it, a mistake that a worker has
        not been seen to make is held impossible, which harms when workers have few labels.
    random_state : int, optional
        Seed of the random start.

    Attributes
    ----------
    log_likelihood_ : float
        The log likelihood of the labels at the end, without the smoothing's penalty.
    """

    start: str = "shares"
    smoothing: float = 0.0
    random_state: int | None = 0

    def _fit(self, labels: Labels) -> None:
        super()._fit(labels)
        self.log_likelihood_ = self._belief.log_evidence

    def _starts(self, labels: Labels, votes: Votes) -> Iterator[Rounds[Belief]]:
        check_choice("start", self.start, ("shares", "random", "majority"))
        self._check_at_least(0, "smoothing")
        workers = LikeliestConfusion(base=self.smoothing, bonus=0.0)
        yield rounds(votes, workers, likeliest_shares(self.smoothing), self._first_guess(votes))

    def _first_guess(self, votes: Votes) -> Floats:
        if self.start == "random":
            return votes.one_hot(votes.drawn(np.random.default_rng(self.random_state)))
        shares = votes.shares()
        return votes.one_hot(shares.argmax(axis=1)) if self.start == "majority" else shares
