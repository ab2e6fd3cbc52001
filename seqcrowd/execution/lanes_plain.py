"""Operations on a few floats at a time, in NumPy. They define what `lanes_llvm` must compute."""

from typing import Any

import numpy as np

from seqcrowd.data.arrays import Floats, Ints

LANES = 4

larger, largest, total = np.maximum, np.max, np.sum


def spread(number: float) -> Floats:
    """Return a number in every lane."""
    return np.full(LANES, number, float)


def load(array: Floats, row: Any, column: int) -> Floats:
    """Return ``array[row, column : column + LANES]`` of a padded array."""
    lanes: Floats = array[row, column + np.arange(LANES)]
    return lanes


def load_or_zero(array: Floats, row: Any, column: int) -> Floats:
    """Like `load` for an array of any floats and any width, with zeros beyond its last column."""
    lanes, values = spread(0.0), array[row, column : column + LANES]
    lanes[: len(values)] = values
    return lanes


def store(array: Floats, row: Any, column: int, lanes: Floats) -> None:
    """Write to where `load` reads."""
    array[row, column + np.arange(LANES)] = lanes


def add_rounded(array: Ints, row: Any, column: int, lanes: Floats) -> None:
    """Round lanes that are not negative, and add them to an array of 64-bit integers.

    Lanes beyond the last column must be zero, and there must be spare rows to take them.
    """
    first = int(row) * array.shape[1] + column
    array.reshape(-1)[first + np.arange(LANES)] += np.rint(lanes).astype(np.int64)
