from typing import NamedTuple

import numpy as np
import pytest


class Crowd(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    truth: np.ndarray
    confusion: np.ndarray


@pytest.fixture(scope="session")
def crowd():
    """Blobs, labelled by experts (every third worker) and by workers who favour class 0."""

    def crowd(n_classes=3, n_workers=6, n_rows=400, density=0.6, seed=0):
        rng = np.random.default_rng(seed)
        truth = rng.integers(n_classes, size=n_rows)
        X = 3 * np.eye(n_classes)[truth] + rng.normal(size=(n_rows, n_classes))
        right = np.eye(n_classes)
        expert, biased = 0.9 * right + 0.1 / n_classes, 0.4 * right + 0.6 * right[0]
        confusion = np.array([biased if worker % 3 else expert for worker in range(n_workers)])
        cumulative = confusion[:, truth].cumsum(axis=2)
        y = (cumulative > rng.random((n_workers, n_rows, 1))).argmax(axis=2).T
        return Crowd(X, np.where(rng.random(y.shape) < density, y, np.nan), truth, confusion)

    return crowd
