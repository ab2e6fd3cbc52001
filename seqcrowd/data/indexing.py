"""Access by position, slice and id, which `Corpus` and `Consensus` share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, Self, TypeVar, overload

from numpy.typing import ArrayLike

from seqcrowd.data.documents import DocumentId, Documents

Record = TypeVar("Record")


class ByDocument(ABC, Generic[Record]):
    """A packed collection that unpacks into one record for each document."""

    documents: Documents

    @abstractmethod
    def take(self, documents: ArrayLike) -> Self:
        """Return the documents at these positions."""

    @abstractmethod
    def __iter__(self) -> Iterator[Record]: ...

    def __len__(self) -> int:
        return len(self.documents)

    @overload
    def __getitem__(self, key: int | str) -> Record: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    def __getitem__(self, key: int | str | slice) -> Record | Self:
        """Return the document at a position or, for a string, with an id; or a slice of them."""
        if isinstance(key, str):
            return self.by_id(key)
        if isinstance(key, slice):
            return self.take(range(len(self))[key])
        if not -len(self) <= key < len(self):
            raise IndexError(
                f"There is no document at position {key}, as there are {len(self):,}. "
                f"For the document with that id, use by_id({key})."
            )
        return next(iter(self.take([range(len(self))[key]])))

    def __contains__(self, item: object) -> bool:
        """Say whether a document has this id or, given a record, whether it is one of these."""
        if isinstance(item, str | int):
            return str(item) in self.documents.row_by_id
        return any(item == record for record in self)

    def by_id(self, id: DocumentId) -> Record:
        """Return the document with this id, which may be a number. ``7`` and ``"7"`` are one id."""
        if str(id) not in self.documents.row_by_id:
            raise KeyError(f"No document has the id {id!r}.")
        return self[self.documents.row_by_id[str(id)]]
