"""Forward-backward, Viterbi and span probabilities, compiled.

Each sequence goes from evidence to counts in one pass, in buffers that stay in cache. The
arithmetic is scaled, not logarithmic. Rows of buffers and of moves are padded to whole `LANES`,
with no move into the padding. The subroutines share this file with the kernels because Numba renews
a kernel's cache only when the kernel's own file changes.
"""

import math
from typing import TYPE_CHECKING, cast

import numpy as np

from seqcrowd.data.arrays import Floats, Ints
from seqcrowd.execution.compiled import kernel, subroutine
from seqcrowd.execution.lanes import (
    LANES,
    add_rounded,
    larger,
    largest,
    load,
    load_or_zero,
    padded,
    spread,
    store,
    total,
)

if TYPE_CHECKING:
    from seqcrowd.chain.model import Features

UNIT = 2.0**-30
"""The resolution of counts. In 64 bits it leaves room for 8.5 billion of each."""

# No tag is less likely than exp(-200) times the best at its token, and no legal move than
# exp(-60). However the evidence contradicts itself, the scaled recursions then stay in range.
_EVIDENCE_FLOOR = -200.0
_MOVE_FLOOR = -60.0

_LIKELY = 0.02
_wide = cast(type[int], np.int64)  # One integer type, so a subroutine is compiled once.
_TAYLOR = tuple(1 / math.factorial(n) for n in range(11, -1, -1))


def exponentiate_moves(log_moves: Floats) -> Floats:
    """Return transition potentials, padded; those of minus infinity become exactly zero."""
    moves = np.where(np.isneginf(log_moves), 0.0, np.exp(np.maximum(log_moves, _MOVE_FLOOR)))
    return np.pad(moves, [(0, 0), (0, -moves.shape[1] % LANES)])


@subroutine
def _exponentiate(values: Floats, size: int) -> None:
    """Exponentiate values down to the floor. Unlike libm's, this loop runs in vector lanes."""
    for i in range(size):
        x = values[i] / 1024
        y = 0.0
        for coefficient in _TAYLOR:
            y = y * x + coefficient
        for _ in range(10):
            y *= y
        values[i] = y


@subroutine
def _evidence(
    features: "Features", n: int, rows: Floats, words: Floats, power: float, out: Floats
) -> float:
    """Fill `out` with each token's evidence over that of its best tag; return the log of those."""
    first, length = features.offsets[n], features.offsets[n + 1] - features.offsets[n]
    n_tags, shared = rows.shape[1], len(out) - 1
    for j in range(0, n_tags, LANES):
        sums = spread(0.0)
        for i in range(features.sequence_offsets[n], features.sequence_offsets[n + 1]):
            sums += load_or_zero(rows, features.sequence_rows[i], j)
        store(out, shared, j, sums)
    for j in range(n_tags, out.shape[1]):
        out[shared, j] = -np.inf
    log_scale = 0.0
    for t in range(length):
        token = np.uint64(first + t)
        own_rows = range(features.token_offsets[token], features.token_offsets[first + t + 1])
        highest = spread(-np.inf)
        for j in range(0, n_tags, LANES):
            sums = load(out, shared, j)
            for i in own_rows:
                sums += load_or_zero(rows, features.token_rows[np.uint64(i)], j)
            if len(features.scores):
                sums += load_or_zero(features.scores, token, j)
            sums += load_or_zero(words, features.words[token], j)
            store(out, t, j, sums)
            highest = larger(highest, sums)
        best = largest(highest)
        if len(features.fixed) and features.fixed[token] >= 0:
            best = out[t, features.fixed[token]]
            for j in range(n_tags):
                out[t, j] = best if j == features.fixed[token] else -np.inf
        for j in range(0, n_tags, LANES):
            relative = spread(power) * (load(out, t, j) + spread(-best))
            store(out, t, j, larger(relative, spread(_EVIDENCE_FLOOR)))
        log_scale += best
    _exponentiate(out.reshape(-1), length * out.shape[1])
    return power * log_scale


@subroutine
def forward(evidence: Floats, length: int, moves: Floats, alpha: Floats) -> float:
    """Fill `alpha` with filtered distributions, and return the log normaliser.

    Each token's evidence is divided by its share of the normaliser, as the backward pass needs.
    """
    log_normaliser, product = 0.0, 1.0
    for t in range(length):
        mass = spread(0.0)
        for j in range(0, moves.shape[1], LANES):
            reach = load(moves, 0, j)
            if t and len(moves) > 1:
                reach = spread(0.0)
                for i in range(len(moves)):
                    reach += spread(alpha[np.uint64(t - 1), i]) * load(moves, i, j)
            reach *= load(evidence, t, j)
            store(alpha, t, j, reach)
            mass += reach
        scale = spread(1 / total(mass))
        for j in range(0, moves.shape[1], LANES):
            store(evidence, t, j, load(evidence, t, j) * scale)
            store(alpha, t, j, load(alpha, t, j) * scale)
        product *= total(mass)
        if not 1e-150 < product < 1e150:
            log_normaliser += math.log(product)
            product = 1.0
    return log_normaliser + math.log(product)


