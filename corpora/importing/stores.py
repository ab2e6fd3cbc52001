"""Where cleaned records wait until it is known which document each belongs to."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import IO

import msgspec
import numpy as np

from seqcrowd.corpora.importing.records import Record


class Store:
    """Keeps records in memory."""

    def __init__(self) -> None:
        self._entries = array("q")
        self._records: dict[int, Record] = {}

    def add(self, entry: int, record: Record) -> None:
        """Keep a record under its entry in the catalogue."""
        self._put(len(self._entries), record)
        self._entries.append(entry)

    def groups(self, documents: Sequence[int]) -> Iterator[list[Record]]:
        """Give up the records of each document in turn, given the document of each entry."""
        owners = np.array(documents, np.int64)[np.asarray(self._entries)]
        for _, numbers in groupby(np.argsort(owners, kind="stable"), owners.item):
            yield [self._take(int(number)) for number in numbers]

    def _put(self, number: int, record: Record) -> None:
        self._records[number] = record

    def _take(self, number: int) -> Record:
        return self._records.pop(number)


class SpillingStore(Store):
    """Keeps records in a scratch file, and only their positions in memory."""

    def __init__(self, scratch: IO[bytes]) -> None:
        super().__init__()
        self._scratch = scratch
        self._ends = array("q", [0])
        self._decoder = msgspec.json.Decoder(Record)

    def _put(self, number: int, record: Record) -> None:
        self._ends.append(self._ends[-1] + self._scratch.write(msgspec.json.encode(record)))

    def _take(self, number: int) -> Record:
        start, end = self._ends[number : number + 2]
        self._scratch.seek(start)
        return self._decoder.decode(self._scratch.read(end - start))
