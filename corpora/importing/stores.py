"""Where cleaned records wait until it is known which document each belongs to."""

from array import array
from typing import IO

import msgspec

from seqcrowd.corpora.importing.records import Record

Stored = Record | bytes
"""A record, or its encoding, which is what goes to disk and to other processes."""

_decode = msgspec.json.Decoder(Record).decode


def encoded(record: Stored) -> bytes:
    """Return a record as bytes."""
    return record if isinstance(record, bytes) else msgspec.json.encode(record)


def decoded(record: Stored) -> Record:
    """Undo `encoded`."""
    return _decode(record) if isinstance(record, bytes) else record


class Store:
    """Keeps records in memory, numbered in the order in which they come."""

    def __init__(self) -> None:
        self._records: list[Stored] = []

    def add(self, record: Stored) -> None:
        """Keep a record."""
        self._records.append(record)

    def get(self, number: int) -> Stored:
        """Return a record."""
        return self._records[number]

    def take(self, number: int) -> Stored:
        """Return a record for the last time."""
        record, self._records[number] = self._records[number], b""
        return record


class SpillingStore(Store):
    """Keeps records in a scratch file, and only their positions in memory."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._ends = array("q", [0])

    def add(self, record: Stored) -> None:
        """Keep a record."""
        if self._scratch.tell() != self._ends[-1]:
            self._scratch.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._scratch.write(encoded(record)))

    def get(self, number: int) -> Stored:
        """Return a record."""
        start, end = self._ends[number : number + 2]
        self._scratch.seek(start)
        return self._scratch.read(end - start)

    take = get
