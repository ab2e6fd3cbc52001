"""Which overlapping candidates may stand together, and which exclude each other."""

from collections.abc import Collection, Sequence

import numpy as np

from seqcrowd.data.arrays import Bools, Ints, positions
from seqcrowd.data.candidates import Candidates, overlapping_pairs
from seqcrowd.data.corpus import Corpus

Pairs = tuple[Ints, Ints]
"""Rows of candidates: ``pairs[0][k]`` goes with ``pairs[1][k]``."""

LabelPair = tuple[str, str]

_MIN_SHARE, _MIN_COUNT = 0.01, 3


def nested_labels(corpus: Corpus) -> tuple[LabelPair, ...]:
    """Return the pairs of labels whose spans annotators overlap, in 1% of the rarer one's uses."""
    label, n_labels = corpus.spans.values[:, 2].astype(np.int64), len(corpus.labels)
    first, second = np.sort([label[rows] for rows in overlapping_pairs(corpus.spans)], axis=0)
    keys, counts = np.unique(first * n_labels + second, return_counts=True)
    first, second = np.divmod(keys, max(n_labels, 1))
    uses = np.bincount(label, minlength=n_labels)
    usual = counts >= np.maximum(_MIN_SHARE * np.minimum(uses[first], uses[second]), _MIN_COUNT)
    pairs = zip(first[usual].tolist(), second[usual].tolist(), strict=True)
    return tuple((corpus.labels[i], corpus.labels[j]) for i, j in pairs)


def split_overlaps(
    candidates: Candidates, labels: Sequence[str] = (), nested: Collection[LabelPair] = ()
) -> tuple[Pairs, Pairs]:
    """Return the overlapping candidates that conflict, and those that may stand together.

    Two may if some annotator marked both, or if one lies within the other and their labels are
    among the `nested` pairs. Other bounds or another label alone make a rival, not a nested span.
    """
    first, second = overlapping_pairs(candidates.spans)
    together = _share_a_voter(candidates, first, second)
    if nested:
        a, b = (positions(names, labels) for names in zip(*nested, strict=True))
        may_nest = np.zeros((len(labels), len(labels)), bool)
        may_nest[a, b] = may_nest[b, a] = True
        x, y = candidates.spans.values[first], candidates.spans.values[second]
        within = (x[:, 0] == y[:, 0]) | (x[:, 1] >= y[:, 1])
        together |= (
            may_nest[x[:, 2], y[:, 2]]
            & within
            & (x[:, 2] != y[:, 2])
            & (x[:, :2] != y[:, :2]).any(axis=1)
        )
    return (first[~together], second[~together]), (first[together], second[together])


def _share_a_voter(candidates: Candidates, first: Ints, second: Ints) -> Bools:
    width = np.int64(candidates.voters.values.max(initial=0) + 1)
    marks = candidates.voters.owners * width + candidates.voters.values
    voters = candidates.voters.take(first)
    asked = second[voters.owners] * width + voters.values
    both = np.append(marks, -1)[np.searchsorted(marks, asked)] == asked
    return np.bincount(voters.owners[both], minlength=len(first)) > 0
