"""Tables in memory, dressed as files: a Hugging Face dataset, a data frame, a list of dicts."""

import io
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import msgspec

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.importing.rows import Row
from seqcrowd.errors import InputError


def as_files(source: Any, name: str = "dataset") -> list[File]:
    """Return a file for a table, or one for each split of a ``DatasetDict``."""
    if isinstance(source, Mapping):
        return [file for split, table in source.items() for file in as_files(table, str(split))]
    if hasattr(source, "features") and hasattr(source, "with_format"):
        rows = partial(_dataset_rows, source, name)
    elif hasattr(source, "to_dict") and hasattr(source, "notna"):
        records = source.astype(object).where(source.notna(), None).to_dict("records")
        rows = partial(_listed_rows, records, name)
    elif hasattr(source, "to_dicts"):  # Polars.
        rows = partial(_listed_rows, source.to_dicts(), name)
    elif hasattr(source, "to_pylist") and hasattr(source, "column_names"):  # Arrow.
        rows = partial(_listed_rows, source.to_pylist(), name)
    elif isinstance(source, list | tuple) and all(isinstance(row, dict) for row in source):
        rows = partial(_listed_rows, list(source), name)
    else:
        raise InputError(
            f"A {type(source).__name__} cannot be read",
            "Give paths, a Hugging Face dataset, a pandas or Polars frame, or a list of dicts",
        )
    return [File(name, PurePosixPath("/", name), io.BytesIO, table=rows)]


def _dataset_rows(dataset: Any, name: str) -> Iterator[tuple[Place, Row]]:
    from seqcrowd.corpora.importing.arrow import BATCH, table_rows

    features = dataset.features.to_dict() if dataset.features else {}
    return table_rows(dataset.with_format("arrow").iter(BATCH), features, name)


def _listed_rows(rows: list[Row], name: str) -> Iterator[tuple[Place, Row]]:
    for item, row in enumerate(rows, 1):
        yield Place(name, None, item), plain(row)


def plain(value: Any) -> Any:
    """Return a copy of a value as JSON would give it back."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_simpler))


def _simpler(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