@subroutine
def backward(evidence: Floats, length: int, moves: Floats, alpha: Floats, pairs: Floats) -> None:
    """Turn `alpha` into marginals, and `evidence` into that of each token and all after it.

    ``pairs * moves`` become the expected counts of the moves.
    """
    for i in range(len(moves)):
        for j in range(0, moves.shape[1], LANES):
            store(pairs, i, j, spread(0.0))
    for t in range(length - 2, -1, -1):
        for i in range(len(moves)):
            before, onward = spread(alpha[np.uint64(t), i]), spread(0.0)
            for j in range(0, moves.shape[1], LANES):
                ahead = load(evidence, t + 1, j)
                onward += load(moves, i, j) * ahead
                store(pairs, i, j, load(pairs, i, j) + before * ahead)
            beta = total(onward)
            alpha[np.uint64(t), i] *= beta
            evidence[np.uint64(t), i] *= beta
    for j in range(len(moves) if length else 0):
        pairs[0, j] += evidence[0, j]


@subroutine
def _longest(offsets: Ints) -> int:
    longest = 0
    for n in range(len(offsets) - 1):
        longest = max(longest, offsets[n + 1] - offsets[n])
    return longest


@subroutine
def _has_answers(features: "Features", n: int) -> bool:
    if features.sequence_offsets[n + 1] > features.sequence_offsets[n]:
        return True
    for tag in features.fixed[features.offsets[n] : features.offsets[n + 1]]:  # noqa: SIM110
        if tag >= 0:
            return True
    return False


@kernel
def expect(
    features: "Features",
    rows: Floats,
    words: Floats,
    moves: Floats,
    row_counts: Ints,
    word_counts: Ints,
    move_counts: Ints,
) -> Ints:
    """Add expected counts to the last three tables; return each sequence's log normaliser.

    The counts of rows and of words each need `LANES` spare rows.
    """
    n_sequences, n_tags = len(features.offsets) - 1, rows.shape[1]
    evidence = padded(_longest(features.offsets) + 1, n_tags)
    alpha, pairs = np.zeros(evidence.shape), np.zeros(moves.shape)
    totals = np.zeros((1, moves.shape[1]), np.int64)
    log_normalisers = np.zeros(n_sequences, np.int64)
    for n in range(n_sequences):
        if not _has_answers(features, n):
            continue
        first, length = features.offsets[n], features.offsets[n + 1] - features.offsets[n]
        log_normaliser = _evidence(features, n, rows, words, 1.0, evidence)
        log_normaliser += forward(evidence, length, moves, alpha)
        log_normalisers[n] = np.int64(log_normaliser / UNIT)
        if len(moves) > 1:
            backward(evidence, length, moves, alpha, pairs)
        totals[:] = 0
        for j in range(0, n_tags, LANES):
            for t in range(length):
                token, count = np.uint64(first + t), load(alpha, t, j) * spread(1 / UNIT)
                add_rounded(totals, 0, j, count)
                add_rounded(word_counts, features.words[token], j, count)
                for i in range(
                    features.token_offsets[token], features.token_offsets[first + t + 1]
                ):
                    add_rounded(row_counts, features.token_rows[np.uint64(i)], j, count)
        for i in range(features.sequence_offsets[n], features.sequence_offsets[n + 1]):
            row = np.uint32(features.sequence_rows[i])
            for j in range(n_tags):
                row_counts[row, j] += totals[0, j]
        for i in range(len(moves)):
            for j in range(n_tags):
                moved = np.int64(pairs[i, j] * moves[i, j] / UNIT + 0.5)
                move_counts[i, j] += moved if len(moves) > 1 else totals[0, j]
    return log_normalisers


