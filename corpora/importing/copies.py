"""The copies of one document's text, and the choice of the one that is kept."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from seqcrowd.corpora.importing.records import Record
from seqcrowd.corpora.importing.summary import Event, Summary
from seqcrowd.corpora.importing.tokenising import joined, located, needs_language, tokenise
from seqcrowd.data.alignment import Alignment, Layout, squeeze
from seqcrowd.data.splitting import split_layout


class Copy:
    """A text as some records have it. Offsets are worked out only if something needs them."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.text = record.content
        self.tokens = record.tokens
        self._alignment: Alignment | None = None

    @cached_property
    def layout(self) -> Layout:
        """Where the tokens stand in the text or, if they are not all in it, in their own."""
        found = None
        if self.record.text is not None:
            found = located(self.tokens or (), self.text, self.record.starts)
        return found or joined(self.tokens or ())

    def split(self, cuts: Sequence[int]) -> "Copy":
        """Return this copy with its tokens split at some offsets."""
        text, starts, ends = layout = split_layout(self.layout, cuts)
        tokens = [text[start:end] for start, end in zip(starts, ends, strict=True)]
        copy = Copy(Record(self.record.place, [], text, tokens))
        copy.layout = layout
        return copy

    def alignment(self, main: "Copy", from_tokens: bool = False) -> Alignment:
        """Align this text, or that of its tokens, to `main`, and refuse if it is another text."""
        if from_tokens and self.layout.text != self.text:
            return Alignment(self.layout.text, main.layout)
        if self._alignment is None or self._alignment.target is not main.layout:
            self._alignment = Alignment(self.text, main.layout)
        if not self._alignment.is_copy:
            raise self.record.place.error(
                f"The document {self.record.id!r} has a different text at {main.record.place}: "
                f"{self.text[:40]!r} here, {main.text[:40]!r} there",
                "Give different documents different ids",
            )
        return self._alignment


def copies_of(records: Sequence[Record]) -> list[Copy]:
    """Return each record's copy; records with the same text and tokens share one."""
    if len(records) == 1:
        return [Copy(records[0])]
    distinct: dict[object, Copy] = {}
    return [
        distinct.setdefault((r.text, None if r.tokens is None else tuple(r.tokens)), Copy(r))
        for r in records
    ]


def main_copy(
    records: Sequence[Record], copies: list[Copy], lang: str | None, summary: Summary
) -> Copy:
    """Choose the commonest copy that has tokens, in its original spacing if any has that.

    A model's rewriting is chosen only if there is no other. A copy without tokens is tokenised.
    """
    main = copies[0]
    if len(copies) > 1:
        answers = Counter[Copy]()
        for record, copy in zip(records, copies, strict=True):
            answers[copy] += len(record.answers)
        originals = {c for r, c in zip(records, copies, strict=True) if not r.is_rewritten}
        main = max(answers, key=lambda c: (c in originals, c.tokens is not None, answers[c]))
    if main.tokens is None:
        summary.used.add("lang")
        summary.add(Event.BY_CHARACTER, main.record.place, needs_language(main.text, lang))
        main.tokens, main.layout = tokenise(main.text, lang)
    elif main.record.text is None:
        for copy in copies:
            if copy.record.text is not None and squeeze(copy.text) == squeeze(main.text):
                return Copy(Record(main.record.place, [], copy.text, main.tokens))
    return main
