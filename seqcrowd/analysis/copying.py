"""Find annotators who make the same mistakes, as a copy and its source do.

Good annotators agree too, so agreement proves nothing. The evidence is the spans on which a pair
stands against most of the other voters, as a share of those on which either of the two does.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, triu

from seqcrowd.analysis.vote_matrix import VoteMatrix, cells
from seqcrowd.data.arrays import Array, Bools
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


def find_copies(matrix: VoteMatrix) -> list[Copies]:
    """Return the pairs that share most of their unusual spans, and of their unusual omissions.

    Both kinds are asked for because two careful annotators among careless ones share the first,
    and two idle ones the second.
    """
    reliable = _is_reliable(matrix).astype(np.float64)
    n_for, n_against = matrix.n_marks, matrix.n_eligible - matrix.n_marks
    reliable_for = matrix.marks @ reliable
    reliable_against = matrix.sum_eligible(reliable) - reliable_for
    added_jointly, added_singly = _departures(n_for, n_against, reliable_against)
    omitted_jointly, omitted_singly = _departures(n_against, n_for, reliable_for)

    def omissions(chosen: Bools) -> csr_array:
        rows = np.flatnonzero(chosen)
        return matrix.eligible(rows) - matrix.marks[rows]

    joint = matrix.marks[added_jointly], omissions(omitted_jointly)
    added, omitted = (table.sum(axis=0) for table in joint)
    is_possible = np.minimum(added, omitted) >= _LEAST_OF_EACH_KIND
    possible = diags_array(1.0 * (is_possible & (added + omitted >= _LEAST_CASES)))
    both = [csr_array(possible @ table.T @ table @ possible) for table in joint]
    first, second = triu(both[0] >= _LEAST_OF_EACH_KIND, 1, "csr").sorted_indices().nonzero()

    lone_marks = csr_array(diags_array(1.0 * added_singly) @ matrix.marks @ possible)
    only_one = (
        matrix.sum_where_eligible(lone_marks) - lone_marks.T @ matrix.marks,
        csr_array(possible @ omissions(omitted_singly).T @ matrix.marks[omitted_singly]),
    )
    shared = np.array([cells(table, first, second) for table in both])
    departures = shared + [cells(x, first, second) + cells(x, second, first) for x in only_one]
    suspect = np.all(shared >= np.maximum(_LEAST_OF_EACH_KIND, _LEAST_SHARE * departures), axis=0)
    suspect &= shared.sum(axis=0) >= _LEAST_CASES
    found = np.column_stack([first, second, shared.sum(axis=0), departures.sum(axis=0)])
    return [Copies(*row) for row in found[suspect].astype(int).tolist()]


def _departures(n_for: Array, n_against: Array, reliable_against: Array) -> tuple[Bools, Bools]:
    """Return the candidates on which the others reject a side that both of a pair take, or one.

    The others are everyone but the pair, and must reject it by more than two to one. One other is
    enough only if that annotator is reliable.
    """
    is_opposed = n_against + reliable_against >= 2
    jointly = is_opposed & (n_against > 2 * (n_for - 2))
    singly = is_opposed & (n_against - 1 > 2 * (n_for - 1))
    return jointly, singly


def _is_reliable(matrix: VoteMatrix) -> Bools:
    """Return who is in the half of the annotators that agrees most with the others."""
    n_marks, marks = matrix.n_marks, matrix.marks
    matched = marks.T @ (2.0 * (n_marks - 1))
    offered = matrix.sum_where_eligible(csr_array(1.0 * n_marks[:, None])).toarray()[0]
    f1 = np.nan_to_num(share(matched, offered + marks.T @ (matrix.n_eligible - 2)))
    reliable: Bools = f1 >= np.median(f1 if len(f1) else 0)
    return reliable
