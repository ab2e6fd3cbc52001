"""Take columns out of pandas, Polars and Arrow frames, mappings and arrays, keeping their types."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from seqcrowd.errors import InputError

_COLUMNS = ("task", "worker", "label")


def column_names(frame: Any) -> list[Any]:
    """Return the names of a frame's or a mapping's columns; none for anything else."""
    if isinstance(frame, Mapping):
        return list(frame)
    return list(getattr(frame, "column_names", getattr(frame, "columns", ())))


def as_column(values: Any) -> pd.Series:
    """Return one column as a Series. Integers stay integers beside missing values."""
    if hasattr(values, "to_arrow"):
        values = _with_signed_codes(values.to_arrow())
    if hasattr(values, "to_pandas"):
        return values.to_pandas(integer_object_nulls=True)
    if np.isscalar(values) or getattr(values, "ndim", 1) != 1:
        raise InputError("Tasks, workers and labels must each be one column", "Give 1-D arrays")
    return pd.Series(values) if hasattr(values, "dtype") else pd.Series(list(values), dtype=object)


def _with_signed_codes(array: Any) -> Any:
    """Recode Polars' categories, whose unsigned codes older pyarrow cannot give to pandas."""
    import pyarrow as pa

    if not pa.types.is_dictionary(getattr(array, "type", pa.null())):
        return array
    return array.cast(pa.dictionary(pa.int32(), array.type.value_type, array.type.ordered))


def long_columns(data: Any, worker: Any = None, label: Any = None) -> list[pd.Series]:
    """Return task, worker and label, from a frame, from rows of three, or from three arrays."""
    if worker is not None and label is not None:
        columns = [data, worker, label]
    elif worker is not None or label is not None:
        raise InputError(
            "Two arrays were given", "Give task, worker and label; known answers go in known="
        )
    elif names := column_names(data):
        columns = [_named(data, name, names) for name in _COLUMNS]
    else:
        rows = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if rows.size and rows.shape[1:] != (3,):
            raise InputError(
                f"The labels have shape {rows.shape}", "Give rows of task, worker and label"
            )
        columns = list(rows.reshape(-1, 3).T)
    columns = [as_column(column) for column in columns]
    if len(set(lengths := [len(column) for column in columns])) > 1:
        raise InputError(f"Task, worker and label have lengths {lengths}", "Make them equal")
    return columns


def as_series(answers: Any) -> pd.Series:
    """Return labels by task, from a Series, a mapping, or a frame of ``task`` and ``label``."""
    if isinstance(answers, pd.Series):
        return answers
    if isinstance(answers, Mapping):
        tasks, labels = list(answers), list(answers.values())
    else:
        tasks, labels = (_named(answers, name, column_names(answers)) for name in ("task", "label"))
    return as_column(labels).set_axis(pd.Index(as_column(tasks)).infer_objects())


def _named(frame: Any, name: str, names: list[Any]) -> Any:
    if name not in names:
        raise InputError(f"There is no column {name!r} among {names}", "Rename the columns")
    return frame[name]
