"""The vector instructions, against their twin in NumPy."""

import json
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from seqcrowd.execution import lanes_llvm, lanes_plain


def exercise(lanes):
    """Return a function that applies each operation of a module."""
    load, load_or_zero, store, spread = lanes.load, lanes.load_or_zero, lanes.store, lanes.spread
    larger, largest, total = lanes.larger, lanes.largest, lanes.total
    add_rounded = lanes.add_rounded

    def apply(padded, narrow, counts):
        first, second = load(padded, 1, 4), load_or_zero(narrow, 1, 4)
        store(padded, 0, 0, first * second + spread(0.25))
        store(padded, 0, 4, larger(first, second))
        add_rounded(counts, 1, 4, second * spread(1e6))
        return largest(first), total(second)

    return apply


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_operation_equals_its_twin(dtype):
    compiled = numba.njit(exercise(lanes_llvm))
    for width in range(5, 9):
        results = []
        for apply in (compiled, exercise(lanes_plain)):
            rng = np.random.default_rng(width)
            padded, narrow = rng.normal(size=(2, 8)), rng.random((3, width)).astype(dtype)
            counts = rng.integers(100, size=(3, width))
            results.append(np.r_[apply(padded, narrow, counts), padded.ravel(), counts.ravel()])
        np.testing.assert_allclose(*results, rtol=1e-14, atol=1e-14)


PROGRAM = """
import json
import seqcrowd
from tests.building import project_of

corpus, gold = project_of(25)
for method in ("bsc-seq", "ibcc", "auto"):
    consensus = seqcrowd.aggregate(corpus, method, known=gold.take([0]))
    print(json.dumps([consensus.spans.values.tolist(), consensus.span_confidence.tolist()]))
"""


@pytest.mark.slow
def test_the_kernels_give_the_same_uncompiled_where_every_index_is_checked(pytestconfig):
    compiled, plain = (
        subprocess.check_output(
            [sys.executable, "-c", PROGRAM],
            env=os.environ | {"NUMBA_DISABLE_JIT": flag},
            cwd=pytestconfig.rootpath,
        ).splitlines()
        for flag in "01"
    )
    assert len(compiled) == 3
    for ours, theirs in zip(map(json.loads, compiled), map(json.loads, plain), strict=True):
        assert ours[0] == theirs[0]
        np.testing.assert_allclose(ours[1], theirs[1], atol=0.01)
