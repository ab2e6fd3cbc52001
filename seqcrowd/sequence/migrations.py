"""Bring a stored span model of an earlier format to the current one."""

from typing import Any

import numpy as np

from seqcrowd.data.arrays import Array
from seqcrowd.sequence.base import Stored


def from_version_1(content: dict[str, Any], arrays: dict[str, Array]) -> Stored:
    """Split the one tagger, whose arrays had an axis of folds, into a tagger for each fold."""
    if "calibration" in content:
        old = content["calibration"]
        content["calibration"] = {
            "inverse_temperature": old["sharpness"],
            "ceiling": old["ceiling"],
        }
    if "tagger" not in content:
        return content, arrays
    keys, sparse, dense, centre = (
        arrays[f"tagger.{name}"] for name in ("keys", "sparse", "dense", "centre")
    )
    arrays = dict(arrays)
    for fold, weights in enumerate(sparse):
        own = {"keys": keys, "weights": weights}
        if content["settings"]["encoder"]:
            bias, squares = weights[0] / np.float32(256), np.ones(2, np.float32)
            own = {"centre": centre, "weights": dense[fold], "bias": bias, "squares": squares}
        arrays |= {f"tagger.{fold}.{name}": array for name, array in own.items()}
    return content, arrays
