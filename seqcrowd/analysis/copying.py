"""Find annotators who make the same mistakes, as a copy and its source do.

Good annotators agree too, so agreement proves nothing. The evidence is the spans on which a pair
stands against most of the other voters, as a share of those on which either of the two does.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from seqcrowd.analysis.ballots import Ballots, cells, pairs_in
from seqcrowd.data.arrays import Bools
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.scores import share

_LEAST_SHARE = 0.75
_LEAST_OF_EACH_KIND = 3
_LEAST_CASES = 10


class Copies(NamedTuple):
    """Two annotators, by number, who share `shared` of their `departures` from the others."""

    first: int
    second: int
    shared: int
    departures: int


def find_copies(corpus: Corpus) -> list[Copies]:
    """Return the pairs that share most of their unusual spans, and of their unusual omissions.

    Both kinds are asked for because two careful annotators among careless ones share the first,
    and two idle ones the second.
    """
    ballots = Ballots.from_corpus(corpus)
    sound = _soundness(ballots)[ballots.annotator]
    kinds = [_departures(ballots, side, sound) for side in (ballots.marks, ~ballots.marks)]
    first, second = pairs_in(kinds[0][0])
    shared = np.array([cells(both, first, second) for both, _ in kinds])
    departures = shared + [cells(one, first, second) for _, one in kinds]
    suspect = np.all(shared >= np.maximum(_LEAST_OF_EACH_KIND, _LEAST_SHARE * departures), axis=0)
    suspect &= shared.sum(axis=0) >= _LEAST_CASES
    found = np.column_stack([first, second, shared.sum(axis=0), departures.sum(axis=0)])
    return [Copies(*row) for row in found[suspect].astype(int).tolist()]


def _departures(ballots: Ballots, side: Bools, sound: Bools) -> tuple[csr_array, csr_array]:
    """Count the spans on which both of a pair, and only one, take a side that the others reject.

    The others are everyone but the pair, and must reject it by more than two to one. One other is
    enough only if that annotator is sound.
    """
    allies, opponents = ballots.count(side), ballots.count(~side)
    opposed = side & (opponents + ballots.count(~side & sound) >= 2)
    jointly = opposed & (opponents > 2 * (allies - 2))
    singly = ballots.together(opposed & (opponents - 1 > 2 * (allies - 1)), ~side)
    return ballots.together(jointly, jointly), singly + singly.T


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
