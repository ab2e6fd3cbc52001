"""The item corpora, and crowds simulated from confusion matrices."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import data_path
from seqcrowd.data.arrays import Floats, Ints


def item_crowd(name: str) -> pd.DataFrame:
    """Read the labels of an item corpus."""
    return pd.read_csv(data_path("items", name, "crowd.csv"))


def item_gold(name: str, file: str = "gold.csv") -> pd.Series:
    """Read true answers by task."""
    return pd.read_csv(data_path("items", name, file), index_col="task")["label"]


def answer(
    truth: Ints, task: Ints, worker: Ints, confusion: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw each worker's label of a task from their matrix of true by given class."""
    cumulative = confusion[worker, truth[task]].cumsum(axis=1)
    label = (cumulative > rng.random((len(task), 1)) * cumulative[:, -1:]).argmax(axis=1)
    return pd.DataFrame({"task": task, "worker": worker, "label": label})


class Gaussians(NamedTuple):
    """Mena et al.'s Setup 1: points of three classes, and three groups of annotators."""

    X: Floats
    truth: Ints
    X_test: Floats
    truth_test: Ints
    shares: Floats
    confusion: Floats

    @classmethod
    def read(cls) -> "Gaussians":
        """Read the points and the groups."""
        train, test, groups = (
            pd.read_csv(data_path("items", "gaussians", f"{name}.csv"))
            for name in ("train", "test", "groups")
        )
        points = [
            part[column].to_numpy() for part in (train, test) for column in (["x1", "x2"], "label")
        ]
        confusion = groups[["p0", "p1", "p2"]].to_numpy().reshape(-1, 3, 3)
        return cls(*points, groups.groupby("group")["share"].first().to_numpy(), confusion)

    def crowd(self, n_annotators: int, seed: int) -> tuple[pd.DataFrame, Floats]:
        """Draw five labels a point on average; return them, and each annotator's true matrix."""
        rng = np.random.default_rng(seed)
        confusion = self.confusion[rng.choice(len(self.shares), n_annotators, p=self.shares)]
        n_labels = 1 + rng.poisson(4, len(self.truth))
        worker = np.concatenate([rng.choice(n_annotators, n, replace=False) for n in n_labels])
        task = np.repeat(np.arange(len(self.truth)), n_labels)
        return answer(self.truth, task, worker, confusion, rng), confusion
