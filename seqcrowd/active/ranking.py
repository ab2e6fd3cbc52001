"""Strategies that rank documents, and leave it to chance who annotates them."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.special import entr

from seqcrowd.active.batch import Batch
from seqcrowd.active.situation import Situation
from seqcrowd.active.strategy import Strategy
from seqcrowd.data.arrays import Floats
from seqcrowd.data.consensus import Consensus


class Ranking(Strategy):
    """Go down a ranking of the documents, asking for one more vote on each, and round again.

    Documents that await a vote go last, since their scores do not reflect it. Ties fall at
    random, as does everything until there is a consensus to score.
    """

    reason: ClassVar[str] = "it scores {score:.3g}"

    @abstractmethod
    def scores(self, consensus: Consensus) -> Floats:
        """Return a number for each document; the highest is labelled first."""

    def fill(self, batch: Batch, situation: Situation, rng: np.random.Generator) -> None:
        scores: Floats
        if situation.consensus is None:
            scores, reason = np.zeros(len(situation.corpus)), Random.reason
        else:
            scores, reason = self.scores(situation.consensus), self.reason
        awaited = batch.readers - situation.corpus.votes.lengths
        order = np.lexsort((rng.random(len(scores)), -scores, awaited))
        while len(order := order[(batch.assignable & batch.affordable)[order]]):
            for document in order.tolist():
                if batch.full:
                    return
                able = np.flatnonzero(batch.candidates(document))
                if not len(able):
                    continue
                # Share the work evenly, unless that would favour whoever is seldom eligible.
                if situation.eligible is None:
                    able = able[batch.load[able] == batch.load[able].min()]
                score = scores[document]
                batch.add(document, rng.choice(able), score, reason.format(score=score))


class Random(Ranking):
    """Any document is as good as another."""

    reason = "chosen at random"

    def scores(self, consensus: Consensus) -> Floats:
        return np.zeros(len(consensus))


class LeastConfidence(Ranking):
    """One minus the probability of the best tag sequence (Simpson and Gurevych, 2019)."""

    reason = "its best reading is wrong with probability {score:.2f}"

    def scores(self, consensus: Consensus) -> Floats:
        return 1 - consensus.confidence.astype(np.float64)


class TokenEntropy(Ranking):
    """The mean entropy of the tokens' tags, in bits."""

    reason = "its tags have a mean entropy of {score:.2f} bits"

    def scores(self, consensus: Consensus) -> Floats:
        assert consensus.probabilities is not None
        words = consensus.documents.words
        bits = entr(consensus.probabilities).sum(axis=1) / np.log(2)
        return np.bincount(words.owners, bits, len(words)) / np.maximum(words.lengths, 1)