@subroutine
def _viterbi(evidence: Floats, moves: Floats, best: Floats, tags: Ints) -> float:
    """Fill `tags` with the likeliest path, and return its probability.

    `evidence` is as the forward pass leaves it, so the potentials of all paths add up to one.
    """
    n_tags, length = len(moves), len(tags)
    probability = 1.0
    for t in range(length):
        highest = spread(0.0)
        for j in range(0, n_tags, LANES):
            reach = spread(0.0) if t else load(moves, 0, j)
            for i in range(n_tags if t else 0):
                reach = larger(reach, spread(best[t - 1, i]) * load(moves, i, j))
            reach *= load(evidence, t, j)
            store(best, t, j, reach)
            highest = larger(highest, reach)
        for j in range(0, n_tags, LANES):
            store(best, t, j, load(best, t, j) * spread(1 / largest(highest)))
        probability *= largest(highest)
    for t in range(length - 1, -1, -1):
        record = -1.0
        for i in range(n_tags):
            score = best[t, i] * (moves[i, tags[t + 1]] if t + 1 < length else 1.0)
            if score > record:
                record, tags[t] = score, i
    return min(probability, 1.0)


@subroutine
def _continuation(ahead: Floats, length: int, moves: Floats, t: int, tag: int) -> float:
    """Return the probability that a span goes on, given that it has `tag` at token `t`."""
    if t + 1 == length:
        return 0.0
    onward = 0.0
    for j in range(len(moves)):
        onward += moves[tag, j] * ahead[t + 1, j]
    inside = tag + tag % 2
    return float(moves[tag, inside] * ahead[t + 1, inside] / onward)


@subroutine
def _span_probability(
    marginals: Floats, ahead: Floats, length: int, moves: Floats, start: int, end: int, label: int
) -> float:
    tag = 2 * label + 1
    probability = marginals[start, tag]
    for t in range(start, end - 1):
        probability *= _continuation(ahead, length, moves, t, tag)
        tag = 2 * label + 2
    return min(float(probability * (1 - _continuation(ahead, length, moves, end - 1, tag))), 1.0)


@subroutine
def _likely_spans(
    marginals: Floats, ahead: Floats, length: int, moves: Floats, found: list[float]
) -> None:
    """Append the start, end, label and probability of every span that is somewhat likely."""
    for start in range(length):
        for label in range(len(moves) // 2):
            t, tag = start, 2 * label + 1
            still_open = marginals[start, tag]
            while still_open >= _LIKELY:
                goes_on = _continuation(ahead, length, moves, t, tag)
                closes = still_open * (1 - goes_on)
                if closes >= _LIKELY:
                    for value in (float(start), t + 1.0, float(label), closes):
                        found.append(value)
                t, tag, still_open = t + 1, 2 * label + 2, still_open * goes_on


@kernel
def decode(
    features: "Features",
    rows: Floats,
    words: Floats,
    plain_moves: Floats,
    powers: Floats,
    asked: Ints,
    asked_offsets: Ints,
) -> tuple[Ints, Floats, Floats, Floats, Floats, Ints]:
    """Decode each sequence; `seqcrowd.chain.model.decode` names the results."""
    n_sequences, n_tags = len(features.offsets) - 1, rows.shape[1]
    ahead, moves = padded(_longest(features.offsets) + 1, n_tags), padded(n_tags, n_tags)
    alpha, best, pairs = np.empty(ahead.shape), np.empty(ahead.shape), np.empty(moves.shape)
    all_tags = np.empty(len(features.words), np.int32)
    marginals = np.empty((len(all_tags), n_tags), np.float32)
    certainty, found_offsets = np.empty(n_sequences), np.zeros(n_sequences + 1, np.int64)
    decoded, found = [0.0][:0], [0.0][:0]
    for n in range(n_sequences):
        first, length = features.offsets[n], features.offsets[n + 1] - features.offsets[n]
        tags = all_tags[first : first + length]
        for i in range(n_tags if n == 0 or powers[n] != powers[n - 1] else 0):
            for j in range(n_tags):
                moves[i, j] = plain_moves[i, j] ** powers[n]
        _evidence(features, n, rows, words, powers[n], ahead)
        forward(ahead, length, moves, alpha)
        certainty[n] = _viterbi(ahead, moves, best, tags)
        backward(ahead, length, moves, alpha, pairs)
        for t in range(length):
            for j in range(n_tags):
                marginals[first + t, j] = alpha[t, j]
            if tags[t] % 2:
                end = t + 1
                while end < length and tags[end] == tags[t] + 1:
                    end += 1
                decoded.append(_span_probability(alpha, ahead, length, moves, t, end, tags[t] // 2))
        for i in range(asked_offsets[n], asked_offsets[n + 1]):
            start, end, label = _wide(asked[i, 0]), _wide(asked[i, 1]), _wide(asked[i, 2])
            probability = _span_probability(alpha, ahead, length, moves, start, end, label)
            for value in (float(start), float(end), float(label), probability):
                found.append(value)
        _likely_spans(alpha, ahead, length, moves, found)
        found_offsets[n + 1] = len(found) // 4
    candidates = np.array(found).reshape(-1, 4)
    return all_tags, marginals, certainty, np.array(decoded), candidates, found_offsets
