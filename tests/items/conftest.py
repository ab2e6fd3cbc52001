import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def crowd():
    """Two good workers, two poor ones and a spammer, each labelling 80% of 400 tasks."""

    def crowd(n_classes=3, seed=0, skills=(0.9, 0.8, 0.3, 0.3, 0.0), n_tasks=400):
        rng = np.random.default_rng(seed)
        truth = rng.integers(n_classes, size=n_tasks)
        task, worker = np.nonzero(rng.random((n_tasks, len(skills))) < 0.8)
        knows = rng.random(len(task)) < np.array(skills)[worker]
        label = np.where(knows, truth[task], rng.integers(n_classes, size=len(task)))
        frame = pd.DataFrame({"task": task, "worker": worker, "label": label})
        return frame, pd.Series(truth)[frame["task"].unique()]

    return crowd
