"""Find, for each span, what another set of spans holds in the same place.

Both sets are ragged arrays of (start, end, label) with the same number of rows, and only spans of
the same row are compared. Spans may nest. Time and memory follow the spans, not the tokens.
"""

import numpy as np

from seqcrowd.data.arrays import Bools, Floats, Ints, Ragged, offsets_of, ranges


def find_equal(spans: Ragged, others: Ragged) -> Ints:
    """Return the index of the other span with the same bounds and label, or -1."""
    lines = _on_one_line(spans, others, labels_apart=True)
    longest = max(np.diff(line).max(initial=0) for line in lines)
    keys, other_keys = (line[:, 0] * longest + line[:, 1] - line[:, 0] for line in lines)
    order = np.argsort(other_keys, kind="stable")
    at = np.searchsorted(other_keys[order], keys)
    return np.where(np.append(other_keys[order], -1)[at] == keys, np.append(order, -1)[at], -1)


def has_equal(spans: Ragged, others: Ragged) -> Bools:
    """Return which spans are among the others, with the same bounds and label."""
    return find_equal(spans, others) >= 0


def covered_share(spans: Ragged, others: Ragged) -> Floats:
    """Return the share of each span's tokens that other spans of the same label cover."""
    line, other_line = _on_one_line(spans, others, labels_apart=True)
    starts, ends = np.vstack([[-1, -1], other_line[np.argsort(other_line[:, 0])]]).T
    # Cut from each interval what earlier ones cover, which leaves them disjoint and ascending.
    ends = np.maximum.accumulate(ends)
    starts = np.maximum(starts, np.append(-1, ends[:-1]))
    last = np.searchsorted(starts, line, side="right") - 1
    covered_before = offsets_of(ends - starts)[last] + np.minimum(line, ends[last]) - starts[last]
    share: Floats = np.diff(covered_before)[:, 0] / np.diff(line)[:, 0]
    return share


def overlapping_pairs(spans: Ragged, others: Ragged) -> tuple[Ints, Ints]:
    """Return the indices of every span and other span that share a token, whatever the labels.

    Pairs are ordered by the span, then by where the other starts.
    """
    line, other_line = _on_one_line(spans, others, labels_apart=False)
    order = np.argsort(other_line[:, 0], kind="stable")
    starts, ends = other_line[order].T
    first = np.searchsorted(np.maximum.accumulate(ends), line[:, 0], side="right")
    beyond = np.searchsorted(starts, line[:, 1])
    span, other = np.repeat(np.arange(len(line)), beyond - first), ranges(first, beyond)
    overlaps = ends[other] > line[span, 0]
    return span[overlaps], order[other[overlaps]]


def _on_one_line(spans: Ragged, others: Ragged, *, labels_apart: bool) -> tuple[Ints, Ints]:
    """Return both sets as intervals of one line, on which each row has a stretch of its own."""
    if len(spans) != len(others):
        raise ValueError(f"Cannot compare {len(spans)} rows of spans with {len(others)}.")
    widths = np.zeros(len(spans), np.int64)
    for side in (spans, others):
        np.maximum.at(widths, side.owners, side.values[:, 1].astype(np.int64))
    origins = offsets_of(widths)

    def intervals(side: Ragged) -> Ints:
        origin = origins[side.owners]
        if labels_apart:
            origin = origin + origins[-1] * side.values[:, 2].astype(np.int64)
        line: Ints = origin[:, None] + side.values[:, :2]
        return line

    return intervals(spans), intervals(others)
