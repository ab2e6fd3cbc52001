"""Tell from a topic's answers what kind it is, where the schema does not say."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from seqcrowd.data.details import Scalar, Schema, as_number
from seqcrowd.details.questions import (
    CLASS,
    RELATION,
    AnswerCounts,
    Answers,
    Topic,
    Values,
    as_values,
)
from seqcrowd.details.topics import TopicModel
from seqcrowd.errors import InputError, option

# Fewer lists than this share of the answers are slips, and do not make a topic multiple.
_MIN_SHARE_OF_LISTS = 0.02
# Free text has this many words as a rule, and hardly ever repeats.
_MIN_WORDS, _MIN_SHARE_DISTINCT = 3, 0.9
# Whoever passed up this many chances without once giving a value was not asked for it.
_MIN_CHANCES = 10


class Pattern(NamedTuple):
    """A combination of answers, its known values if any, and how many questions got it."""

    answers: Answers
    known: Values | None
    n_questions: int


def by_topic(counts: AnswerCounts) -> dict[Topic, list[Pattern]]:
    """Group counts by topic, in an order that does not depend on how they were summed."""
    grouped: dict[Topic, list[Pattern]] = {}
    for (topic, answers, known), n in sorted(counts.items(), key=str):
        grouped.setdefault(topic, []).append(Pattern(answers, known, n))
    return grouped


def describe_topic(topic: Topic, patterns: Sequence[Pattern], schema: Schema) -> TopicModel:
    """Return a model of the right kind for a topic, which counts votes until it is fitted."""
    given, passed = Counter[Scalar | Values](), Counter[str]()
    givers = set()
    for answers, _, n in patterns:
        for name, answer in answers:
            if answer == ():
                passed[name] += n
            else:
                given[answer] += n
                givers.add(name)
    values = {value for answer in given for value in as_values(answer)}
    values.update(value for pattern in patterns for value in pattern.known or ())
    if topic.group == RELATION:
        kind = "single"
    elif topic.name in schema.kinds:
        kind = schema.kinds[topic.name]
    else:
        kind = "ordinal" if topic.name in schema.grades else _infer_kind(given)
    is_flag = kind == "single" and all(value is True for value in values)
    return TopicModel(
        topic,
        kind,
        is_optional=topic.group != CLASS or kind == "multiple" or is_flag,
        silent=sorted(name for name in passed.keys() - givers if passed[name] >= _MIN_CHANCES),
        values=_grades(topic, values, schema) if kind == "ordinal" else [],
    )


def _infer_kind(given: Counter[Scalar | Values]) -> str:
    n = given.total()
    n_lists = sum(count for answer, count in given.items() if isinstance(answer, tuple))
    if n_lists > _MIN_SHARE_OF_LISTS * n:
        return "multiple"
    numbers = [x for x in given if isinstance(x, int | float)]
    if len(numbers) == len(given) and any(number % 1 for number in numbers):
        return "numeric"
    n_phrases = sum(isinstance(x, str) and len(x.split()) >= _MIN_WORDS for x in given)
    if len(given) >= _MIN_SHARE_DISTINCT * n and 2 * n_phrases > len(given):
        return "text"
    return "single"


def _grades(topic: Topic, values: set[Scalar], schema: Schema) -> list[Values]:
    """Return the grades, lowest first, and spelt as the votes spell them."""
    if topic.name in schema.grades:
        spelling = {str(value): value for value in sorted(values, key=repr)}
        return [(spelling.get(str(grade), grade),) for grade in schema.grades[topic.name]]
    by_number = {}
    for value in sorted(values, key=repr):
        if (number := as_number(value)) is None:
            raise InputError(
                f"The {topic.group} {topic.name!r} is ordinal, but {value!r} is not a number",
                f"Give the order of its grades with {option('grades')}",
            )
        by_number[number] = value
    return [(by_number[number],) for number in sorted(by_number)]
