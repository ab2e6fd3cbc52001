"""The default strategy."""

import heapq

import numpy as np

from seqcrowd.active.batch import Batch
from seqcrowd.active.doubt import Doubt
from seqcrowd.active.duplicates import NearDuplicates
from seqcrowd.active.situation import Situation
from seqcrowd.active.strategy import Strategy
from seqcrowd.data.arrays import Floats

_REPEAT_WEIGHT = 0.1


class ExpectedGain(Strategy):
    """Pick the document and annotator that remove the most doubt per token read, and repeat.

    Each pick lowers the worth of further votes on its document. Equally good annotators share the
    work, and a near-duplicate of a picked document counts a tenth.
    """

    def fill(self, batch: Batch, situation: Situation, rng: np.random.Generator) -> None:
        doubt, picked = Doubt(situation), NearDuplicates(situation.corpus.documents, rng)
        for pick in batch.picks:
            doubt.expect(pick.document, pick.annotator)
            picked.admit(pick.document)
        weights = 1 + 1e-6 * rng.random(len(situation.corpus))  # Ties fall at random.
        repeats = set()
        queue = _queue(batch, doubt, weights)
        while queue and not batch.full:
            _, document = heapq.heappop(queue)
            able = batch.candidates(document)
            if not able.any():
                continue
            gains = np.where(able, doubt.gains(document), -1)
            if document not in repeats and not picked.admit(document):
                repeats.add(document)
                weights[document] *= _REPEAT_WEIGHT
            else:
                equals = np.flatnonzero(gains >= gains.max() * (1 - 1e-9))
                annotator = int(equals[batch.load[equals].argmin()])
                reason = _reason(situation, document, doubt.question(document, annotator))
                batch.add(document, annotator, gains[annotator], reason)
                doubt.expect(document, annotator)
                if not batch.has_room[annotator]:
                    queue = _queue(batch, doubt, weights)
                    continue
            if (able := batch.candidates(document)).any():
                best = doubt.gains(document)[able].max()
                heapq.heappush(queue, (-best * weights[document], document))


def _queue(batch: Batch, doubt: Doubt, weights: Floats) -> list[tuple[float, int]]:
    """Return a heap of the documents, the one with the best vote to be had on top."""
    best = np.empty(len(weights))
    for rows in np.array_split(np.arange(len(weights)), 1 + batch.free.size // 1_000_000):
        able = batch.free[rows] & batch.has_room
        best[rows] = doubt.gains(rows).max(axis=1, where=able, initial=-1)
    documents = np.flatnonzero(best >= 0)
    queue = list(zip((-best * weights)[documents].tolist(), documents.tolist(), strict=True))
    heapq.heapify(queue)
    return queue


def _reason(situation: Situation, document: int, question: str | None) -> str:
    votes = int(np.diff(situation.corpus.votes.offsets[document : document + 2])[0])
    state = {0: "no votes yet", 1: "1 vote so far"}.get(votes, f"{votes} votes so far")
    return f"{state}; this annotator should help settle {question}" if question else state
