"""A conditional random field with given transitions, compiled: scoring and stochastic descent."""

import numpy as np

from seqcrowd.chain.kernels import Buffers, backward, forward
from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.execution.compiled import kernel, subroutine

DROPOUT = 0.3
"""The share of sparse features hidden at each step, so that context learns to replace words."""

_DROPPED = np.uint64(np.ceil(DROPOUT * 2**24))  # Of the 24-bit random numbers.
_DENSE_FACTOR = 1 / 30  # Of the learning rate. All of a vector's weights move at every step.
_NEGLIGIBLE = 1e-6


@subroutine
def _dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def descend(
    rows: Ints,
    vectors: Floats,
    tags: Ints,
    offsets: Ints,
    order: Ints,
    transitions: Floats,
    sparse: Floats,
    dense: Floats,
    squares: Floats,
    rate: float,
    buffers: Buffers,
) -> None:
    """Take an AdaGrad step on each sequence in `order`, changing `sparse` and `dense` in place.

    A token's score for each tag is the sum of its `rows` of `sparse`, plus the product of `dense`
    with its row of `vectors`. `squares` sums the squared gradients of each row of `sparse`, and in
    its last entry those of `dense`.
    """
    likelihoods, marginals, pairs = buffers
    n_tags, n_features, longest = len(transitions), rows.shape[1], len(likelihoods)
    values = np.empty(n_tags, np.float32)
    kept, n_kept = np.empty((longest, n_features), np.int32), np.empty((longest, 1), np.int32)
    random = np.uint64(1)
    for n in order:
        first, length = offsets[n], offsets[n + 1] - offsets[n]
        for t in range(length):
            for j in range(n_tags):
                values[j] = _dot(dense[j], vectors[first + t]) if dense.size else 0
            count = 0
            for k in range(n_features):  # Without a branch, which could not be predicted.
                random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                kept[t, np.uint32(count)] = rows[first + t, k]
                count += int((k == 0) | (random >> np.uint64(40) >= _DROPPED))
            n_kept[t, 0] = count
            for k in range(count):
                row = np.uint32(kept[t, k])
                for j in range(n_tags):
                    values[j] += sparse[row, j]
            best = values[0]
            for j in range(n_tags):
                best = max(best, values[j])
            for j in range(n_tags):
                likelihoods[t, j] = np.exp(max(values[j] - best, np.float32(-60)))
        forward(likelihoods, length, transitions, marginals)
        backward(likelihoods, length, transitions, marginals, pairs)
        for t in range(length):
            square = np.float32(0)
            for j in range(n_tags):
                values[j] = marginals[t, j] - (j == tags[first + t])
                square += values[j] * values[j]
            if square < _NEGLIGIBLE:
                continue
            for k in range(n_kept[t, 0]):
                row = np.uint32(kept[t, k])
                squares[row] += square
                step = np.float32(rate) / np.sqrt(squares[row])
                for j in range(n_tags):
                    sparse[row, j] -= step * values[j]
            squares[-1] += square
            for j in range(n_tags):
                dense_step = np.float32(rate * _DENSE_FACTOR * values[j] / np.sqrt(squares[-1]))
                for i in range(dense.shape[1]):
                    dense[j, i] -= dense_step * vectors[first + t, i]


@kernel
def find_rows(features: Ints, keys: Ints, buckets: Ints, shift: int) -> Ints:
    """Return each feature's position among the sorted `keys`, or ``len(keys)``.

    ``buckets[b]`` is the position of the first key whose bits above `shift` are `b` or more.
    """
    rows = np.empty(features.shape, np.int32)
    for t in range(len(features)):
        for k in range(features.shape[1]):
            bucket, row = np.uint32(features[t, k] >> shift), len(keys)
            for i in range(buckets[bucket], buckets[bucket + np.uint32(1)]):
                if keys[np.uint32(i)] == features[t, k]:
                    row = i
            rows[t, k] = row
    return rows


@kernel
def sum_weights(rows: Ints, weights: Ints, out: Floats) -> None:
    """Add to each token's scores its `rows` of `weights`."""
    for t in range(len(rows)):
        for k in range(rows.shape[1]):
            for j in range(out.shape[1]):
                out[t, j] += weights[np.uint32(rows[t, k]), j]
