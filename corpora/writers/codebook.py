"""The labels and answers that a project offers, from which a tool is set up."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from seqcrowd.corpora.writers.keys import FLAG_CHOICES
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.details import Scalar, Schema, Value
from seqcrowd.data.dispute import Reading


@dataclass
class Question:
    """A class or an attribute: its kind, as in `Schema`, and the values seen, in order."""

    kind: str | None = None
    values: dict[Scalar, None] = field(default_factory=dict)

    def add(self, value: Value) -> None:
        """Take note of one answer. A list shows that several values may be chosen."""
        if isinstance(value, list):
            self.kind = self.kind or "multiple"
        self.values.update(dict.fromkeys(listed(value)))


@dataclass(eq=False)
class Codebook:
    """The labels of spans and of relations, and the attributes and classes by name."""

    labels: set[str] = field(default_factory=set)
    relations: set[str] = field(default_factory=set)
    attributes: dict[str, Question] = field(default_factory=dict)
    classes: dict[str, Question] = field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        """Collect all that the votes of a corpus use."""
        book = cls(set(corpus.labels))
        for vote in () if corpus.details is None else corpus.iter_votes():
            book.add(vote, corpus.schema)
        return book

    def add(self, answer: Vote | Reading, schema: Schema) -> None:
        """Add the relation labels, attributes and classes of one answer."""
        self.relations.update(label for _, _, label in answer.relations if label)
        values = [(self.attributes, name, value) for _, name, value in answer.attributes]
        values += [(self.classes, name, value) for name, value in answer.classes.items()]
        for questions, name, value in values:
            if name not in questions:
                grades = dict.fromkeys(schema.grades.get(name, ()))
                questions[name] = Question(schema.kinds.get(name), grades)
            questions[name].add(value)

    def update(self, other: Self) -> None:
        """Add all that another codebook has."""
        self.labels |= other.labels
        self.relations |= other.relations
        for own, added in [(self.attributes, other.attributes), (self.classes, other.classes)]:
            for name, question in added.items():
                own.setdefault(name, Question(question.kind)).values.update(question.values)

    def categories(self, classes: Mapping[str, Value], default: str) -> Iterator[str]:
        """Spell classes as ``name=value``, for a tool with one list. Free text is left out.

        The values of the class named `default` stand alone.
        """
        for name, value in classes.items():
            if name not in self.classes or self.classes[name].kind != "text":
                prefix = "" if name == default else f"{name}="
                yield from (prefix + spelt(item) for item in listed(value))


def listed(value: Value) -> list[Scalar]:
    """Return a value as a list of values."""
    return value if isinstance(value, list) else [value]


def spelt(value: Scalar) -> str:
    """Return a value as the text of a choice."""
    return next((choice for choice, flag in FLAG_CHOICES.items() if value is flag), str(value))
