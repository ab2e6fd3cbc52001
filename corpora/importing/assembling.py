"""Put the records of each document together: one text, its tokens, and one vote a person."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from seqcrowd.corpora.importing.cleaning import Cleaner
from seqcrowd.corpora.importing.records import Answer, Record
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.importing.tokenising import joined, located, needs_language, tokenise
from seqcrowd.data.alignment import Alignment, Labelled, Layout, Stretch, complement, squeeze
from seqcrowd.data.arrays import positions
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.documents import DocumentId, Documents


class _Copy:
    """A text as some records have it. Offsets are worked out only if something needs them."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.text = record.content
        self.tokens = record.tokens
        self.alignment: Alignment | None = None

    @cached_property
    def layout(self) -> Layout:
        found = None
        if self.record.text is not None:
            found = located(self.tokens or (), self.text, self.record.starts)
        return found or joined(self.tokens or ())


class Assembler:
    """Collects documents, and packs them as a corpus.

    Attributes
    ----------
    n_tokens : int
    strays : set of (document, annotator, span)
        The spans that opened with a stray I- tag.
    """

    def __init__(self, cleaner: Cleaner) -> None:
        self.cleaner = cleaner
        self.summary = cleaner.summary
        self.n_tokens = 0
        self.strays: set[tuple[int, str, Labelled | None]] = set()
        self._ids: list[DocumentId | None] = []
        self._meta: list[dict[str, Any]] = []
        self._tokens: list[Sequence[str]] = []
        self._spacing: dict[int, tuple[str, Sequence[int]]] = {}
        self._votes: list[Vote] = []
        self._skips: list[tuple[int, str]] = []

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, name: DocumentId | None, records: Sequence[Record]) -> None:
        """Add the document of which `records` are copies."""
        copies = _copies(records)
        main = self._main_copy(records, copies)
        document = len(self)
        for annotator, (answer, copy) in self._latest(records, copies).items():
            if answer.skipped:
                self._skips.append((document, annotator))
            else:
                self._votes.append(Vote(document, annotator, *self._place(answer, copy, main)))
        for copy in copies:
            if copy.text != main.text:
                self._alignment(copy, main)
        meta = records[0].meta
        for record in records[1:]:
            meta = meta | {key: v for key, v in record.meta.items() if key not in meta}
        self._ids.append(name)
        self._meta.append(meta)
        self._tokens.append(main.tokens or ())
        if main.record.text is not None:
            self.summary.add(Event.RESPELT, main.record.place, main.layout.text != main.text)
            self._spacing[document] = main.layout.text, array("i", main.layout.starts)
        self.n_tokens += len(self._tokens[-1])

    def corpus(self) -> Corpus:
        """Pack what was added. Labels and annotators are those of the whole input."""
        texts = starts = None
        if self._spacing:
            spacing = [
                self._spacing.get(i) or joined(row)[:2] for i, row in enumerate(self._tokens)
            ]
            texts, starts = zip(*spacing, strict=True)
        documents = Documents.from_tokens(self._tokens, self._ids, self._meta, texts, starts)
        corpus = Corpus.from_votes(documents, self._votes, self._skips, self.cleaner.labels)
        annotators = tuple(sorted(self.cleaner.annotators))
        number = positions(corpus.annotators, annotators)
        corpus = replace(
            corpus,
            annotators=annotators,
            votes=corpus.votes.holding(number[corpus.votes.values]),
            skips=corpus.skips.holding(number[corpus.skips.values]),
        )
        return corpus.with_scopes(self.cleaner.settings.scopes)

    def _main_copy(self, records: Sequence[Record], copies: list[_Copy]) -> _Copy:
        """Choose the commonest copy that has tokens, in its original spacing if any has that."""
        main = copies[0]
        if len(copies) > 1:
            answers = Counter[_Copy]()
            for record, copy in zip(records, copies, strict=True):
                answers[copy] += len(record.answers)
            main = max(answers, key=lambda copy: (copy.tokens is not None, answers[copy]))
        if main.tokens is None:
            lang = self.cleaner.settings.lang
            self.summary.add(Event.BY_CHARACTER, main.record.place, needs_language(main.text, lang))
            main.tokens, main.layout = tokenise(main.text, lang)
        elif main.record.text is None:
            for copy in copies:
                if copy.record.text is not None and squeeze(copy.text) == squeeze(main.text):
                    return _Copy(Record(main.record.place, [], copy.text, main.tokens))
        return main

    def _latest(
        self, records: Sequence[Record], copies: list[_Copy]
    ) -> dict[str, tuple[Answer, _Copy]]:
        """Keep each person's latest submission by its time, or else the last in the input."""
        latest: dict[str, tuple[Answer, _Copy]] = {}
        for record, copy in zip(records, copies, strict=True):
            for answer in record.answers:
                name = answer.annotator or ""
                if name in latest:
                    former = latest[name][0]
                    is_older = None not in (answer.time, former.time) and (answer.time or 0) < (
                        former.time or 0
                    )
                    self.summary.add(Event.REPEATED, (answer if is_older else former).place)
                    if is_older:
                        continue
                latest[name] = answer, copy
        return latest

    def _place(
        self, answer: Answer, copy: _Copy, main: _Copy
    ) -> tuple[Sequence[Labelled], Sequence[Stretch]]:
        """Return an answer's spans and gaps in the tokens of the main copy."""
        if answer.on_tokens and (copy is main or copy.tokens == main.tokens):
            if answer.strays:
                self._note_strays(answer, answer.spans)
            if answer.covers is None:
                return answer.spans, ()
            known = [*answer.covers, *(span[:2] for span in answer.spans)]
            return answer.spans, complement(known, len(main.tokens or ()))

        spans, covers = answer.spans, answer.covers
        if answer.on_tokens:
            spans = [(*copy.layout.characters(s, e), label) for s, e, label in spans]
            covers = covers and [copy.layout.characters(*stretch) for stretch in covers]
        moved = self._alignment(copy, main, answer.on_tokens).move(
            spans, covers, from_tokens=answer.on_tokens
        )
        is_altered = answer.on_tokens or copy.text != main.text
        self.summary.add(Event.ALIGNED, answer.place, is_altered)
        self.summary.add(Event.SNAPPED, answer.place, moved.snapped)
        lost = moved.spans.count(None)
        self.summary.add(Event.UNALIGNED if is_altered else Event.BLANK_SPAN, answer.place, lost)
        kept = sorted(set(filter(None, moved.spans)))
        self.summary.add(Event.DUPLICATE, answer.place, len(spans) - lost - len(kept))
        self.summary.add(Event.OVERLAP, answer.place, any(b[0] < a[1] for a, b in pairwise(kept)))
        if answer.strays:
            self._note_strays(answer, moved.spans)
        return kept, moved.gaps

    def _alignment(self, copy: _Copy, main: _Copy, from_tokens: bool = False) -> Alignment:
        source = copy.layout.text if from_tokens else copy.text
        if source != copy.text:
            return Alignment(source, main.layout)
        copy.alignment = copy.alignment or Alignment(source, main.layout)
        if not copy.alignment.is_copy:
            raise copy.record.place.error(
                f"The document {copy.record.id!r} has a different text at {main.record.place}: "
                f"{copy.text[:40]!r} here, {main.text[:40]!r} there",
                "Give different documents different ids",
            )
        return copy.alignment

    def _note_strays(self, answer: Answer, spans: Sequence[Labelled | None]) -> None:
        if self.cleaner.is_iob1(answer.place.path):
            self.summary.add(Event.IOB1, answer.place, len(answer.strays))
            return
        self.summary.add(Event.STRAY, answer.place, len(answer.strays))
        self.strays.update((len(self), answer.annotator or "", spans[i]) for i in answer.strays)


def _copies(records: Sequence[Record]) -> list[_Copy]:
    """Return each record's copy; records with the same text and tokens share one."""
    if len(records) == 1:
        return [_Copy(records[0])]
    distinct: dict[object, _Copy] = {}
    return [
        distinct.setdefault((r.text, None if r.tokens is None else tuple(r.tokens)), _Copy(r))
        for r in records
    ]
