"""Decide which records are copies of one document: by id, else by text, never by position."""

from bisect import bisect_right
from collections import defaultdict
from hashlib import blake2b
from typing import NamedTuple

from seqcrowd.corpora.importing.records import Place, Record
from seqcrowd.corpora.importing.summary import Event, Summary
from seqcrowd.data.alignment import squeeze
from seqcrowd.data.documents import DocumentId


class _Entry(NamedTuple):
    """One document, as one origin has it."""

    number: int
    id: DocumentId | None
    kind: str
    digest: bytes
    place: Place


class Catalogue:
    """Takes note of records, without keeping them, and then assigns them to documents.

    An *origin*, usually a file, is matched to those before it by id if it shares ids with them.
    If it shares none it is matched by text, unless its ids are the user's own and its texts are
    mostly new: then it is another batch, in which a sentence may happen to recur.
    """

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.ids: list[DocumentId | None] = []
        self._origins: dict[str, dict[object, _Entry]] = defaultdict(dict)
        self._voters: dict[str, set[str | None]] = defaultdict(set)
        self._size = 0
        self._first: list[_Entry] = []
        self._by_id: dict[str, int] = {}
        self._by_pair: dict[tuple[str, bytes], int] = {}
        self._by_text: dict[bytes, list[int]] = defaultdict(list)

    def add(self, record: Record) -> int:
        """Return the number of the record's entry, which records of one document may share."""
        origin = record.origin or record.place.path
        entries = self._origins[origin]
        self._voters[origin].update([answer.annotator for answer in record.answers])
        name = None if record.id is None else str(record.id)
        kind = "none" if name is None else record.id_kind
        if kind == "own" and name in entries:
            return entries[name].number
        content = squeeze(record.content) + (record.question or "")
        digest = blake2b(content.encode(), digest_size=12).digest()
        key = name if kind == "own" else (name, digest)
        if key not in entries:
            entries[key] = _Entry(self._size, record.id, kind, digest, record.place)
            self._size += 1
        return entries[key].number

    def resolve(self) -> list[int]:
        """Return each entry's document, in order of first appearance, and fill in `ids`."""
        documents = [0] * self._size
        earlier_voters: set[str | None] = set()
        for origin, keyed in self._origins.items():
            entries = sorted(keyed.values(), key=lambda entry: entry.id is None)
            by_text = self._goes_by_text(entries, self._voters[origin].isdisjoint(earlier_voters))
            earlier_voters |= self._voters[origin]
            taken: set[int] = set()
            last = -1
            for entry in entries:
                last = documents[entry.number] = self._place(entry, by_text, taken, last)
                taken.add(last)
        order = {document: i for i, document in enumerate(dict.fromkeys(documents))}
        self.ids = self._unique_ids([self._first[document] for document in order])
        return [order[document] for document in documents]

    def _goes_by_text(self, entries: list[_Entry], has_new_voters: bool) -> bool:
        if not self._first:
            return False
        own = [entry for entry in entries if entry.kind == "own"]
        if any(self._with_id(entry) is not None for entry in own):
            return False
        known = [e for e in entries if e.kind == "tool" and str(e.id) in self._by_id]
        if known and all(self._with_id(entry) is not None for entry in known):
            return False
        found = sum(entry.digest in self._by_text for entry in own)
        return not own or (has_new_voters and 2 * found > min(len(own), len(self._first)))

    def _with_id(self, entry: _Entry) -> int | None:
        """Return the document with an entry's id. A tool's id needs the same text as well."""
        name = str(entry.id)
        if entry.kind not in ("own", "tool"):
            return None
        document = self._by_id.get(name)
        if document is not None and entry.kind == "own" == self._first[document].kind:
            return document
        return self._by_pair.get((name, entry.digest))

    def _place(self, entry: _Entry, by_text: bool, taken: set[int], last: int) -> int:
        document = None if by_text and entry.kind == "tool" else self._with_id(entry)
        if document is None and entry.digest in self._by_text:
            document = self._with_text(entry, by_text, taken, last)
        if document is None:
            document = len(self._first)
            self._first.append(entry)
            self._by_text[entry.digest].append(document)
        elif entry.kind == "own" != self._first[document].kind:
            self._first[document] = entry
        if entry.kind in ("own", "tool"):
            self._by_pair.setdefault((str(entry.id), entry.digest), document)
            if entry.kind == "own" or str(entry.id) not in self._by_id:
                self._by_id[str(entry.id)] = document
        return document

    def _with_text(self, entry: _Entry, by_text: bool, taken: set[int], last: int) -> int | None:
        """Of documents with the same text, take the next that this origin has not yet used."""
        candidates = self._by_text[entry.digest]
        if entry.kind == "none":
            return candidates[0]
        if candidates[0] in taken and not by_text:
            return None
        after = bisect_right(candidates, last)
        for i in range(after - len(candidates), after):
            named = self._first[candidates[i]].kind in ("own", "tool")
            if candidates[i] not in taken and (by_text or not named):
                if named and entry.kind != "position":
                    self.summary.add(Event.JOINED, entry.place)
                return candidates[i]
        return None

    @staticmethod
    def _unique_ids(entries: list[_Entry]) -> list[DocumentId | None]:
        """Keep the input's ids, and make one up only where neither id nor text is unique."""
        used = {str(entry.id) for entry in entries if entry.kind == "own"}
        copies: dict[bytes, int] = defaultdict(int)
        ids: list[DocumentId | None] = []
        for entry in entries:
            copies[entry.digest] += 1
            if entry.kind == "own" or (entry.kind == "tool" and str(entry.id) not in used):
                used.add(str(entry.id))
                ids.append(entry.id)
            else:
                copy = copies[entry.digest]
                ids.append(None if copy == 1 else f"{entry.digest.hex()[:12]}-{copy}")
        return ids
