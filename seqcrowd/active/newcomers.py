"""Overlap for annotators who cannot be rated yet."""

import numpy as np

from seqcrowd.active.batch import Batch
from seqcrowd.active.situation import Situation

OVERLAP = 200
"""How many tokens an annotator must have read together with others to count as rated."""

_CROWDED = 3
_REASON = "overlap with other annotators, so that this one can be rated"


def add_overlap(batch: Batch, situation: Situation, tokens: int, rng: np.random.Generator) -> None:
    """Give newcomers, in turn, documents that others read too, until each shares `tokens`.

    This stops once half of the budget is spent, and goes on in the next round.
    """
    corpus, reserve = situation.corpus, batch.left // 2
    if len({*situation.roster, *corpus.annotators}) < 2:
        return
    lengths = corpus.documents.lengths
    marked = np.bincount(corpus.votes.owners, corpus.spans.lengths, len(corpus)) > 0
    # Among equals, a document with spans says more about its reader than one without.
    tiebreak = (rng.random(len(corpus)) + marked) / 2
    waiting = rng.permutation(len(situation.roster)).tolist()
    while waiting and batch.left > reserve:
        annotator = waiting.pop(0)
        readers = batch.readers
        shared = lengths[batch.reads[:, annotator] & (readers > 1)].sum()
        possible = batch.free[:, annotator] & batch.affordable
        if shared >= tokens or not batch.has_room[annotator] or not possible.any():
            continue
        # Best is a document that can use the vote; next, one with votes to compare against.
        # Failing both, a fresh one is opened for the next newcomer to join.
        merit = np.select(
            [(readers > 0) & (readers < _CROWDED), corpus.votes.lengths > 0, readers == 0],
            [3, 2, 1],
        )
        document = int(np.argmax(np.where(possible, merit + tiebreak, -1)))
        if readers[document] or batch.free[document, waiting].any():
            batch.add(document, annotator, 0.0, _REASON)
            waiting.append(annotator)
