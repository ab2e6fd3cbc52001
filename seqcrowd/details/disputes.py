"""The relations, attributes and classes on which annotators differ, for an expert to settle."""

from typing import NamedTuple

from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.details import Labelled, Relation, Value
from seqcrowd.details.model import DetailModel
from seqcrowd.details.questions import RELATION, Question, Values, as_relations
from seqcrowd.details.topics import TopicModel


class DetailReading(NamedTuple):
    """One possible answer, who gave it, and its probability if the spans are right.

    For a pair of spans `value` is a tuple of `Relation`, which is empty for "no relation".
    Otherwise it is a value, or a list of them, which is empty for "no value".
    """

    value: Value | tuple[Relation, ...]
    annotators: list[str]
    confidence: float


class DetailDispute(NamedTuple):
    """A question that its annotators answered differently.

    Attributes
    ----------
    document : int
    group : {"relation", "attribute", "class"}
    name : str
        Empty for a relation.
    spans : tuple of (start, end, label)
        The consensus spans concerned, in tokens: two, one or none.
    score : float
        The probability that the consensus is wrong here.
    readings : list of DetailReading
        That of the consensus, then the others, likeliest first.
    """

    document: int
    group: str
    name: str
    spans: tuple[Labelled, ...]
    score: float
    readings: list[DetailReading]


def disputed_details(
    corpus: Corpus, consensus: Consensus, model: DetailModel, known: Corpus | None = None
) -> list[DetailDispute]:
    """Return the disputes that no known answer settles, the most doubtful first.

    `corpus` has the documents of `consensus`, and `known` has some of them, in the same tokens.
    """
    if corpus.details is None:
        return []
    disputes = []
    for question, topic, outcome in model.outcomes(corpus, consensus, known):
        voters: dict[Values, list[str]] = {outcome.chosen: []}
        for name, values in topic.counted(question.answers):
            voters.setdefault(values, []).append(name)
        if len(voters) == 1 or question.known is not None or topic.kind == "text":
            continue
        chosen, *others = (
            DetailReading(
                _value(question, topic, values), names, outcome.probabilities.get(values, 0.0)
            )
            for values, names in voters.items()
        )
        readings = [chosen, *sorted(others, key=lambda reading: -reading.confidence)]
        disputes.append(
            DetailDispute(
                question.document, *question.topic, question.spans, 1 - chosen.confidence, readings
            )
        )
    return sorted(disputes, key=lambda dispute: -dispute.score)


def _value(question: Question, topic: TopicModel, values: Values) -> Value | tuple[Relation, ...]:
    if question.topic.group == RELATION:
        return as_relations(question.spans, values)
    return topic.as_value(values)
