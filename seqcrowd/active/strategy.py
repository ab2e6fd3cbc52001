"""The interface of a strategy."""

from abc import ABC, abstractmethod

import numpy as np

from seqcrowd.active.batch import Batch
from seqcrowd.active.situation import Situation


class Strategy(ABC):
    """A way of choosing what to have labelled next."""

    @abstractmethod
    def fill(self, batch: Batch, situation: Situation, rng: np.random.Generator) -> None:
        """Add assignments to `batch`, the most useful first, until no more can be added."""
