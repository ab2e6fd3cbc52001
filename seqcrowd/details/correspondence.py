"""Find the consensus span that each annotator's span stands for."""

import numpy as np

from seqcrowd.data.arrays import Ints, Ragged
from seqcrowd.metrics.matching import find_equal, overlapping_pairs

# The least share of their joint tokens that two spans must have in common.
_MIN_OVERLAP_SAME_LABEL = 0.2
_MIN_OVERLAP_OTHER_LABEL = 0.5


def correspond(spans: Ragged, targets: Ragged) -> Ints:
    """Pair spans one to one with the targets of the same row, and return each one's target or -1.

    Equal spans pair first, then overlapping ones with the same label, then those with another;
    within each of these, the more overlap the earlier. Labels are numbered alike on both sides.
    """
    found = find_equal(spans, targets)
    is_taken = np.zeros(len(targets.values), bool)
    is_taken[found[found >= 0]] = True
    span, target = overlapping_pairs(spans, targets)
    ours, theirs = spans.values[span], targets.values[target]
    shared = np.minimum(ours[:, 1], theirs[:, 1]) - np.maximum(ours[:, 0], theirs[:, 0])
    joint = np.maximum(ours[:, 1], theirs[:, 1]) - np.minimum(ours[:, 0], theirs[:, 0])
    overlap, is_relabelled = shared / joint, ours[:, 2] != theirs[:, 2]
    is_close = overlap >= np.where(is_relabelled, _MIN_OVERLAP_OTHER_LABEL, _MIN_OVERLAP_SAME_LABEL)
    pairs = np.flatnonzero(is_close & (found[span] < 0) & ~is_taken[target])
    pairs = pairs[np.lexsort((-overlap[pairs], is_relabelled[pairs]))]
    for i, j in zip(span[pairs].tolist(), target[pairs].tolist(), strict=True):
        if found[i] < 0 and not is_taken[j]:
            found[i], is_taken[j] = j, True
    return found
