"""The decisions file of ``seqcrowd adjudicate``, as one expert's answers on parts of documents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import FORMATS, Match
from seqcrowd.corpora.importing.records import Answer, Attribute, Mark, Record, Relation, seconds
from seqcrowd.corpora.importing.sample import Sample
from seqcrowd.corpora.importing.summary import Note, Weight
from seqcrowd.data.details import Details, Labelled
from seqcrowd.storage.decisions import Decision, DecisionsFile, in_force, is_decisions_file

_OUTDATED = Note(Weight.WARNING, "decision", "left out, being on an earlier text of its document")


@dataclass
class PartialAnswer:
    """What is settled in one document: all spans within `covers`, and the listed details."""

    covers: list[tuple[int, int]] = field(default_factory=list)
    spans: list[Labelled] = field(default_factory=list)
    details: Details = field(default_factory=lambda: Details([], [], {}))

    @classmethod
    def from_decisions(cls, decisions: Iterable[Decision]) -> "PartialAnswer":
        """Merge the decisions on a document, in order. Offsets are code points."""
        merged = cls()
        for decision in decisions:
            if (answer := decision.answer) is not None:
                details = Details(answer.relations, answer.attributes, answer.classes)
                spans: list[Labelled] = [*answer.spans, *decision.dispute.nested]
                merged = merged.updated(cls(decision.dispute.covers, spans, details))
        return merged

    def settles(self, start: int, end: int) -> bool:
        """Say whether a stretch lies within one of `covers`."""
        return any(first <= start and end <= last for first, last in self.covers)

    def updated(self, later: "PartialAnswer") -> "PartialAnswer":
        """Return both answers as one. Where they speak of the same thing, `later` wins."""
        spans = {span for span in self.spans if not later.settles(*span[:2])}.union(later.spans)
        pairs = {frozenset(relation[:2]) for relation in later.details.relations}
        relations = [x for x in self.details.relations if frozenset(x[:2]) not in pairs]
        attributes = {x[:2]: x for x in [*self.details.attributes, *later.details.attributes]}
        details = Details(
            relations + later.details.relations,
            list(attributes.values()),
            self.details.classes | later.details.classes,
        )
        return PartialAnswer(
            sorted({*self.covers, *later.covers}),
            sorted(spans),
            details.moved({span: span for span in spans}),
        )


def recognise(sample: Sample) -> Match:
    """Recognise our signature. Of any other database that is named, reading says what is wrong."""
    file = sample.file
    if is_decisions_file(file.head):
        return Match.CERTAIN
    return Match.WEAK if file.named and file.suffix in FORMATS["decisions"].suffixes else Match.NONE


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record for each document with an answer. Skips and undone decisions are left out."""
    for file in files:
        with closing(_open(file)) as opened:
            decisions = [x for x in in_force(opened.read()) if x.answer is not None]
        if not decisions and file.named:
            raise file.place.error("No dispute is settled in this file", "Run seqcrowd adjudicate")
        latest_text = {x.dispute.id: x.dispute.text for x in decisions}
        by_document = defaultdict(list)
        for decision in decisions:
            name, text = decision.dispute.id, decision.dispute.text
            if name is None or latest_text[name] == text:
                by_document[name, text].append(decision)
            else:
                context.summary.add(_OUTDATED, file.place)
        for (name, text), made in by_document.items():
            offsets = made[0].dispute.offsets
            yield Record(
                file.place,
                [_answer(file, made)],
                text,
                tokens=[text[start:end] for start, end in offsets],
                starts=[start for start, _ in offsets],
                id=name,
                unit="exact",
            )


def _open(file: File) -> DecisionsFile:
    # SQLite must see a file on disk by its name, to find the journal of an interrupted change.
    if file.is_on_disk and not file.name.lower().endswith(".gz"):
        return DecisionsFile.open(file.name)
    return DecisionsFile.from_bytes(file.data(), file.name)


def _answer(file: File, decisions: Sequence[Decision]) -> Answer:
    merged = PartialAnswer.from_decisions(decisions)
    relations, attributes, classes = merged.details
    index = {span: i for i, span in enumerate(merged.spans)}
    return Answer(
        decisions[-1].expert,
        file.place,
        marks=[Mark(*span) for span in merged.spans],
        covers=merged.covers,
        time=seconds(decisions[-1].time),
        is_expert=True,
        relations=[Relation(index[head], index[tail], label) for head, tail, label in relations],
        attributes=[Attribute(index[span], name, value) for span, name, value in attributes],
        classes=classes or None,
    )
