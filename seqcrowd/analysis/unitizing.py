"""Krippendorff's (2004) alpha for unitizing, with lengths in tokens.

The continuum is the documents one after another. The paper has every observer read all of it.
Here each has a line of the documents that they read, and a document's disagreement is divided by
its own number of observers less one, which is the paper's formula where all read everything.
"""

import numpy as np

from seqcrowd.analysis.vote_matrix import VoteMatrix, sum_by
from seqcrowd.data.arrays import Array, Floats, Ints, offsets_of
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import flatten
from seqcrowd.metrics.scores import share


def count_unitizing(corpus: Corpus) -> tuple[Floats, Floats]:
    """Return the counts of a corpus with one label, each of shape (n_documents, 6).

    The first are to be summed over documents. The second take each document as a continuum of its
    own. Votes with gaps are left out, and overlapping spans of one vote are merged.
    """
    corpus = corpus.keep_votes(corpus.gaps.lengths == 0)
    corpus, _ = flatten(corpus.keep_votes(corpus.votes.lengths[corpus.votes.owners] > 1))
    n, documents = len(corpus), corpus.votes.owners[corpus.spans.owners]
    read = corpus.votes.lengths * corpus.documents.lengths
    lengths = np.diff(corpus.spans.values[:, :2])[:, 0]
    size = lengths.astype(np.float64)
    moments = [np.ones(len(size)), size * (size - 1), (2 * size**3 - 3 * size**2 + size) / 3]
    common = np.column_stack([_observed(corpus), read, sum_by(documents, moments, n)])

    # The places that a unit has in gaps are counted for each token read, so that they add.
    gaps = _gap_lengths(corpus, corpus.votes.values)
    in_corpus = _count_fits(lengths, 0 * lengths, gaps, 0 * gaps) / max(read.sum(), 1)
    gaps = _gap_lengths(corpus, np.arange(corpus.n_votes))
    gap_documents = np.repeat(corpus.votes.owners, corpus.spans.lengths + 1)
    in_document = _count_fits(lengths, documents, gaps, gap_documents) / read[documents]
    pooled, alone = (np.bincount(documents, size**2 * fits, n) for fits in (in_corpus, in_document))
    return np.column_stack([common, pooled]), np.column_stack([common, alone])


def unitizing_alpha(counts: Floats) -> Floats:
    """Return alpha from counts of shape (n_rows, n_labels, 6); NaN for a row without units."""
    distance, read, n_units, inner_pairs, overlaps, fits = np.moveaxis(counts, 2, 0)
    observed = share(distance, read)
    expected = share(2 * ((n_units - 1) * overlaps + read * fits), read * (read - 1) - inner_pairs)
    return 1 - share(np.nansum(observed, axis=1), np.nansum(expected, axis=1))


def _observed(corpus: Corpus) -> Array:
    """Sum each document's squared distances over ordered pairs of observers, over observers - 1."""
    matrix = VoteMatrix.from_corpus(corpus)
    bounds = matrix.candidates.spans.values[:, :2].astype(np.float64)
    first, second = matrix.same_label_overlaps()
    shifts = np.sum((bounds[first] - bounds[second]) ** 2, axis=1)
    between_units = np.bincount(first, shifts * matrix.n_marks[second], len(bounds))
    n_silent = matrix.n_eligible - matrix.count_marking(first, second)
    distance = 2 * matrix.n_marks * (between_units + n_silent * np.diff(bounds)[:, 0] ** 2)
    return np.bincount(matrix.documents, distance / (matrix.n_eligible - 1), len(corpus))


def _gap_lengths(corpus: Corpus, lines: Ints) -> Ints:
    """Return the lengths between units, when the votes with the same `lines` lie end to end."""
    order = np.argsort(lines, kind="stable")
    origins = offsets_of(corpus.documents.lengths[corpus.votes.owners[order]])
    spans = corpus.spans.take(order)
    units = origins[spans.owners, None] + spans.values[:, :2]
    edges = origins[np.flatnonzero(np.diff(lines[order], prepend=-1, append=-1))]
    return np.sort(np.append(units[:, 0], edges[1:])) - np.sort(np.append(units[:, 1], edges[:-1]))


def _count_fits(lengths: Ints, groups: Ints, gaps: Ints, gap_groups: Ints) -> Ints:
    """Count the positions at which a unit of each length fits into a gap of its own group."""
    stride = np.int64(max(lengths.max(initial=0), gaps.max(initial=0)) + 1)
    keys = np.sort(gap_groups * stride + gaps)
    first, beyond = np.searchsorted(keys, [groups * stride + lengths, (groups + 1) * stride])
    totals = offsets_of(keys % stride)
    fits: Ints = totals[beyond] - totals[first] - (beyond - first) * (lengths - 1)
    return fits
