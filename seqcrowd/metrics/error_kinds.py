"""The kinds of span error in table 3 of Simpson and Gurevych (2019)."""

from typing import NamedTuple

import numpy as np

from seqcrowd.data.arrays import Bools, Ints, Ragged
from seqcrowd.metrics.matching import find_equal, has_equal, overlapping_pairs

ERROR_KINDS = {
    "exact_match": "Gold spans found with their bounds and label",
    "wrong_type": "Gold spans found with their bounds but another label",
    "partial_match": "Gold spans overlapped by a span with other bounds",
    "missed_span": "Gold spans with nothing marked on them",
    "false_positive": "Spans marked where gold has none",
    "late_start": "Partial matches that start too late",
    "early_start": "Partial matches that start too early",
    "late_finish": "Partial matches that end too late",
    "early_finish": "Partial matches that end too early",
    "fused_spans": "Spans that run over several gold spans",
    "splits": "Gold spans marked in several pieces",
}


class Cases(NamedTuple):
    """The cases of one kind of error: each one's row, and its span on either side or -1."""

    rows: Ints
    predicted: Ints
    gold: Ints

    def where(self, keep: Bools) -> "Cases":
        """Return some of the cases."""
        return Cases(*(column[keep] for column in self))


def find_errors(predicted: Ragged, gold: Ragged) -> dict[str, Cases]:
    """Return the cases of each of `ERROR_KINDS`.

    Every gold span is of exactly one of the first four kinds. Spans that are paired as an exact
    match or a wrong type explain nothing else, so one nested span cannot hide the miss of another.
    """
    equal = find_equal(gold, predicted)
    free, free_gold = ~has_equal(predicted, gold), equal < 0
    g, p = overlapping_pairs(gold, predicted)
    g, p = _among(g, p, free_gold[g] & free[p])

    relabelled = _among(g, p, np.all(gold.values[g, :2] == predicted.values[p, :2], axis=1))
    relabelled = _among(*relabelled, _is_first(relabelled[0]))
    free_gold[relabelled[0]] = free[relabelled[1]] = False
    g, p = _among(g, p, free_gold[g] & free[p])
    free_gold[g] = free[p] = False

    first, last = _is_first(g), _is_first(g[::-1])[::-1]
    opens, closes = _is_first(p), _is_first(p[::-1])[::-1]
    start_shift, end_shift = (predicted.values[p, :2] - gold.values[g, :2]).T
    missed, spurious = np.flatnonzero(free_gold), np.flatnonzero(free)
    pairs = {
        "exact_match": _among(np.arange(len(equal)), equal, equal >= 0),
        "wrong_type": relabelled,
        "partial_match": _among(g, p, first),
        "missed_span": (missed, np.full_like(missed, -1)),
        "false_positive": (np.full_like(spurious, -1), spurious),
        # A span that reaches into the neighbouring gold span is fused, not early or late.
        "late_start": _among(g, p, first & (start_shift > 0)),
        "early_start": _among(g, p, first & opens & (start_shift < 0)),
        "late_finish": _among(g, p, last & closes & (end_shift > 0)),
        "early_finish": _among(g, p, last & (end_shift < 0)),
        "fused_spans": _among(g, p, opens & ~closes),
        "splits": _among(g, p, first & ~last),
    }
    rows, gold_rows = np.append(predicted.owners, -1), np.append(gold.owners, -1)
    return {kind: Cases(np.maximum(rows[p], gold_rows[g]), p, g) for kind, (g, p) in pairs.items()}


def length_error(predicted: Ints, gold: Ints) -> float:
    """Return how many tokens apart the mean lengths of two sets of spans are, or NaN."""
    if not len(predicted) or not len(gold):
        return float("nan")
    return float(abs(np.diff(predicted[:, :2]).mean() - np.diff(gold[:, :2]).mean()))


def _among(gold: Ints, predicted: Ints, keep: Bools) -> tuple[Ints, Ints]:
    return gold[keep], predicted[keep]


def _is_first(values: Ints) -> Bools:
    """Return where each value occurs for the first time."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first
