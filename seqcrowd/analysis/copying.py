"""Find annotators who make the same mistakes, as a copy and its source do.

Good annotators agree too, so agreement proves nothing. The evidence is the spans on which a pair
stands against all the other voters, as a share of those on which either of the two does.
"""

from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.ballots import Ballots, cells, pairs_in
from seqcrowd.data.arrays import Bools, Floats, Ints
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.scores import share

_LEAST_SHARE = 0.75
_LEAST_OF_EACH_KIND = 3
_LEAST_CASES = 10


class Copies(NamedTuple):
    """Two annotators, by number, who share `shared` of their `departures` from everyone else."""

    first: int
    second: int
    shared: int
    departures: int


def find_copies(corpus: Corpus) -> list[Copies]:
    """Return the pairs that share most of their lone spans, and most of their lone omissions too.

    Both kinds are asked for because two careful annotators among careless ones share lone spans,
    and two idle ones share omissions.
    """
    ballots = Ballots.from_corpus(corpus)
    opposed = [_well_opposed(ballots, side) for side in (ballots.marks, ~ballots.marks)]
    in_twos = [side & (ballots.count(side) == 2) for side in opposed]
    first, second = pairs_in(ballots.together(in_twos[0], in_twos[0]))

    shared = np.array([cells(ballots.together(x, x), first, second) for x in in_twos])
    departures = shared + [_alone(ballots, side, first, second) for side in opposed]
    suspect = np.all(shared >= np.maximum(_LEAST_OF_EACH_KIND, _LEAST_SHARE * departures), axis=0)
    suspect &= shared.sum(axis=0) >= _LEAST_CASES
    found = np.column_stack([first, second, shared.sum(axis=0), departures.sum(axis=0)])
    return [Copies(*row) for row in found[suspect].astype(int).tolist()]


def _well_opposed(ballots: Ballots, side: Bools) -> Bools:
    """Return the ballots on one side that face two others, or one of a sound annotator."""
    sound = _soundness(ballots)
    return side & (ballots.count(~side) + ballots.count(~side & sound[ballots.annotator]) >= 2)


def _soundness(ballots: Ballots) -> Bools:
    """Return who is in the half of the annotators that agrees most with the others."""
    support = ballots.count(ballots.marks)
    voters = ballots.count(np.ones_like(ballots.marks))
    matched = np.where(ballots.marks, 2 * (support - 1), 0)
    compared = np.where(ballots.marks, voters + support - 2, support)
    totals = (np.bincount(ballots.annotator, x, ballots.n_annotators) for x in (matched, compared))
    f1 = np.nan_to_num(share(*totals))
    sound: Bools = f1 >= np.median(f1 if len(f1) else 0)
    return sound


def _alone(ballots: Ballots, side: Bools, first: Ints, second: Ints) -> Floats:
    """Count for each pair the spans that both saw and on which one of them stands alone."""
    table = ballots.together(side & (ballots.count(side) == 1), np.ones_like(side))
    return cells(table, first, second) + cells(table, second, first)
