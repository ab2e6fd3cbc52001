"""Bring a stored span model of an earlier format to the current one."""

from typing import Any

import numpy as np

from seqcrowd.data.arrays import Array
from seqcrowd.sequence.base import Stored


def from_version_1(content: dict[str, Any], arrays: dict[str, Array]) -> Stored:
    """Convert an `Auto`, which keeps predicting the chain's likeliest tags. Others are unchanged.

    Its one tagger, whose arrays had an axis of folds, becomes a tagger for each fold.
    """
    if content["model"] != "Auto":
        return content, arrays
    old = content["calibration"]
    content["tempering"] = {"inverse_temperature": old["sharpness"], "ceiling": old["ceiling"]}
    content["shrinkage"] = float("nan")  # It was not stored.
    if "tagger" not in content:
        return content, arrays

    encoder = content["settings"]["encoder"]
    keys, sparse, dense, centre = (
        arrays[f"tagger.{name}"] for name in ("keys", "sparse", "dense", "centre")
    )
    for fold, weights in enumerate(sparse):
        own = {"keys": keys, "weights": weights}
        if encoder:
            own = {"centre": centre, "weights": dense[fold], "bias": weights[0] / np.float32(256)}
        arrays = arrays | {f"tagger.{fold}.{name}": array for name, array in own.items()}
    content["tagger"] = {
        "kind": "EncoderCRF" if encoder else "SparseCRF",
        "settings": {"encoder": encoder} if encoder else {},
        "n_folds": len(sparse),
        "segment_length": None,
        "heldout_f1": content["tagger"]["skill"],
        "weight": content["tagger"]["weight"],
    }
    return content, arrays
